"""A start that outliers cannot capture, found by a swarm."""

import numpy as np
from pydantic import Field, NonNegativeInt

from swarmlearn.core import Floats, Initializer, LeastSquares, Run, Stopping
from swarmlearn.initializers.random_range import RandomRange
from swarmlearn.initializers.trimmed_pso.criterion import Neighbourhood, Sample
from swarmlearn.initializers.trimmed_pso.forward_search import forward_search
from swarmlearn.initializers.trimmed_pso.groups import without_group
from swarmlearn.initializers.trimmed_pso.seeds import seed_fits
from swarmlearn.numerics.robust import MOST_FITTED, systematic_sample, weighted_median
from swarmlearn.optimizers import PSO

_SAMPLE_ROWS = 300, 16  # The rows that are scored: the first number, and the second for each term.
_SEED_STEPS = 2  # Enough to tell a good seed from a bad one, as in the fast S-algorithm.
_MOST_REFINED = 10  # The other seeds hardly ever overtake these.
_FINAL_STEPS = 4  # For the best fit. The forward search does the rest.
_PRODUCTS = 1e7  # For one round of fits: a fraction of a millisecond.
_FEWEST_SEEDS = 8  # One or more of each kind.
_PATIENCE = 8  # Iterations. A swarm that gains nothing in these has started at the minimum.
_LEAST_GAIN = 0.01  # Of the scale. IRLS makes smaller gains more cheaply.
_OTHER_ROWS = 0.4  # Shares that differ in less than this would lead to the same fit.
_AT_A_LIMIT = 10.0  # In median errors. The rows of a flat fit lie within it, even with heavy tails.
_LEAST_MOVING = 0.2  # A smaller share of the rows is more likely to be wrong than the rest.
_ENOUGH = 5  # Rows for each term. A fit to fewer explains them by chance.
_EXPLAINED = 0.5  # A fit that leaves this much of the median deviation has found a relation.


class TrimmedPSOInit(Initializer):
    """Start a linear regression from a fit that ignores up to half of the rows.

    For each output, a swarm minimises the scale of an S-estimator: a smoothly trimmed size of the
    errors, which is neither convex nor moved by outliers in the targets or the inputs. Its
    particles start at least-squares fits to parts of the rows. The rows that agree with the best
    fit then give the start, by least squares. Of a large table, a sample is used.

    With under five rows for four coefficients, the start is least squares. An optimizer that wants
    more points gets that one too, and then random ones. Any other model gets random points.

    Parameters
    ----------
    swarm : PSO, default=PSO(n_particles=20)
        The swarm that searches, whose particles start at the seeds. Its bounds and velocity limit
        are for whitened inputs, around the best seed and in units of that seed's scale.
    max_iter : int, default=30
        The most iterations of each swarm, which stops sooner if it gains nothing. With 0, the
        seeds are only refined.

    Examples
    --------
    >>> TrimmedPSOInit().replace(swarm__n_particles=50)
    TrimmedPSOInit(swarm=PSO(n_particles=50))
    """

    swarm: PSO = Field(default_factory=lambda: PSO(n_particles=20))
    max_iter: NonNegativeInt = 30

    def propose(self, run: Run, n_points: int) -> Floats:
        points = RandomRange().propose(run, n_points)
        if (problem := LeastSquares.of(run.problem)) is None:
            return points
        points[:2] = np.ravel(problem.whitened_solution @ problem.whitening.T)
        rank, data = problem.whitening.shape[1], problem.data
        if rank and not problem.is_wide and rank <= MOST_FITTED * data.n_observations:
            for output, coef in enumerate(points[0].reshape(data.Y.shape[1], -1)):
                coef[:] = self._fit_active_rows(run, problem, output)
        return points

    def _fit_active_rows(self, run: Run, problem: LeastSquares, output: int) -> Floats:
        """Give one output's coefficients, for the rows in which the target follows the inputs."""
        rows, shares, _, activity = problem.sample
        active = activity.shares(output)
        coef = self._fit(run, problem, output, active)
        errors = problem.errors(coef, output, rows)
        errors -= weighted_median(errors, shares) * problem.model.has_offsets
        median_error = weighted_median(np.abs(errors), shares)
        others = activity.shares(output, median_error)
        if np.abs(others - active).sum() / 2 > _OTHER_ROWS:  # It was a fit to idle rows.
            return self._fit(run, problem, output, others)
        # Most targets may rest at a limit, whatever the inputs. Only the others show a relation.
        moving = shares * (np.abs(errors) > _AT_A_LIMIT * median_error)
        if activity.explains_nothing(output, median_error) and moving.sum() > _LEAST_MOVING:
            moving /= moving.sum()
            other = self._fit(run, problem, output, moving)
            y = problem.data.Y[rows, output]
            spread = weighted_median(np.abs(y - weighted_median(y, moving)), moving)
            left = weighted_median(np.abs(problem.errors(other, output, rows)), moving)
            if left < _EXPLAINED * spread and np.count_nonzero(moving) > _ENOUGH * len(coef):
                return other
        return coef

    def _fit(self, run: Run, problem: LeastSquares, output: int, shares: Floats) -> Floats:
        """Give one output's coefficients, for these shares of the problem's sample."""
        data, rank = problem.data, problem.whitening.shape[1]
        n_rows = _SAMPLE_ROWS[0] + _SAMPLE_ROWS[1] * data.shape.n_features
        chosen, shares = systematic_sample(shares, n_rows)
        rows = np.arange(len(data.X))[problem.sample.rows][chosen]
        sample = Sample(data.X[rows], data.Y[rows, output], shares, problem.model.has_offsets, rank)
        sample, coef, scale = self._search(run, sample)
        return sample.unscaled(forward_search(sample, coef, scale))

    def _search(self, run: Run, sample: Sample) -> tuple[Sample, Floats, float]:
        """Give the rows that count, the fit with the least scale on them, and that scale."""
        # A fit to many terms is dear, so those get fewer seeds, and only the best are refined.
        n_affordable = max(int(_PRODUCTS / (sample.table.size * len(sample.table))), 1)
        n_seeds = min(self.swarm.n_particles, max(n_affordable, _FEWEST_SEEDS))
        fits, scales, _ = sample.refine(seed_fits(sample, n_seeds, run.state.rng), 0)
        leading = np.argsort(scales, kind="stable")[: min(n_affordable + 1, _MOST_REFINED)]
        fits[leading], scales[leading], weights = sample.refine(fits[leading], _SEED_STEPS)
        first = scales[leading].argmin()
        best = fits[leading[first]]
        if self.max_iter:
            space = Neighbourhood(sample, best, scales[leading[first]], weights[first])
            stopping = Stopping(max_iter=self.max_iter, n_iter_no_change=_PATIENCE, tol=_LEAST_GAIN)
            search = run.stage(self.swarm, RandomRange(), stopping, space, space.points(fits))
            best = space.coef(search.x)
        (best,), (scale,), _ = sample.refine(best[None], _FINAL_STEPS)
        return without_group(sample, best, scale, fits, scales)
