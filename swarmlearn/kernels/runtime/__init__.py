"""What the kernels are built with: the compiler, its cache, threads and SIMD types."""

from swarmlearn.utils.lazy import lazy_submodules

__getattr__ = lazy_submodules(__name__)
