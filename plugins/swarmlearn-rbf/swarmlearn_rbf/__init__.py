"""A radial-basis network for swarmlearn, and a k-means start for it."""

from swarmlearn import hookimpl
from swarmlearn.core import Initializer, Model
from swarmlearn_rbf.kmeans import KMeansInit
from swarmlearn_rbf.model import RBF

__all__ = ["RBF", "KMeansInit"]


@hookimpl
def swarmlearn_models() -> dict[str, type[Model]]:
    return {"rbf": RBF}


@hookimpl
def swarmlearn_initializers() -> dict[str, type[Initializer]]:
    return {"kmeans": KMeansInit}
