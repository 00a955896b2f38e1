"""Cross-validate one batch after another, through the ``evaluate_candidates`` of BaseSearchCV.

That function was written for one batch. It draws new folds for each, and if every fit in one fails,
it raises and drops the batch's rows.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import check_cv

from swarmlearn.core import Floats
from swarmlearn.model_selection.candidates import Params

Fit = dict[str, Any]
"""scikit-learn's record of one candidate on one fold."""

_ALL_FAILED = re.compile(r"\s*All the \d+ fits failed.*?(?P<errors>\n-----.*)", re.DOTALL)


class FixedFolds:
    """A splitter that gives the folds of its first call again."""

    def __init__(self, cv: Any, classifier: bool) -> None:
        self._cv = cv
        self._classifier = classifier
        self.folds: list[Any] = []

    def split(self, X: Any, y: Any, **params: Any) -> list[Any]:
        if not self.folds:
            splitter = check_cv(self._cv, y, classifier=self._classifier)
            self.folds = list(splitter.split(X, y, **params))
        return self.folds


class Batches:
    """Keeps every candidate in order, with its fits."""

    def __init__(self, search: Any, evaluate: Callable[..., Any], context: Any) -> None:
        self._search = search
        self._evaluate = evaluate
        self._context = context
        self._splitter = FixedFolds(search.cv, is_classifier(search.estimator))
        self._fits: list[Fit | None] = []
        self._failures: list[str] = []
        self.candidates: list[Params] = []
        self.results: dict[str, Any] = {}
        """The dict that ``fit`` will publish as ``cv_results_``. For now it holds only "fits"."""

    @property
    def n_folds(self) -> int:
        return len(self._splitter.folds)

    def losses(self, candidates: list[Params]) -> Floats:
        """Give minus each mean score. It is NaN if a fit failed, whatever ``error_score`` is."""
        self.candidates += candidates
        try:
            with subtask(self._search, self._context, "batch", sequential=False) as context:
                extra = {"callback_ctx": context} if context else {}
                self.results = self._evaluate(candidates, self._splitter, **extra)
        except ValueError as error:
            if self._search.error_score == "raise" or not (match := _ALL_FAILED.match(str(error))):
                raise
            self._failures.append(match["errors"])
            self._fits += [None] * len(candidates) * self.n_folds
            return np.full(len(candidates), np.nan)
        fits = self.results["fits"][-len(candidates) * self.n_folds :]
        self._fits += fits
        scores = [np.nan if fit["fit_error"] else self._score(fit["test_scores"]) for fit in fits]
        with np.errstate(invalid="ignore"):
            return np.asarray(-np.reshape(scores, (len(candidates), -1)).mean(axis=1))

    def _score(self, scores: Any) -> float:
        """Of several metrics, take the one that ``refit`` names, or else the first."""
        if not isinstance(scores, dict):
            return float(scores)
        first, refit = next(iter(scores.values())), self._search.refit
        return float(scores.get(refit, first) if isinstance(refit, str) else first)

    def fits(self) -> list[Fit]:
        """Give every fit, with ``error_score`` in the batches that were dropped."""
        if not self._failures:
            return list(filter(None, self._fits))
        n_failed, error_score = self._fits.count(None), self._search.error_score
        errors = "".join(dict.fromkeys(self._failures))
        if not self.results:
            raise ValueError(
                f"All the {n_failed} fits failed, so the estimator or the space is likely to be "
                f"wrong. error_score='raise' shows the first error. The batches' errors:{errors}"
            )
        warnings.warn(
            f"{n_failed} fits failed in batches in which none succeeded. Their score is set to "
            f"{error_score}. The batches' errors:{errors}",
            FitFailedWarning,
            stacklevel=2,
        )
        good = self.results["fits"][0]
        names = good["test_scores"]
        scores = dict.fromkeys(names, error_score) if isinstance(names, dict) else error_score
        failed = good | {"fit_time": 0.0, "score_time": 0.0}
        failed |= dict.fromkeys(good.keys() & {"test_scores", "train_scores"}, scores)
        return [fit or failed for fit in self._fits]


@contextmanager
def subtask(search: Any, parent: Any, name: str, sequential: bool = True) -> Iterator[Any]:
    """Report a task to the callbacks of scikit-learn 1.9. Earlier releases give no ``parent``."""
    if parent is None:
        yield None
        return
    context = parent.subcontext(task_name=name, max_subtasks=None, sequential_subtasks=sequential)
    context.call_on_fit_task_begin(estimator=search)
    try:
        yield context
    finally:
        context.call_on_fit_task_end(estimator=search)
