"""Training a network one hidden unit at a time."""

from typing import TYPE_CHECKING

from swarmlearn.utils.lazy import lazy_submodules

if TYPE_CHECKING:
    from swarmlearn.kernels.unitwise import lookup as lookup
    from swarmlearn.kernels.unitwise import output_layer as output_layer
    from swarmlearn.kernels.unitwise import steps as steps
    from swarmlearn.kernels.unitwise import sweep as sweep
else:
    __getattr__ = lazy_submodules(__name__)
