"""How large Adam's steps are, and how many of them the model averages."""

import math
from typing import NamedTuple, Self

from swarmlearn.utils.storage import stored_as

# These were tuned on the tables of benchmarks/network_streams.py, and on made-up drifts.
BATCH = 32
_RATE = 0.02  # For a mini-batch of that size. For another it goes with the root of the size.
_ROWS_TO_SLOW = 5000  # Beyond these the rate falls with the root of the rows seen,
_SLOWEST = 0.3  # but only to this share, so that a drift can still be followed.
_AFTER_FIT = 0.5  # After a fit the rate rises from zero to this share,
_WARM_ROWS = 1000  # and is halfway there after these rows.
_AFTER_DRIFT = 2.0  # If it lags, up to this. A fit keeps few units, and new ones must grow.
_AVERAGED_SHARE = 0.15  # The average covers a fit's rows and this last share of the stream's,
_MOST_AVERAGED = 2000  # but at most these,
_FEWEST_AVERAGED = 50  # and only these while it lags.
_COMPARED_ROWS = 200  # The iterate and the average are compared on about these last rows.
_CLEAR_LEAD = 0.3  # The average surely lags if the iterate's loss is lower by this share.


@stored_as("adam_schedule")
class Schedule(NamedTuple):
    """The position in a stream, and the evidence that its relation is changing.

    On a steady stream the average does better than the noisy iterate. Where the iterate does better
    on rows that neither has learned, the average lags, so it is shortened and the rate kept up.
    """

    n_fitted: float
    """The effective number of rows in the fit that came first, or 0."""
    n_steps: int = 0
    n_rows: int = 0
    loss: float = 0.0
    """The running mean of the average's loss."""
    lead: float = 0.0
    """The running mean of how much lower the iterate's was."""

    def compared(self, iterate_loss: float, average_loss: float, n_rows: int) -> Self:
        """Take in the two losses on a mini-batch that stands for ``n_rows``."""
        share = n_rows / (n_rows + _COMPARED_ROWS)
        lead = self.lead + share * (average_loss - iterate_loss - self.lead)
        # Only the loss is corrected for its start at zero, so a few rows cannot show a lead.
        loss = self.loss + max(share, n_rows / (n_rows + self.n_rows)) * (average_loss - self.loss)
        return self._replace(loss=loss, lead=lead)

    def advanced(self, n_rows: int) -> Self:
        return self._replace(n_steps=self.n_steps + 1, n_rows=self.n_rows + n_rows)

    def rate(self, n_rows: int) -> float:
        """Give the learning rate for a mini-batch."""
        if self.n_fitted:
            share = _AFTER_FIT * self.n_rows / (self.n_rows + _WARM_ROWS)
            share = max(share, self._lag * _AFTER_DRIFT)
        else:
            share = max((1 + self.n_rows / _ROWS_TO_SLOW) ** -0.5, _SLOWEST)
        return _RATE * math.sqrt(n_rows / BATCH) * share

    def averaging_share(self, n_rows: int) -> float:
        """Give the share in the average of the iterate that follows a mini-batch."""
        length = min(self.n_fitted + _AVERAGED_SHARE * self.n_rows, _MOST_AVERAGED)
        return min(n_rows * max(1 / length, self._lag / _FEWEST_AVERAGED), 1.0)

    @property
    def _lag(self) -> float:
        """From 0 to 1. It is squared, so that a lead by chance counts for little."""
        return min(self.lead / (_CLEAR_LEAD * self.loss), 1) ** 2 if self.lead > 0 else 0.0
