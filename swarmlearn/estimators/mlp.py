"""The presets for networks, with scikit-learn's names for a network's options."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from swarmlearn.core import Model, Optimizer
from swarmlearn.estimators.base import TableParameters
from swarmlearn.estimators.classifier import BaseSwarmClassifier
from swarmlearn.estimators.regressor import BaseSwarmRegressor
from swarmlearn.models import MLP
from swarmlearn.utils.validation import Auto


@dataclass(eq=False, repr=False)
class NetworkParameters:
    """The options of `MLP`, as an estimator's own."""

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    output_activation: str = "auto"
    loss: str = "auto"
    alpha: float | Auto = "auto"
    optimizer: str | Optimizer = "cooperative_pso"

    def _model(self) -> Model:
        return MLP(
            **{name: getattr(self, name) for name in MLP.model_fields if hasattr(self, name)}
        )


@dataclass(eq=False, repr=False)
class PSOMLPClassifier(NetworkParameters, BaseSwarmClassifier):
    """A multilayer perceptron classifier, trained by particle swarms.

    Parameters
    ----------
    hidden_layer_sizes : int or tuple of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"relu", "logistic", "tanh", "identity", "step"}, default="relu"
        The activation of the hidden units.
    optimizer : str or Optimizer, default="cooperative_pso"
        What trains the weights: a registered name, or an instance. "auto" is the model's choice.
    initializer : str or Initializer, default="auto"
        What proposes the starting weights. "auto" is the optimizer's choice.
    backend : str or Backend, default="cpu"
        What computes the loss. Plugins add others, such as "cuda".
    max_iter : int, "auto" or None, default="auto"
        The most iterations in one call of ``fit``, after the penalty has been chosen. Here and
        below, "auto" is the optimizer's choice and None is off.
    max_evals : int or None, default=None
        The most weight vectors to score, once the penalty has been chosen.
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
        Go on from the last fit, with its encoding and scaling.
    callback : callable, list of callables or None, default=None
        Gets the `~swarmlearn.core.State` after each iteration, and stops the fit by returning True.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads for fitting and predicting. None is one and -1 is all. It never changes the model.
    random_state : int, Generator, RandomState or None, default=None
        None takes a fresh seed. NumPy's global generator is never used.
    categorical_features : list of int or str, boolean mask or None, default=None
        Columns to treat as categories although they look like numbers, such as postcodes. Text and
        categorical columns always are.
    encoding : {"auto", "ramps", "linear"}, default="auto"
        "linear" gives each number one standardised feature. "ramps" adds a ramp between each two of
        its quantiles, and learns which columns matter. "auto" is "ramps" for ReLU units under the
        cooperative swarm, unless held-out rows prefer "linear", and otherwise "linear".
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows.
    output_activation : str, default="auto"
        Any activation, or "softmax". "auto" suits the task and the loss.
    loss : {"auto", "log_loss", "squared_error"}, default="auto"
        "auto" is log loss where the outputs are probabilities, and otherwise squared error.
    alpha : float or "auto", default="auto"
        The strength of the L2 penalty, as in scikit-learn. "auto" chooses it on held-out rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``.
    alpha_ : float
        The L2 penalty that was used.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the variance of the model's scores. They add up to 1.
    encoded_names_ : ndarray of str
        The names of the features of ``encode(X)``, which ``coefs_[0]`` multiplies.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, from ``encode(X)`` to the units of the targets.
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
    SwarmClassifier : A classifier made of any model.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> PSOMLPClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """


@dataclass(eq=False, repr=False)
class PSOMLPRegressor(NetworkParameters, TableParameters, BaseSwarmRegressor):
    """A multilayer perceptron regressor, trained by particle swarms.

    Parameters
    ----------
    hidden_layer_sizes : int or tuple of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"relu", "logistic", "tanh", "identity", "step"}, default="relu"
        The activation of the hidden units.
    optimizer : str or Optimizer, default="cooperative_pso"
        What trains the weights: a registered name, or an instance. "auto" is the model's choice.
    initializer : str or Initializer, default="auto"
        What proposes the starting weights. "auto" is the optimizer's choice.
    backend : str or Backend, default="cpu"
        What computes the loss. Plugins add others, such as "cuda".
    max_iter : int, "auto" or None, default="auto"
        The most iterations in one call of ``fit``, after the penalty has been chosen. Here and
        below, "auto" is the optimizer's choice and None is off.
    max_evals : int or None, default=None
        The most weight vectors to score, once the penalty has been chosen.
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
        Go on from the last fit, with its encoding and scaling.
    callback : callable, list of callables or None, default=None
        Gets the `~swarmlearn.core.State` after each iteration, and stops the fit by returning True.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads for fitting and predicting. None is one and -1 is all. It never changes the model.
    random_state : int, Generator, RandomState or None, default=None
        None takes a fresh seed. NumPy's global generator is never used.
    categorical_features : list of int or str, boolean mask or None, default=None
        Columns to treat as categories although they look like numbers, such as postcodes. Text and
        categorical columns always are.
    encoding : {"auto", "ramps", "linear"}, default="auto"
        "linear" gives each number one standardised feature. "ramps" adds a ramp between each two of
        its quantiles, and learns which columns matter. "auto" is "ramps" for ReLU units under the
        cooperative swarm, unless held-out rows prefer "linear", and otherwise "linear".
    output_activation : str, default="auto"
        Any activation, or "softmax". "auto" suits the task and the loss.
    loss : {"auto", "squared_error", "absolute_error", "quantile", "poisson"}, default="auto"
        "auto" is squared error, which predicts the mean. "absolute_error" predicts the median, and
        "poisson" the mean of counts, which is then always positive.
    alpha : float or "auto", default="auto"
        The strength of the L2 penalty, as in scikit-learn. "auto" chooses it on held-out rows.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.

    Attributes
    ----------
    alpha_ : float
        The L2 penalty that was used.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the variance of the model's scores. They add up to 1.
    encoded_names_ : ndarray of str
        The names of the features of ``encode(X)``, which ``coefs_[0]`` multiplies.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, from ``encode(X)`` to the units of the targets.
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
    PSOMLPClassifier : A multilayer perceptron classifier.
    PSOVSLAdalineRegressor : A linear regressor that ignores outliers.
    SwarmRegressor : A regressor made of any model.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> PSOMLPRegressor(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """

    quantile: float = field(default=0.5, kw_only=True)
