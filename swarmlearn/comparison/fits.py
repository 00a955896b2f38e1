"""An estimator and its data as a problem of a comparison. The result is the training loss."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from swarmlearn.comparison.result import Trial
from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.utils.validation import is_auto

# A run spends its whole budget, and nothing that follows it counts.
_TO_THE_BUDGET = {"max_iter": None, "n_iter_no_change": None, "metric": None, "warm_start": False}
_BRIEFLY = {"max_iter": 1, "random_state": 0, "callback": None}


@dataclass
class FitProblem:
    """An estimator whose loss is the same function of the weights for every optimizer and seed."""

    estimator: Any
    X: Any
    y: Any
    max_evals: int

    @classmethod
    def read(cls, estimator: Any, X: Any, y: Any, max_evals: int) -> Self:
        if hasattr(estimator, "steps"):  # A Pipeline, whose transformers need only one fit.
            if len(estimator) > 1:
                X = clone(estimator[:-1]).fit_transform(X, y)
            return cls.read(estimator[-1], X, y, max_evals)
        if not isinstance(estimator, BaseSwarm):
            raise TypeError(
                "An (estimator, X, y) needs one of swarmlearn's estimators, or a Pipeline that "
                f"ends in one, not {estimator!r}."
            )
        estimator = clone(estimator).set_params(**_TO_THE_BUDGET, max_evals=max_evals)
        if is_auto(estimator.get_params().get("encoding")):  # It would depend on the optimizer.
            estimator.set_params(encoding="linear")
        pilot = clone(estimator).set_params(**_BRIEFLY).fit(X, y)
        penalty = {"alpha": pilot.alpha_, "model": pilot.model_}
        names = penalty.keys() & estimator.get_params().keys()
        return cls(estimator.set_params(**{name: penalty[name] for name in names}), X, y, max_evals)

    def check(self, optimizer: Any) -> None:
        """Raise now if the optimizer cannot train this model."""
        if callable(optimizer):
            raise ValueError(
                "An optimizer that is a plain callable needs bounds, which weights lack. Wrap it "
                "in an Optimizer, as plugins/swarmlearn-cmaes does."
            )
        clone(self.estimator).set_params(optimizer=optimizer, **_BRIEFLY).fit(self.X, self.y)

    def run(self, optimizer: Any, seed: int) -> Trial:
        estimator = clone(self.estimator).set_params(optimizer=optimizer, random_state=seed)
        state = estimator.fit(self.X, self.y).state_
        # An iteration that ran past the budget, as a line search may, does not count.
        counts = np.array(state.eval_curve, np.int64)
        losses = np.minimum.accumulate([state.first_loss, *state.loss_curve])
        losses = losses[: 1 + np.count_nonzero(counts <= self.max_evals)]
        n_evals = min(state.n_evals, self.max_evals)
        return Trial(float(losses[-1]), n_evals, 0.0, counts[: len(losses) - 1], losses[1:])
