"""A fitted model in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from swarmlearn.sysid.data.reading import Log, read_log
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.data.signals import SignalSpec
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.narx import NARXModel
from swarmlearn.sysid.model.structure import term_names
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.storage import stored_as

_ZERO_POLE = 1e-6  # A smaller pole is the rounding error of one at the origin.
_INTEGRATOR = 0.999  # With a slower pole, the steady state may lie anywhere.
_FARTHEST_STEADY_STATE = 10.0  # In standard deviations. Beyond it, an integrator's is ignored.


@stored_as("plant_model")
@dataclass(frozen=True, eq=False)
class PlantModel:
    """A `NARXModel` with the names and units of its signals."""

    inputs: SignalSpec
    outputs: SignalSpec
    sample_time: float
    narx: NARXModel
    time_step: float | None = None
    """The time between samples in the units of the log's own times, if it had any."""

    def read(self, u: Any, y: Any) -> Log:
        """Validate a user's record, and standardise it."""
        return read_log(u, y, self.inputs, self.outputs, self.time_step)

    def run(self, state: Floats, u: Floats) -> Floats:
        """Return the standardised outputs of a free run that follows the samples in ``state``."""
        n_signals, start = state.shape
        signals = np.zeros((n_signals, start + u.shape[1]))
        signals[:, :start] = state
        signals[-len(u) :, start:] = u
        if self.narx.correction:
            signals = self.narx.free_run(Record.joined([signals], self.n_outputs)).signals
        else:  # The most common call of all, so it saves a copy.
            self.narx.equations.run_in_place(signals, np.array([[start, signals.shape[1]]]))
        return signals[: -len(u), start:]

    def to_state_space(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return A, B, C and D in observer form, with a chain of states for each output."""
        self.require_linear("An export", ValueError)
        coef = np.pad(self.coef, [(0, 0), (0, 0), (0, 1)])  # Even a static output gets a state.
        lengths = np.array([row.any(axis=0).nonzero()[0].max(initial=1) for row in coef])
        lagged = np.vstack([row.T[1 : n + 1] for row, n in zip(coef, lengths, strict=True)])
        from_outputs, from_inputs = np.hsplit(lagged, [self.n_outputs])
        chain_starts = np.cumsum(lengths) - lengths
        shift = np.eye(len(lagged), k=1)
        shift[:, chain_starts] = 0
        C = np.eye(len(lagged))[chain_starts]
        D = coef[:, self.n_outputs :, 0]
        return shift + from_outputs @ C, from_inputs + from_outputs @ D, C, D

    @property
    def unit_factors(self) -> Floats:
        """What converts each weight of the standardised equations to the user's units."""
        scale = np.r_[self.outputs.scaling.scale, self.inputs.scaling.scale]
        factors = np.divide.outer(self.outputs.scaling.scale, scale)
        return np.broadcast_to(factors[..., None], self.narx.equations.weights.shape)

    @property
    def n_outputs(self) -> int:
        return len(self.outputs.names)

    @property
    def max_lag(self) -> int:
        return self.narx.structure.max_lag

    @property
    def coef(self) -> Floats:
        return self.narx.equations.weights * self.unit_factors

    @property
    def intercept(self) -> Floats:
        center = np.r_[self.outputs.scaling.center, self.inputs.scaling.center]
        at_center = self.outputs.scaling.inverse_transform(self.narx.equations.intercept)
        return np.asarray(at_center - self.coef.sum(axis=2) @ center)

    @property
    def terms(self) -> dict[str, dict[str, float]]:
        names = self.outputs.names + self.inputs.names
        rows = zip(self.outputs.names, self.narx.structure.term_mask, self.coef, strict=True)
        return {
            output: dict(zip(term_names(terms, names), coef[terms].tolist(), strict=True))
            for output, terms, coef in rows
        }

    @property
    def poles(self) -> Floats:
        self.require_linear("poles_", AttributeError)
        poles = self.narx.equations.poles()
        return poles[abs(poles) > _ZERO_POLE]

    @property
    def gain_factors(self) -> Floats:
        """What converts each standardised gain, by (output, input), to the user's units."""
        return np.asarray(np.divide.outer(self.outputs.scaling.scale, self.inputs.scaling.scale))

    def gains_of(self, equations: Equations) -> Floats:
        """Return the static gains that these equations would have in this model."""
        gains = equations.steady_state(equations.weights[:, self.n_outputs :].sum(axis=2))
        return gains * self.narx.structure.has_effect * self.gain_factors

    @property
    def rest(self) -> Floats:
        """The standardised signals of ``max_lag`` samples at the operating point."""
        state = np.zeros((self.narx.equations.weights.shape[1], self.max_lag))
        state[: self.n_outputs] = self.operating_point[:, None]
        return state

    @cached_property
    def operating_point(self) -> Floats:
        """The standardised outputs at which the mean inputs hold the plant, or else their means."""
        equations = self.narx.equations
        steady = equations.steady_state(equations.intercept)
        is_near = abs(steady).max() < _FARTHEST_STEADY_STATE
        is_known = is_near or equations.spectral_radius() < _INTEGRATOR
        return steady if is_known and not self.narx.correction else np.zeros_like(steady)

    def require_linear(self, purpose: str, error: type[Exception]) -> None:
        if self.narx.correction:
            regressor = type(self.narx.regressors[0]).__name__
            raise error(f"{purpose} needs a linear model, and {regressor} gave a nonlinear one.")
