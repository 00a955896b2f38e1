"""The arrays that the online kernel works on. Reading them does not need Numba."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats, Ints, aligned_copy
from swarmlearn.utils.memory import require_memory
from swarmlearn.utils.storage import stored_as

N_EXPERTS = 8  # One in each lane of a Float64x8.
RLS_EXPERT, DETECTOR_EXPERT = 0, N_EXPERTS - 1
ROUNDINGS, USUAL, IS_IDLE, MEANS, SQUARES, PRODUCTS = range(6)  # The rows of StreamState.recent.
_FIRST_RIDGE = 1e-8  # Until the noise is known. It hides the rounding of a repeated column.

_COUNTS = """n_rows weight_sum n_learned gram_weight leverage_since_refresh mean_square ridge
recent_rows in_trial all_idle noise_ratio n_pruned bank_rows bank_weight"""
_STATUS = """variance max_norm outlier_run odds rls_unit rls_noise hold_rows false_alarms is_large
agreement last_sign y_mean y_squares error_squares usual_y usual_noise
idle_reviews idle_y alarm_rows patience wait_rows bank_error supported_square"""


class OnlineParams(NamedTuple):
    """The settings of the online rule.

    Attributes
    ----------
    uses_experts : bool
        Whether to mix the experts on whitened inputs, in place of using the one ``gain``.
    gain, width, variance_rate, reaching_rate : float
        The rule's α, c, η and β.
    clipped_variance : float
        κ, the mean of min(N(0, 1)², c²).
    """

    uses_experts: bool
    gain: float
    width: float
    variance_rate: float
    reaching_rate: float
    clipped_variance: float


@stored_as("vsl_stream")
class StreamState(NamedTuple):
    """All that a stream has learned.

    A row of inputs z has ``n_terms`` values: the features, and a last 1 if there is an intercept.
    The columns of square matrices are padded with zeros to a multiple of eight.

    Attributes
    ----------
    counts : structured array of shape (1,)
        ``n_rows`` and ``weight_sum`` count the rows seen, and ``n_learned`` those that the RLS
        expert's weights rest on. ``gram_weight`` is the weight of the rows in ``gram``.
        ``leverage_since_refresh`` measures how stale ``precision`` is. ``mean_square`` is the mean
        of ‖z‖². ``ridge`` is the share of each variance that is added before inverting. The other
        fields are the review's, the pruning's and the bank's.
    status : structured array of shape (n_outputs,)
        ``variance`` and ``max_norm`` are the rule's σ² and ρ. ``outlier_run`` counts the
        consecutive rows beyond the threshold. The other fields are the change detector's, the
        review's, the pruning's and the bank's.
    weights, trends : ndarray of shape (n_outputs, n_terms, 8)
        Each expert's weights, and their change from row to row.
    mixture : ndarray of shape (n_outputs, 8)
        Each expert's share in the prediction.
    rls_covariance : ndarray of shape (n_outputs, n_terms, padded n_terms)
        The covariance of the change detector's weights.
    gram, precision : ndarray of shape (n_terms, padded n_terms)
        The sum of z·zᵀ, and the inverse of its mean at the last refresh.
    peaks, last_spikes : ndarray of shape (n_terms,)
        The largest diagonal of ``gram`` so far, and the row in which each term last spiked.
    trial_gram : ndarray of shape (n_terms, padded n_terms)
        The scatter of the recent rows.
    recent : ndarray of shape (5 + n_outputs, padded n_terms)
        For each input: how far from zero is only rounding, its usual variance, and whether it has
        stood still. Then, of the recent rows: its mean, its squared deviations, and their products
        with each target's.
    slopes : ndarray of shape (n_outputs, n_terms)
        The weights when the plant was last known to be running.
    bank_factors : ndarray of shape (n_terms·(n_terms + 1)/2, 8)
        The factors of the covariances of the bank's RLS filters.
    bank_weights : ndarray of shape (n_outputs, n_terms, 8)
        Those filters' weights.
    bank_shares, bank_losses, bank_typical, bank_errors : ndarray of shape (n_outputs, 8)
        Their shares, their fading sums of squared errors, their mean squared errors on ordinary
        rows over σ², and their errors on the present row. The first lane is the robust mixture's.
    """

    counts: NDArray[np.void]
    status: NDArray[np.void]
    weights: Floats
    trends: Floats
    mixture: Floats
    rls_covariance: Floats
    gram: Floats
    precision: Floats
    peaks: Floats
    last_spikes: Floats
    trial_gram: Floats
    recent: Floats
    slopes: Floats
    bank_factors: Floats
    bank_weights: Floats
    bank_shares: Floats
    bank_losses: Floats
    bank_typical: Floats
    bank_errors: Floats

    @classmethod
    def blank(cls, coef: Floats) -> Self:
        """Start every expert from ``coef``, of shape (n_outputs, n_terms), with no rows seen."""
        n_outputs, n_terms = coef.shape
        require_memory(2 * (7 + n_outputs) * n_terms**2, f"A stream of {n_terms:,} terms")
        padded = n_terms, n_terms + -n_terms % 8
        state = cls(
            counts=np.zeros(1, [(name, float) for name in _COUNTS.split()]),
            status=np.zeros(n_outputs, [(name, float) for name in _STATUS.split()]),
            weights=np.repeat(coef[:, :, None], N_EXPERTS, axis=2),
            trends=np.zeros((n_outputs, n_terms, N_EXPERTS)),
            mixture=np.eye(N_EXPERTS)[[RLS_EXPERT] * n_outputs],
            rls_covariance=np.zeros((n_outputs, *padded)),
            gram=np.zeros(padded),
            precision=np.zeros(padded),
            peaks=np.zeros(n_terms),
            last_spikes=np.zeros(n_terms),
            trial_gram=np.zeros(padded),
            recent=np.zeros((PRODUCTS + n_outputs, padded[1])),
            slopes=coef.copy(),
            bank_factors=np.zeros((n_terms * (n_terms + 1) // 2, N_EXPERTS)),
            bank_weights=np.zeros((n_outputs, n_terms, N_EXPERTS)),
            bank_shares=np.zeros((n_outputs, N_EXPERTS)),
            bank_losses=np.zeros((n_outputs, N_EXPERTS)),
            bank_typical=np.zeros((n_outputs, N_EXPERTS)),
            bank_errors=np.zeros((n_outputs, N_EXPERTS)),
        )
        state.counts["ridge"] = _FIRST_RIDGE
        state.counts["leverage_since_refresh"] = np.inf  # The first row computes the precision.
        state.status["max_norm"] = np.inf
        return state

    def note_usual(self, intercept: bool) -> None:
        """Take the present variances for the usual ones."""
        n_terms = len(self.gram)
        weight = self.gram[-1, n_terms - 1] if intercept else self.counts["gram_weight"][0]
        moments = self.gram[:, :n_terms] / (weight or 1)
        mean = moments[-1] * intercept
        covariance = moments - np.outer(mean, mean)
        coef = np.einsum("kje,ke->kj", self.weights, self.mixture)
        self.slopes[:] = coef
        self.recent[USUAL, :n_terms] = covariance.diagonal().clip(0)
        self.status["usual_noise"] = noise = self.status["variance"]
        self.status["usual_y"] = ((coef @ covariance) * coef).sum(axis=1).clip(0) + noise
        self.counts["noise_ratio"] = np.min(noise / (self.status["usual_y"] + TINY))

    def hold_constant(self, terms: Ints, roundings: Floats) -> None:
        """Forget some inputs, and take them for zero while they stay within their rounding."""
        self.recent[:, terms] = 0
        self.recent[ROUNDINGS, terms] = roundings
        self.weights[:, terms] = self.trends[:, terms] = self.slopes[:, terms] = 0
        self.peaks[terms] = 0
        for matrix in self.gram, self.trial_gram, self.rls_covariance:
            matrix[..., terms, :] = matrix[..., terms] = 0
        self.counts[["leverage_since_refresh", "bank_rows", "bank_weight"]] = np.inf, 0, 0

    def recenter(self) -> tuple[Floats, Floats]:
        """Move the zero of a model with an intercept to the mean row, and give that row."""
        n_terms = len(self.gram)
        mean = self.gram[-1, :n_terms] / self.gram[-1, n_terms - 1]
        mean[-1] = 0
        gram, covariance = self.gram[:, :n_terms], self.rls_covariance[..., :n_terms]
        for matrix in gram, gram.T:
            matrix -= np.outer(mean, matrix[-1])
        for each in self.weights, self.trends, covariance, covariance.swapaxes(1, 2):
            each[:, -1] += mean @ each
        y_mean = (self.weights[:, -1] * self.mixture).sum(axis=1)
        self.weights[:, -1] -= y_mean[:, None]
        self.status[["y_mean", "y_squares", "error_squares", "idle_reviews"]] = 0
        self.recent[MEANS:] = self.trial_gram[:] = self.counts["recent_rows"] = 0
        self.peaks[:] = gram.diagonal()
        self.counts[["leverage_since_refresh", "bank_rows", "bank_weight"]] = np.inf, 0, 0
        return mean[:-1], y_mean

    def copy(self, aligned: bool = False) -> Self:
        """Copy every array. A memory map becomes a plain array. ``aligned`` ones learn faster."""
        # NumPy copies a structured array field by field, which takes five times as long.
        counts, status = (np.frombuffer(bytearray(a.tobytes()), a.dtype) for a in self[:2])
        copy: Any = aligned_copy if aligned else np.array
        return type(self)(counts, status, *map(copy, self[2:]))


class OutputState(NamedTuple):
    """One output's part of the `StreamState` fields of the same names, as views.

    Its record is ``status[0]``, because a tuple would hold a copy of a bare record.
    """

    status: NDArray[np.void]
    weights: Floats
    trends: Floats
    mixture: Floats
    rls_covariance: Floats
