"""A hyperparameter search with the interface of RandomizedSearchCV."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import RandomizedSearchCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import Tags, get_tags

from swarmlearn.core import Component, Initializer, Optimizer
from swarmlearn.core.state import Seed, spawn_rng
from swarmlearn.estimators.parameters import ComponentEstimator
from swarmlearn.model_selection.batches import Batches, subtask
from swarmlearn.model_selection.candidates import ParameterSpace, run_search
from swarmlearn.optimizers import SurrogatePSO

_N_BATCHES = 25  # Beyond this many, batches grow instead, so that more workers can share them.


class SwarmSearchCV(ComponentEstimator, BaseSearchCV):  # type: ignore[misc]
    """Tune an estimator by cross-validation, with each batch of candidates guided by the last.

    It takes the place of ``RandomizedSearchCV``, and has its parameters, attributes and methods.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_distributions : dict or list of dicts
        A ``scipy.stats`` distribution or a list of values for each parameter's name. With a list
        of dicts, the search also chooses among them.
    n_iter : int, default=60
        The number of distinct candidates to cross-validate. A smaller grid is tried in full.
    optimizer : str or Optimizer, default="auto"
        What proposes the candidates. It must work by ask and tell. "auto" is
        `~swarmlearn.optimizers.SurrogatePSO`, with batches of 4, or of ``n_iter // 25`` if that is
        more.
    initializer : str or Initializer, default="auto"
        What proposes the first batch. "auto" is the optimizer's choice.
    scoring : str, callable, list, tuple, dict or None, default=None
        As in scikit-learn. Of several metrics, the search follows the one that ``refit`` names, or
        else the first.
    n_jobs : int or None, default=None
        The number of joblib's workers that share a batch's fits. It never changes the result.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows, the metric to choose it by, or a function
        that gives its index from ``cv_results_``.
    cv : int, splitter, iterable or None, default=None
        As in scikit-learn. The rows are split once, so every candidate gets the same folds.
    verbose : int, default=0
        How much to print.
    pre_dispatch : int or str, default="2*n_jobs"
        How many fits joblib queues at a time.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the search. The estimator and ``cv`` have their own.
    error_score : float or "raise", default=np.nan
        The score that ``cv_results_`` shows for a fit that failed. The search avoids such
        candidates, whatever this value.
    return_train_score : bool, default=False
        Whether ``cv_results_`` has the scores on the training rows too.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        A row for each candidate, in the order in which they were tried.
    best_estimator_ : estimator
        With ``refit``, the best candidate, fitted on all rows.
    best_params_, best_score_, best_index_ : dict, float, int
        Its parameters, its mean score and its row.
    scorer_, multimetric_, n_splits_, refit_time_ : object
        As in ``RandomizedSearchCV``.

    See Also
    --------
    swarmlearn.minimize : The same spaces, for any function.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> space = {"C": loguniform(1e-2, 1e3), "kernel": ["rbf", "sigmoid"]}
    >>> search = SwarmSearchCV(SVC(), space, n_iter=20, random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).best_params_["kernel"]
    'rbf'
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **RandomizedSearchCV._parameter_constraints,
        "optimizer": [str, Optimizer],
        "initializer": [str, Initializer],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Mapping[str, Any] | list[Mapping[str, Any]],
        *,
        n_iter: int = 60,
        optimizer: str | Optimizer = "auto",
        initializer: str | Initializer = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.optimizer = optimizer
        self.initializer = initializer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search and, with ``refit``, fit the best candidate on all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The inputs, in any form that the estimator takes.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The targets.
        **params : dict
            Such as ``groups`` and ``sample_weight``, for the splitter, the estimator and the
            scorer. Metadata routing decides which gets each, if it is on.

        Returns
        -------
        self
            The fitted search.
        """
        if isinstance(self.cv, Iterator):  # It can be read only once, and cannot be pickled.
            self.cv: Any = list(self.cv)
        super().fit(X, y, **params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags

    def _auto(self, kind: str) -> str | Component:
        if kind != "optimizer":
            return super()._auto(kind)
        return SurrogatePSO(n_particles=max(self.n_iter // _N_BATCHES, SurrogatePSO().n_particles))

    def _run_search(self, evaluate_candidates: Any, *, callback_ctx: Any = None) -> None:
        space = ParameterSpace(self.param_distributions)
        options = {
            "optimizer": self._component("optimizer"),
            "initializer": self.initializer,
            "random_state": spawn_rng(self.random_state),
        }
        with subtask(self, callback_ctx, "search") as context:
            batches = Batches(self, evaluate_candidates, context)
            run_search(space, batches.losses, self.n_iter, options)
        table = super()._format_results(batches.candidates, batches.n_folds, batches.fits())
        batches.results.clear()
        batches.results.update(table)

    def _format_results(self, candidates: Any, n_splits: int, fits: Any, *_: Any) -> dict[str, Any]:
        """Hand back the raw fits after each batch. The table, with its warnings, is made once."""
        return {"fits": fits}
