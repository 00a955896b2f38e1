"""The base of the optimizers that wrap another."""

from pydantic import field_validator

from swarmlearn.core import Floats, Optimizer, Problem, Stopping
from swarmlearn.utils.validation import overrides


class Wrapper(Optimizer):
    """Starts as its ``optimizer`` does, and has the same budget and the same needs."""

    optimizer: Optimizer

    @field_validator("optimizer")
    @classmethod
    def _works_by_ask_and_tell(cls, optimizer: Optimizer) -> Optimizer:
        if not overrides(optimizer, Optimizer, "ask"):
            raise ValueError("it must work by ask and tell")
        return optimizer

    @property
    def default_initializer(self) -> str:  # type: ignore[override]
        """That of the wrapped optimizer."""
        return self.optimizer.default_initializer

    def n_starts_for(self, problem: Problem, stopping: Stopping) -> int:
        return self.optimizer.n_starts_for(problem, stopping)

    def budget(self, problem: Problem) -> Stopping:
        return self.optimizer.budget(problem)

    def check(self, problem: Problem) -> None:
        self.optimizer.check(problem)

    def confine(self, points: Floats) -> Floats:
        return self.optimizer.confine(points)
