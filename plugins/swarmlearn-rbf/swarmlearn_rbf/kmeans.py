"""A start for the radial-basis network, from the clusters in the data."""

import numpy as np
from pydantic import NonNegativeFloat
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from swarmlearn.core import Floats, Initializer, ModelProblem, Run
from swarmlearn_rbf.model import RBF


class KMeansInit(Initializer):
    """Puts the centres on k-means clusters, and fits the output layer by ridge regression.

    Parameters
    ----------
    jitter : float, default=0.3
        The standard deviation of the noise on every starting point but the first.
    """

    jitter: NonNegativeFloat = 0.3

    def propose(self, run: Run, n_points: int) -> Floats:
        problem, rng = run.problem, run.state.rng
        if not (isinstance(problem, ModelProblem) and isinstance(problem.model, RBF)):
            raise ValueError("The 'kmeans' initializer places centres, so it needs model='rbf'.")
        model, data, start = problem.model, problem.data, np.zeros(problem.n_dims)
        parts = model.parts(start, problem.shape)
        n_clusters = min(model.n_centres, len(np.unique(data.X, axis=0)))
        clusters = KMeans(n_clusters, random_state=int(rng.integers(2**32)))
        clusters.fit(data.X, sample_weight=data.weights)
        # Rounded, because the order of k-means' parallel sums varies, and a swarm amplifies that.
        centres = clusters.cluster_centers_.astype(np.float32)
        parts.centres[:] = np.resize(centres, parts.centres.shape)
        parts.log_sharpness[:] = -np.log(data.X.var(axis=0).mean() or 1.0)
        ridge = Ridge(alpha=0.1).fit(model.bumps(parts, data.X), data.Y, data.weights)
        parts.coef[:], parts.intercept[:] = np.atleast_2d(ridge.coef_).T, ridge.intercept_
        return np.vstack([start, rng.normal(start, self.jitter, (n_points - 1, len(start)))])
