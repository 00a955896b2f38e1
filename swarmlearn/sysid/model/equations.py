"""Linear difference equations, A(q)·y = B(q)·u + c."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.sysid.data.record import Record
from swarmlearn.utils.arrays import Flags, Floats, Ints
from swarmlearn.utils.storage import stored_as

SETTLING_TIME = 5
"""In time constants. A record must be this long to show that a plant settles."""
BARELY_STABLE = 1 - 1e-7
"""Where a pole on the unit circle goes: inside by more than rounding."""


@stored_as("equations")
class Equations(NamedTuple):
    """yᵢ(k) = intercept[i] + Σ weights[i, j, lag]·signalⱼ(k − lag), with outputs before inputs."""

    weights: Floats
    intercept: Floats

    @classmethod
    def zeros(cls, terms: Flags) -> Self:
        return cls(np.zeros(terms.shape), np.zeros(len(terms)))

    @property
    def max_lag(self) -> int:
        return int(self.weights.shape[2] - 1)

    @property
    def feedback(self) -> Floats:
        """The weights on past outputs, up to the longest lag that has one."""
        return trim_lags(self.weights[:, : len(self.weights)])

    @property
    def a_at_one(self) -> Floats:
        """A(1), the matrix that maps steady outputs to the constant forcing that holds them."""
        return np.asarray(np.eye(len(self.weights)) - self.feedback.sum(axis=2))

    @property
    def has_integrator(self) -> bool:
        """Whether the slowest pole has been put at `BARELY_STABLE`."""
        poles = self.poles()
        return bool(len(poles) and abs(poles[0] - BARELY_STABLE) < (1 - BARELY_STABLE) / 2)

    def free_run(self, record: Record) -> Record:
        """Replace the outputs, after each experiment's first ``max_lag``, with simulated ones."""
        signals = record.signals.copy()
        self.run_in_place(signals, record.spans(self.max_lag))
        return record._replace(signals=signals)

    def run_in_place(self, signals: Floats, spans: Ints) -> None:
        terms = kernels.arx.allocate_terms(self.weights)
        kernels.arx.free_run(signals.ravel(), self.weights, self.intercept, spans, terms)

    def errors(self, record: Record) -> Floats:
        """Return the equation errors, with zeros for each experiment's first ``max_lag``."""
        spans = record.spans(self.max_lag)
        errors = -self.intercept[:, None] * record.within(spans)
        kernels.arx.equation_errors(record.signals, self.weights, spans, errors)
        return errors

    def respond(self, series: Floats, boundaries: Ints) -> None:
        """Filter ``series[case, output, sample]`` by 1/A in place, from rest at each boundary."""
        feedback = self.feedback
        if len(feedback) == 1:
            denominator = -feedback[0]
            denominator[0, 0] = 1
            kernels.arx.arma_filter(series, boundaries, np.ones((1, 1)), denominator)
        else:  # Coupled outputs wait for each other, so the kernel works on all cases at once.
            by_sample = np.ascontiguousarray(series.T)
            kernels.arx.ar_filter(by_sample, boundaries, feedback)
            series[:] = by_sample.T

    def up_to(self, max_lag: int) -> Self:
        """Drop the longer lags, which must have no weight."""
        return self._replace(weights=np.ascontiguousarray(self.weights[..., : max_lag + 1]))

    def poles(self) -> Floats:
        """Return the eigenvalues of the companion matrix, largest first."""
        feedback = self.feedback[..., 1:]
        n_outputs, _, order = feedback.shape
        if feedback.size == 1:
            return feedback.ravel().astype(complex)
        companion = np.eye(n_outputs * order, k=-n_outputs)
        companion[:n_outputs] = feedback.transpose(0, 2, 1).reshape(n_outputs, -1)[: len(companion)]
        poles = np.linalg.eigvals(companion).astype(complex)
        return poles[np.argsort(-abs(poles), kind="stable")]

    def spectral_radius(self) -> float:
        """Return the size of the largest pole. Below 1, the equations are stable."""
        return float(abs(self.poles()).max(initial=0))

    def stabilized(self, limit: float | None = None) -> Self:
        """Reflect the unstable poles in the unit circle, and bring all within ``limit``.

        Coupled outputs have no such simple map, so all their poles shrink alike.
        """
        poles = self.poles()
        if (radius := abs(poles).max(initial=0)) < (limit or 1):
            return self
        limit = (limit or 1) * BARELY_STABLE
        weights = self.weights.copy()
        if len(weights) == 1:
            is_outside = abs(poles) >= limit
            sizes = abs(poles[is_outside])
            poles[is_outside] *= np.minimum(1 / sizes, limit) / sizes
            weights[0, 0, 1 : len(poles) + 1] = -np.poly(poles).real[1:]
            radius = self._replace(weights=weights).spectral_radius()  # Rounding can move them.
        factor = min(min(1 / radius, limit) / radius, 1)
        weights[:, : len(weights)] *= factor ** np.arange(self.max_lag + 1)
        return self._replace(weights=weights)

    def unit_steps(self, n_samples: int) -> Floats:
        """Return the response to a step of each input from rest, by (sample, output, input)."""
        forcing = self.weights[:, len(self.weights) :].cumsum(axis=2).transpose(1, 0, 2)
        series = forcing.take(np.arange(n_samples), axis=2, mode="clip")
        self.respond(series, np.array([0, n_samples]))
        return series.T

    def transfer(self, angles: Floats) -> NDArray[np.complex128]:
        """Return A⁻¹·B at frequencies in radians for each sample, by (frequency, output, input)."""
        powers = np.exp(-1j * np.outer(angles, np.arange(self.max_lag + 1)))
        feedback, forcing = np.split(
            np.tensordot(powers, self.weights, (1, 2)), [len(self.weights)], 2
        )
        return np.asarray(np.linalg.pinv(np.eye(len(self.weights)) - feedback) @ forcing)

    def steady_state(self, forcing: Floats) -> Floats:
        """Return the outputs that a constant ``forcing`` of the equations leads to."""
        return np.linalg.pinv(self.a_at_one) @ forcing


def trim_lags(weights: Floats) -> Floats:
    """Drop the longest lags while they have no weight."""
    max_lag = max(weights.nonzero()[2].tolist(), default=0)
    return np.ascontiguousarray(weights[..., : max_lag + 1])
