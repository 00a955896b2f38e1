import numpy as np

BOX = [(-5, 5)] * 3
SWARMS = ["pso", "principal_axes_pso", "comprehensive_pso", "adaptive_pso"]
TOPOLOGIES = ["global", "ring", "von_neumann", "random"]
BOUNDARIES = ["absorb", "reflect", "wrap", "random"]


def sphere(x):
    return ((x - 1) ** 2).sum(axis=-1)


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=-1)


class Spy:
    """Keeps every point and value of a function."""

    def __init__(self, function=rastrigin):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x):
        value = self.function(x)
        self.points.extend(np.array(x, ndmin=2))
        self.values.extend(np.atleast_1d(value))
        return value


def outcome(result):
    return result.x.tolist(), result.fun, result.nit, result.nfev, result.loss_curve.tolist()
