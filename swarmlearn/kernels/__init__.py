"""Compiled loops: arrays in, arrays out.

Other packages write ``kernels.swarm.rule.move(...)``. A module is imported when it is first named,
so that only programs that train pay for importing Numba.
"""

from typing import TYPE_CHECKING

from swarmlearn.kernels.runtime import sources  # noqa: F401  # Notes the sources as they are now.
from swarmlearn.utils.lazy import lazy_submodules

if TYPE_CHECKING:  # A type checker then knows these modules as attributes of their packages.
    from swarmlearn.kernels import adam, arx, hashing, online, unitwise  # noqa: F401
    from swarmlearn.kernels.mlp import gradient, layers, scoring, tiles  # noqa: F401
    from swarmlearn.kernels.runtime import simd, threads, vecmath  # noqa: F401
    from swarmlearn.kernels.swarm import box, loop, rule, s_scale, weighted_fits  # noqa: F401

__getattr__ = lazy_submodules(__name__)
