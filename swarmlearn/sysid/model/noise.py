"""The model of the disturbances: white noise e, filtered to v = C(q)/D(q)·e for each output."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn import kernels
from swarmlearn.utils.arrays import Floats, Ints
from swarmlearn.utils.storage import stored_as


@stored_as("noise_model")
class NoiseModel(NamedTuple):
    """An ARMA disturbance. Each polynomial in q⁻¹ is a row that starts with 1."""

    ma: Floats
    """C(q), the moving average."""
    ar: Floats
    """D(q), the autoregression."""
    is_on_output: bool = True
    """Whether v adds to the outputs, as in a Box-Jenkins model, or else to the equations, as in
    ARMAX. Only the second can predict an unstable plant."""
    has_trend: bool = False
    """Whether v also has a straight-line drift in each experiment."""

    @classmethod
    def of(
        cls, n_outputs: int, ma: list[float], ar: list[float], is_on_output: bool = True
    ) -> Self:
        """Give every output the same coefficients, after the leading 1."""
        ma_rows, ar_rows = (np.array([[1.0, *each]] * n_outputs) for each in (ma, ar))
        return cls(ma_rows, ar_rows, is_on_output)

    @classmethod
    def white(cls, n_outputs: int, is_on_output: bool = True) -> Self:
        return cls.of(n_outputs, [], [], is_on_output)

    @classmethod
    def drifting(cls, rates: Floats) -> Self:
        """Model a random walk under white noise, whose predictor is a running mean at ``rates``."""
        ones = np.ones_like(rates)
        return cls(np.column_stack([ones, rates - 1]), np.column_stack([ones, -ones]))

    @property
    def orders(self) -> tuple[int, int]:
        return self.ma.shape[1] - 1, self.ar.shape[1] - 1

    @property
    def method(self) -> str:
        """The textbook name of a plant with this noise."""
        if self.is_on_output:
            return "Box-Jenkins" if any(self.orders) else "output-error"
        return "ARMAX" if any(self.orders) else "ARX"

    def with_orders(self, ma: int, ar: int) -> Self:
        """Cut the polynomials short, or lengthen them with zeros."""
        zeros = np.zeros((len(self.ma), max(ma, ar)))
        ma_rows, ar_rows = (np.hstack([rows, zeros]) for rows in (self.ma, self.ar))
        return self._replace(ma=ma_rows[:, : ma + 1].copy(), ar=ar_rows[:, : ar + 1].copy())

    def whiten(self, series: Floats, boundaries: Ints) -> None:
        """Filter ``series[case, output, sample]`` by D/C in place."""
        kernels.arx.arma_filter(series, boundaries, self.ar, self.ma)

    def undo_ma(self, series: Floats, boundaries: Ints) -> None:
        """Filter by 1/C in place."""
        kernels.arx.arma_filter(series, boundaries, np.ones((len(self.ma), 1)), self.ma)

    def color(self, series: Floats, boundaries: Ints) -> None:
        """Filter by C/D in place."""
        kernels.arx.arma_filter(series, boundaries, self.ma, self.ar)

    def is_invertible(self) -> bool:
        """Tell if the roots of C lie inside the unit circle, by the Schur-Cohn recursion."""
        rows = self.ma
        while rows.shape[1] > 1:
            if not (abs(reflection := rows[:, -1:]) < 1).all():
                return False
            rows = (rows - reflection * rows[:, ::-1])[:, :-1] / (1 - reflection**2)
        return True
