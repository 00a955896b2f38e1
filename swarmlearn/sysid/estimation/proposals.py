"""Promising changes to one equation's structure, from a linearisation of the prediction errors.

Linearised in every lag that the equation might read, the problem is least squares on filtered lags.
One Gram matrix then judges any structure at once, as it does for the equation error.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swarmlearn.sysid.data.record import MSE_FLOOR
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.least_squares import LaggedGram
from swarmlearn.sysid.estimation.order_space import OrderSpace, hill_climb
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.utils.arrays import Floats, Ints

_TRIES = 3  # For a single output, since the linearisation can rank near neighbours wrongly.
_NEAR = 2  # The lags by which one move may extend a coupled plant, whose gradients cost more.


def proposals(
    predictor: Predictor, space: OrderSpace, best: Estimate, output: int, price: float
) -> Iterator[Candidate]:
    """Give the candidates that promise to be worth ``price`` a parameter, the best first."""
    structure, equations, *_ = best.candidate
    points = space.join(structure)
    point, is_single = points[output].copy(), len(points) == 1
    near = space if is_single else space.around(points, _NEAR)
    gram = _linearized(predictor, best, output, near)
    n = predictor.counts[output]

    def losses(candidates: Ints) -> Floats:
        # The other outputs' errors are in the sum too, each with a mean square of 1.
        squares = gram.fit(output, near.split(candidates))[1] - (predictor.counts.sum() - n)
        deviance = n * np.log(np.maximum(squares, MSE_FLOOR))
        return np.asarray(deviance + price * near.n_parameters(candidates))

    neighbors = partial(near.wide_neighbors, output)
    options = np.vstack([hill_climb(losses, neighbors, point), neighbors(point)])
    options[:, near.delay] = np.where(
        options[:, near.nb], options[:, near.delay], point[near.delay]
    )
    options = np.unique(options[(options != point).any(axis=1)], axis=0)
    if not len(options):
        return
    gains = losses(point[None]) - losses(options)
    for row in np.argsort(-gains)[: _TRIES if is_single else 1]:
        if gains[row] > (-price / 2 if is_single else 0):
            fitted = gram.fit(output, near.split(options[[row]]))[0].weights[0]
            intercept = equations.intercept[output]
            yield with_equation(space, best.candidate, output, options[row], fitted, intercept)


def with_equation(
    space: OrderSpace, candidate: Candidate, output: int, point: Ints, row: Floats, intercept: float
) -> Candidate:
    """Replace one output's equation by that with the structure ``point`` and weights ``row``."""
    points = space.join(candidate.structure)
    points[output] = point
    structure = space.split(points)
    weights = _widened(candidate.equations.weights, space.largest.max_lag + 1)
    weights[output] = _widened(row, space.largest.max_lag + 1)
    intercepts = candidate.equations.intercept.copy()
    intercepts[output] = intercept
    equations = Equations(weights, intercepts).up_to(structure.max_lag)
    return candidate._replace(structure=structure, equations=equations)


def _linearized(predictor: Predictor, best: Estimate, output: int, near: OrderSpace) -> LaggedGram:
    """Regress on the gradients of one equation's lags, with the other parameters free."""
    structure, equations, *_ = best.candidate
    mask = near.lags_of(output)
    mask[: len(structure.na), 0] = True  # `LaggedGram` reads its target there.
    width = max(mask.shape[1], structure.max_lag + 1)
    terms = _widened(structure.term_mask, width)
    terms[output] = _widened(mask, width)
    table = pem.gradients(predictor, best, terms)
    own = terms[:output].sum() + np.arange(mask.sum())
    weights = _widened(equations.weights[output], width)[terms[output]]
    table[own[mask[:output].sum()]] = table[-1] + weights @ table[own]
    gram = table[:-1] @ table[:-1].T
    others = np.delete(np.arange(len(gram)), own)
    cross = gram[np.ix_(own, others)]
    explained = cross @ pem.pseudo_inverse(gram[np.ix_(others, others)]) @ cross.T
    return LaggedGram.from_products(gram[np.ix_(own, own)] - explained, mask)


def _widened(by_lag: NDArray[Any], width: int) -> NDArray[Any]:
    wider = np.zeros((*by_lag.shape[:-1], width), by_lag.dtype)
    wider[..., : by_lag.shape[-1]] = by_lag
    return wider
