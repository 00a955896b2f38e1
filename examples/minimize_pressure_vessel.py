"""Design the cheapest pressure vessel: two integer variables, two real ones and three constraints.

The problem is Sandgren's (1990). Steel plate comes in sixteenths of an inch.
"""

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from swarmlearn import minimize

INCHES = np.array([1 / 16, 1 / 16, 1, 1])


def cost(design):
    shell, head, radius, length = design * INCHES
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return material + shell**2 * (3.1661 * length + 19.84 * radius)


def volume(design):
    _, _, radius, length = design
    return np.pi * radius**2 * (length + 4 / 3 * radius)


thick_enough = LinearConstraint([[1, 0, -0.0193, 0], [0, 1, -0.00954, 0]] * INCHES, lb=0)
result = minimize(
    cost,
    bounds=[(1, 99), (1, 99), (10, 200), (10, 200)],
    integrality=[True, True, False, False],
    constraints=[thick_enough, NonlinearConstraint(volume, 1_296_000, np.inf)],
    max_evals=10_000,
    random_state=0,
)
shell, head, radius, length = result.x
print(f"Shell {shell:.0f}/16 in, heads {head:.0f}/16 in, radius {radius:.2f}, length {length:.2f}")
print(f"Cost {result.fun:.2f}, after {result.nfev:,} evaluations")
