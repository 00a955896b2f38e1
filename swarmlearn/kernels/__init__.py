"""Compiled loops: arrays in, arrays out.

Other packages write ``kernels.pso.move(...)``. A module is imported when it is first named, so that
only programs that train pay for importing Numba.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swarmlearn.kernels import backprop as backprop
    from swarmlearn.kernels import bowl as bowl
    from swarmlearn.kernels import box as box
    from swarmlearn.kernels import cooperative as cooperative
    from swarmlearn.kernels import crew as crew
    from swarmlearn.kernels import elementary as elementary
    from swarmlearn.kernels import hashing as hashing
    from swarmlearn.kernels import network as network
    from swarmlearn.kernels import network_swarm as network_swarm
    from swarmlearn.kernels import plant as plant
    from swarmlearn.kernels import pso as pso
    from swarmlearn.kernels import sliding as sliding
    from swarmlearn.kernels import tiled_units as tiled_units
    from swarmlearn.kernels import vector as vector
    from swarmlearn.kernels import visit as visit
else:

    def __getattr__(name: str) -> object:
        if name.startswith("_") or not find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
