"""The parts of the estimators' docstrings that they share."""

MODEL = """model : str or Model, default="mlp"
        A registered name, or an instance."""

NETWORK = """hidden_layer_sizes : int or tuple of int, default=(100,)
    activation : {"relu", "logistic", "tanh", "identity", "step"}, default="relu"
    output_activation : str, default="auto"
        Any activation, or "softmax". "auto" is softmax for classes and identity for regression.
    loss : {"auto", "log_loss", "squared_error"}, default="auto"
        "auto" is log loss where the outputs are probabilities, and otherwise squared error.
    alpha : float or "auto", default="auto"
        The strength of the L2 penalty, as in scikit-learn. "auto" follows the noise in the data."""

CLASS_WEIGHT = """class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows."""

TRAINING = """optimizer : str or Optimizer
        A registered name, or an instance. "auto" is the model's choice.
    initializer : str or Initializer, default="auto"
        "auto" is the optimizer's choice.
    backend : str or Backend, default="cpu"
    max_iter : int, "auto" or None, default="auto"
        The most iterations in one call of ``fit``. Here and below, "auto" is the optimizer's
        choice and None is off.
    tol : float, "auto" or None, default="auto"
    n_iter_no_change : int, "auto" or None, default="auto"
        Stop after this many iterations that, together, gained no more than ``tol``.
    loss_goal : float or None, default=None
        Stop once ``loss_`` is this low.
    early_stopping : bool, default=False
        Hold out ``validation_fraction`` of the rows, judge progress by their loss, and keep the
        weights that did best on them.
    validation_fraction : float, default=0.1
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
        Threads for the compiled kernels. None is one and -1 is all. It never changes the model.
    random_state : int, Generator, RandomState or None, default=None
        None takes a fresh seed. NumPy's global generator is never used."""

FITTED = """coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, in the units of the data.
    loss_ : float
        The loss of the returned weights on the scaled training rows, with the penalty.
    loss_curve_ : list of float
        The loss after each iteration.
    n_iter_, n_evals_ : int
        Iterations done, and weight vectors scored.
    stop_reason_ : str
        "max_iter", "no_change", "loss_goal", "callback" or "converged".
    validation_scores_ : list of float or None
        With early stopping, minus the held-out loss after each iteration.
    best_validation_score_ : float or None
    model_, optimizer_ : Model, Optimizer
        The components that were used.
    weights_ : ndarray
        The model's flat weight vector, for scaled data.
    adjustment_ : Scaling or None
        How ``metric`` stretched and shifted the scores. It is in ``coefs_``, but not in ``loss_``.
    state_ : State
        What a warm start goes on from, with the curves by evaluation and by time."""
