"""The prediction-error method for one structure: Levenberg-Marquardt, and the covariance."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn.sysid.data.record import MSE_FLOOR
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Prediction, Predictor
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Flags, Floats

CLEAR_GROWTH = 3.0
"""The log of a mode's growth over the record that shows a plant to be unstable: twentyfold."""

_MAX_STEPS = 20  # It bounds the time. A start that needs more is rarely the best one.
_MAX_TRIES = 6  # In one step, each at most a third as long as the last.
# In deviance, where a useless coefficient gains 1, and then for each sample and pair of outputs.
_SMALLEST_GAIN = 0.2, 2e-4
_LEAST_STATIC = 0.7  # The gain of C/D. Disturbances are no weaker when slow than when fast.
_UNIT_ROOT = 1e-6  # A smaller D(1) is zero but for rounding.
_DAMPINGS = 10.0 ** np.arange(-14, 5)  # From Gauss-Newton but for rounding, to gradient descent.


class Candidate(NamedTuple):
    """A plant with a model of its noise and of how it starts."""

    structure: Structure
    equations: Equations
    noise: NoiseModel
    at_rest: bool = False
    max_radius: float | None = None
    """If given, the poles stay within it and the noise model stays fixed, as a prefilter."""

    def moved(self, step: Floats) -> Self:
        """Add a step, in the order of `Predictor.gradients`."""
        n_outputs, terms = len(self.structure.na), self.structure.term_mask
        weights, ma, ar = self.equations.weights.copy(), self.noise.ma.copy(), self.noise.ar.copy()
        sizes = [terms.sum(), n_outputs, ma[:, 1:].size]
        for_weights, for_intercepts, for_ma, for_ar = np.split(step, np.cumsum(sizes))
        weights[terms] += for_weights
        if self.max_radius is None:
            ma[:, 1:] += for_ma.reshape(n_outputs, -1)
            ar[:, 1:] += for_ar.reshape(n_outputs, -1)
        equations = Equations(weights, self.equations.intercept + for_intercepts)
        if self.max_radius is not None:
            equations = equations.stabilized(self.max_radius)
        return self._replace(equations=equations, noise=self.noise._replace(ma=ma, ar=ar))


class Estimate(NamedTuple):
    """A candidate with its errors on a record."""

    candidate: Candidate
    prediction: Prediction
    deviance: float
    """Σ n·log MSE over the outputs, which is −2·log likelihood but for a constant."""


def evaluate(
    predictor: Predictor, candidate: Candidate, variances: Floats | None = None
) -> Estimate:
    _, equations, noise, at_rest, _ = candidate
    with np.errstate(all="ignore"):
        prediction = predictor.predict(equations, noise, at_rest, variances)
    deviance = float(predictor.counts @ np.log(prediction.variances))
    return Estimate(candidate, prediction, deviance if np.isfinite(deviance) else np.inf)


def gradients(predictor: Predictor, estimate: Estimate, terms: Flags | None = None) -> Floats:
    """Return `Predictor.gradients` for some terms, by default the candidate's own."""
    structure, equations, noise, at_rest, max_radius = estimate.candidate
    terms = structure.term_mask if terms is None else terms
    table = predictor.gradients(equations, noise, estimate.prediction, terms, max_radius is None)
    # The level at rest or of a trend stands in for an intercept, and a root of D at 1 hides it.
    is_hidden = (at_rest or noise.has_trend) | (abs(noise.ar.sum(axis=1)) < _UNIT_ROOT)
    table[terms.sum() + np.flatnonzero(is_hidden)] = 0
    return table


def is_admissible(predictor: Predictor, candidate: Candidate) -> bool:
    """Tell if the predictor is stable. An integrator's pole may stray just outside the circle."""
    if candidate.max_radius is not None:
        return candidate.equations.spectral_radius() <= candidate.max_radius
    if candidate.noise.is_on_output:
        poles = candidate.equations.poles()
        outside = poles[abs(poles) >= 1]
        if (abs(outside - 1) * predictor.record.longest_experiment > CLEAR_GROWTH).any():
            return False
        # A noise model that vanished at frequency 0 would claim to know the gains too well.
        if (candidate.noise.ma.sum(axis=1) < _LEAST_STATIC * candidate.noise.ar.sum(axis=1)).any():
            return False
    return candidate.noise.is_invertible()


def minimize(
    predictor: Predictor,
    estimate: Estimate,
    max_steps: int = _MAX_STEPS,
    goal: float = np.inf,
    only_noise: bool = False,
) -> Estimate:
    """Lower the deviance by Levenberg-Marquardt steps, and give up if ``goal`` is out of reach."""
    enough = _SMALLEST_GAIN[0] + _SMALLEST_GAIN[1] * predictor.counts.sum() * len(predictor.counts)
    level = 0
    for steps_left in range(max_steps - 1, -1, -1) if np.isfinite(estimate.deviance) else ():
        table = gradients(predictor, estimate)
        if only_noise:
            table[: -1 - predictor.record.n_outputs * sum(estimate.candidate.noise.orders)] = 0
        gram = table @ table.T
        scales, curvatures, axes = _decomposed(gram[:-1, :-1])
        slopes = gram[-1, :-1] / scales @ axes
        steps = slopes / (curvatures + _DAMPINGS[:, None])
        if steps[0] @ slopes < enough:
            break
        lengths = np.linalg.norm(steps, axis=1)
        level = first_level = max(level - 2, 0)
        for _ in range(_MAX_TRIES):
            candidate = estimate.candidate.moved(axes @ steps[level] / scales)
            if is_admissible(predictor, candidate):
                moved = evaluate(predictor, candidate, estimate.prediction.variances)
                if moved.deviance < estimate.deviance:
                    break
            level = min(int((lengths > lengths[level] / 3).sum()), len(steps) - 1)
        else:
            break
        gain = estimate.deviance - moved.deviance
        estimate = moved
        is_hopeless = gain < enough or estimate.deviance - steps_left * gain > goal
        if is_hopeless and not 0 < level == first_level:  # Else less damping may gain more.
            break
    return estimate


def centered(predictor: Predictor, structure: Structure, equations: Equations) -> Equations:
    """Fit the intercepts to the free run, since a noise model or a trend can hide them."""
    white = NoiseModel.white(len(equations.intercept))
    equations = equations._replace(intercept=np.zeros_like(equations.intercept))
    estimate = evaluate(predictor, Candidate(structure, equations, white))
    table = gradients(predictor, estimate, np.zeros_like(structure.term_mask))
    gram = table @ table.T
    step = pseudo_inverse(gram[:-1, :-1]) @ gram[-1, :-1]
    return equations._replace(intercept=step)


def covariance(predictor: Predictor, estimate: Estimate, color: Estimate | None = None) -> Floats:
    """Return the covariance of the equations' weights.

    It is the inverse of the Gauss-Newton Hessian. If the errors are not white, but have the noise
    model of ``color``, it takes the sandwich form.
    """
    table = gradients(predictor, estimate)[:-1]
    inverse = pseudo_inverse(table @ table.T)
    n_samples, n_terms = predictor.counts.sum(), estimate.candidate.structure.counts.sum()
    spent = len(table) + len(estimate.prediction.transients) * len(predictor.spans)
    if color is not None:
        inverse = inverse @ score_covariance(predictor, estimate, table, color) @ inverse
    return np.asarray(inverse[:n_terms, :n_terms] * n_samples / max(n_samples - spent, 1))


def score_covariance(
    predictor: Predictor, estimate: Estimate, table: Floats, color: Estimate
) -> Floats:
    """Return J·cov(errors)·Jᵀ for the gradients J, by filtering them backwards through C/D."""
    record = predictor.record
    series = table.reshape(-1, *record.y.shape)[..., ::-1].copy()
    boundaries = record.n_samples - record.boundaries[::-1]
    estimate.candidate.noise.whiten(series, boundaries)
    color.candidate.noise.color(series, boundaries)
    series *= np.sqrt(color.prediction.variances / estimate.prediction.variances)[:, None]
    flat = (series * predictor.is_predicted[::-1]).reshape(table.shape)
    return np.asarray(flat @ flat.T)


def pseudo_inverse(gram: Floats) -> Floats:
    """Invert a Gram matrix. Directions that it does not determine get a huge variance."""
    scales, curvatures, axes = _decomposed(gram)
    axes = axes / scales[:, None]
    return np.asarray(axes / (curvatures + _DAMPINGS[0]) @ axes.T)


def _decomposed(gram: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the scales that give a unit diagonal, and then the eigenvalues and eigenvectors."""
    scales = np.sqrt(gram.diagonal() + MSE_FLOOR)
    curvatures, axes = np.linalg.eigh(gram / scales / scales[:, None])
    return scales, np.maximum(curvatures, 0), axes
