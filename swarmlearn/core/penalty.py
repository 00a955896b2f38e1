"""The L2 penalty."""

from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np

from swarmlearn.core.data import Data, Floats

_Values = TypeVar("_Values", float, Floats)
_ADAPTIVE_STRENGTH = 2.5


class Penalty(NamedTuple):
    """Turns a mean loss L and a size P = ‖w‖²/2 into the objective (√L + adaptive·P)² + fixed·P.

    The fixed term is scikit-learn's ``alpha``. The adaptive one acts as an ``alpha`` in proportion
    to √L, so that noisy data get a strong penalty and clean data a weak one, as in the square-root
    lasso. Unlike a schedule for ``alpha``, it is one objective for every optimizer and iteration.
    """

    fixed: float
    adaptive: float

    @classmethod
    def for_data(cls, alpha: float | Literal["auto"], data: Data) -> Self:
        if alpha == "auto":
            return cls(0.0, _ADAPTIVE_STRENGTH / data.n_observations)
        return cls(alpha / float(data.weights.sum()), 0.0)

    def objective(self, loss: _Values, size: _Values) -> _Values:
        adaptive = self.adaptive * size
        root: _Values = abs(loss) ** 0.5
        return loss + self.fixed * size + adaptive * (2 * root + adaptive)

    def slopes(self, loss: float, size: float) -> tuple[float, float]:
        """Differentiate the objective with respect to L and to P."""
        root = float(np.sqrt(max(loss, 1e-30)))
        by_loss = 1 + self.adaptive * size / root
        return by_loss, self.fixed + 2 * self.adaptive * root * by_loss
