"""The preset for linear regression: a swarm's start, then sliding-mode learning."""

from dataclasses import dataclass

from swarmlearn.core import Initializer, Model, Optimizer
from swarmlearn.estimators.regressor import BaseSwarmRegressor
from swarmlearn.models import Adaline


@dataclass(eq=False, repr=False, kw_only=True)
class PSOVSLAdalineRegressor(BaseSwarmRegressor):
    """A linear regressor that ignores outliers, and goes on learning from a stream.

    A swarm finds a fit that up to half of the rows cannot move, whether their targets or their
    inputs are wrong. Sliding-mode learning then finishes it. On clean data the result is the
    least-squares fit.

    Only the optimizer "vsl" ignores outliers and learns from a stream. Any other, such as "pso" or
    "lbfgs", minimises the plain squared error, whatever the initializer.

    Parameters
    ----------
    optimizer : str or Optimizer, default="vsl"
        What trains the weights: a registered name, or an instance. "auto" is the model's choice.
    initializer : str or Initializer, default="trimmed_pso"
        What proposes the starting weights. "auto" is the optimizer's choice. "pso" is the paper's
        swarm on the plain squared error. From it or from "zeros", scattered outliers in the target
        are still ignored, but those that lie together or in the inputs may not be.
    backend : str or Backend, default="cpu"
        What computes the loss. Plugins add others, such as "cuda".
    max_iter : int, "auto" or None, default="auto"
        The most iterations in one call of ``fit``. Here and below, "auto" is the optimizer's
        choice and None is off.
    max_evals : int or None, default=None
        The most weight vectors to score, as ``n_evals_`` counts them.
        An optimizer that needs only losses then spends them all, unless you set another limit. One
        that uses gradients or sweeps keeps its own limits, and finishes its last iteration.
    tol : float, "auto" or None, default="auto"
        The least gain in the loss that counts as progress.
    n_iter_no_change : int, "auto" or None, default="auto"
        Stop after this many iterations that, together, gained no more than ``tol``.
    loss_goal : float or None, default=None
        Stop once ``loss_`` is this low.
    early_stopping : bool, default=False
        Hold out some rows, judge progress by their loss, and keep the weights that did best on
        them.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    metric : str, callable or None, default=None
        What the predictions will be judged by: the name of a scikit-learn scorer, a scorer, or
        ``metric(y_true, y_pred)``. Higher is better. After training, a swarm adjusts the output
        layer for it, on out-of-fold predictions, which take about four more fits.
    scale : bool, default=True
        Standardise the inputs, and a regressor's targets, inside the estimator.
    warm_start : bool, default=False
        Go on from the last fit, with its scaling.
    callback : callable, list of callables or None, default=None
        Gets the `~swarmlearn.core.State` after each iteration, and stops the fit by returning True.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads for fitting. None is one and -1 is all. It never changes the model.
    random_state : int, Generator, RandomState or None, default=None
        None takes a fresh seed. NumPy's global generator is never used.
    fit_intercept : bool, default=True
        Whether the model has an intercept. Without one, the data is not centred.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        A linear model's weights, in the units of the data.
    intercept_ : float or ndarray of shape (n_outputs,)
        A linear model's intercept, in the units of the data.
    trajectory_ : Trajectory
        Both sliding surfaces at every step, with ``VSL(keep_trajectory=True)``.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, in the units of the data.
    loss_ : float
        The loss of the returned weights on the scaled training rows, with the penalty.
    loss_curve_ : list of float
        The loss after each iteration.
    n_iter_, n_evals_ : int
        Iterations done, and weight vectors scored.
    stop_reason_ : str
        "max_iter", "max_evals", "no_change", "loss_goal", "callback" or "converged".
    validation_scores_ : list of float or None
        With early stopping, minus the held-out loss after each iteration.
    best_validation_score_ : float or None
        The highest of those.
    model_, optimizer_ : Model, Optimizer
        The components that were used.
    weights_ : ndarray
        The model's flat weight vector, for scaled data.
    adjustment_ : Scaling or None
        How ``metric`` stretched and shifted the scores. It is in ``coefs_``, but not in ``loss_``.
    state_ : State
        What a warm start goes on from, with the curves by evaluation and by time.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    PSOMLPRegressor : A multilayer perceptron regressor.
    SwarmRegressor : A regressor made of any model.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X @ [2, -1] + 5
    >>> y[::10] = 1000
    >>> reg = PSOVSLAdalineRegressor(random_state=0).fit(X[:100], y[:100])
    >>> reg.partial_fit(X[100:], y[100:]).coef_.round(3)
    array([ 2., -1.])
    """

    fit_intercept: bool = True
    optimizer: str | Optimizer = "vsl"
    initializer: str | Initializer = "trimmed_pso"

    _takes_only_numbers = True

    def _model(self) -> Model:
        return Adaline(fit_intercept=self.fit_intercept)
