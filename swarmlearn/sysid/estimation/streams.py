"""What a stream's samples go through before a regressor learns from them.

Three things would spoil a tracked model: wild readings, the noise in the lagged outputs, and
spells in which the inputs rest, when that noise is all there is to learn from.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from swarmlearn import kernels
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.model.narx import NARXModel
from swarmlearn.utils.arrays import Flags, Floats
from swarmlearn.utils.storage import stored_as

_SETTLING_TIME = 3  # In time constants. After it, a response is mostly noise.
_SLOWEST_POLE = 0.995  # Of the prefilter. It bounds the memory of an integrator's stream.
_SLOWEST_NOISE = 0.98  # A root of C or D. At 1, the filter would hide the intercept.
_SHORTEST_MEMORY = 50  # Samples, also for a plant whose time constant is not known yet.
_DEADBAND = 0.25  # The range of an input at rest, in its standard deviations during the fit.
_MEDIAN_WINDOW = 21  # It outvotes ten wild readings in a row, and follows a lasting change.
_WILD = 20  # From that median, in the output's standard deviations during the fit.


@stored_as("stream_filter")
class StreamFilter(NamedTuple):
    """The fixed options and the memory of that preparation."""

    numerator: Floats
    denominator: Floats
    """Of the prefilter, which is D/(A·C) with a static gain of 1. It makes the equation errors
    white, so that they cause no bias (the Steiglitz-McBride method)."""
    memory: int
    """The samples for which the plant still responds after an input moved."""
    is_scaled: bool
    """Whether a fit has standardised the signals, so that their sizes can be judged."""
    recent: Floats
    """The last signals as they came, up to ``memory`` of them."""
    filtered: Floats
    """The prefilter's last outputs."""

    @classmethod
    def of(cls, narx: NARXModel, is_scaled: bool) -> Self:
        poles = _within(
            narx.equations.poles()[: narx.equations.feedback.shape[2] - 1], _SLOWEST_POLE
        )
        lag = -1 / np.log(abs(poles).max(initial=0.1))
        memory = narx.structure.max_lag + max(int(_SETTLING_TIME * lag), _SHORTEST_MEMORY)
        if abs(poles.imag.sum()) > 0:  # The cut left half of a pair.
            poles[-1] = poles[-1].real
        numerator = denominator = np.ones(1)
        if narx.noise is not None and narx.has_noisy_outputs:  # All outputs share one filter.
            ma, ar = (
                _within(np.roots(rows.mean(axis=0)), _SLOWEST_NOISE) for rows in narx.noise[:2]
            )
            numerator, denominator = (
                np.atleast_1d(np.poly(r).real) for r in (ar, np.r_[poles, ma])
            )
        empty = np.empty((narx.equations.weights.shape[1], 0))
        return cls(
            numerator * denominator.sum() / numerator.sum(),
            denominator,
            memory,
            is_scaled,
            empty,
            empty,
        )

    def prepare(
        self, narx: NARXModel, piece: Record, lags: Floats, is_new: bool
    ) -> tuple[Self, Record]:
        """Put one experiment's samples after their ``lags``, and skip those unfit to learn from."""
        recent, filtered, lags = (
            each[:, :0] if is_new else each for each in (self.recent, self.filtered, lags)
        )
        n_outputs, n_old = piece.n_outputs, recent.shape[1]
        known = np.hstack([recent, piece.signals])
        n_read = min(len(self.numerator) - 1, n_old)  # The old samples that the prefilter reads.
        signals, is_wild = self._screened(known, n_outputs, n_old - n_read)
        is_skipped = ~piece.is_measured | is_wild[:, n_read:]
        if len(used := known[n_outputs:][narx.structure.nb.any(axis=0)]):
            is_skipped |= ~self._is_excited(used)[n_old:]
        if len(self.numerator) + len(self.denominator) > 2:
            filtered = self._filtered(signals, n_read, filtered)
            signals = filtered[:, -piece.n_samples :]
            filtered = filtered[:, -len(self.denominator) :].copy()
            is_skipped[:, : max(self.memory // 2 - n_old, 0)] = True  # The filter's own transient.
        record = Record.joined([np.hstack([lags, signals])], n_outputs)
        is_skipped = np.hstack([np.ones((n_outputs, lags.shape[1]), bool), is_skipped])
        moved_on = self._replace(recent=known[:, -self.memory :].copy(), filtered=filtered)
        return moved_on, record._replace(skipped=is_skipped)

    def _screened(self, known: Floats, n_outputs: int, n_old: int) -> tuple[Floats, Flags]:
        """Replace the new outputs that lie far from the median of those before them."""
        signals = known[:, n_old:].copy()
        y = signals[:n_outputs]
        is_wild = np.zeros(y.shape, bool)
        if self.is_scaled and (suspects := (abs(y) > _WILD).nonzero())[0].size:
            padded = np.pad(known[:n_outputs], [(0, 0), (_MEDIAN_WINDOW, 0)])
            windows = sliding_window_view(padded, _MEDIAN_WINDOW, axis=1)[:, n_old:]
            medians = np.median(windows[suspects], axis=1)
            is_wild[suspects] = abs(y[suspects] - medians) > _WILD
            y[is_wild] = medians[is_wild[suspects]]
        return signals, is_wild

    def _is_excited(self, u: Floats) -> Flags:
        window = {
            "size": self.memory,
            "axis": 1,
            "mode": "nearest",
            "origin": (self.memory - 1) // 2,
        }
        ranges = maximum_filter1d(u, **window) - minimum_filter1d(u, **window)
        return np.asarray((ranges > _DEADBAND * self.is_scaled).any(axis=0))

    def _filtered(self, signals: Floats, n_old: int, before: Floats) -> Floats:
        """Filter all but the first ``n_old`` samples, after the outputs ``before`` or from rest."""
        new = np.arange(n_old, signals.shape[1])
        moving = sum(c * signals[:, (new - lag).clip(0)] for lag, c in enumerate(self.numerator))
        before = before if before.shape[1] else signals[:, :1]
        before = before[:, np.arange(1 - len(self.denominator), 0).clip(-before.shape[1])]
        rows = np.ascontiguousarray(np.hstack([before, moving]))
        kernels.arx.continue_all_pole(rows, self.denominator)
        return rows


def _within(roots: NDArray[Any], radius: float) -> NDArray[Any]:
    return np.asarray(roots * radius / np.maximum(abs(roots), radius))
