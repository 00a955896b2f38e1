"""Starting and feeding a stream of rows."""

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import Floats
from swarmlearn.optimizers.sliding.form import Slide
from swarmlearn.optimizers.sliding.layer import WIDTH

if TYPE_CHECKING:
    from swarmlearn.kernels.sliding import Rule, Stream
    from swarmlearn.optimizers.vsl import VSL


class Tracker(NamedTuple):
    """A stream's state, its rule, and the pieces of its trajectory. It never changes."""

    stream: "Stream"
    rule: "Rule"
    path: list[Floats]

    @classmethod
    def of(cls, options: "VSL", intercept: bool, stream: "Stream", path: list[Floats]) -> Self:
        width = WIDTH if options.layer_width == "auto" else options.layer_width or np.inf
        gain = -1.0 if options.gain == "auto" else options.gain
        rates = options.level_rate, options.reaching_rate
        rule = kernels.sliding.Rule(gain, width, _clipped_variance(width), *rates, intercept, True)
        if options.max_norm != "gcv":
            stream = stream._replace(limits=options.new_slide(len(stream.limits)).limits)
        return cls(stream, rule, path)

    def fed(self, X: Floats, Y: Floats, weights: Floats) -> tuple[Self, Floats]:
        """Give the tracker that has learned these rows, and its prediction before each."""
        stream = type(self.stream)(*map(np.array, self.stream))
        out = np.empty(Y.shape)
        scratch = np.empty((3, X.shape[1] + 9))
        kernels.sliding.learn(
            stream, self.rule, X, Y, weights, out, np.empty((0, 0, 0)), scratch, kernels.sliding.T
        )
        return type(self)(stream, self.rule, self.path), out


def _clipped_variance(width: float) -> float:
    """Give κ, the mean of min(N(0, 1)², width²)."""
    width = min(width, 40)
    density = math.exp(-(width**2) / 2) / math.sqrt(2 * math.pi)
    return 1 - 2 * width * density + (width**2 - 1) * math.erfc(width / math.sqrt(2))


def new_stream(units: Floats, slide: Slide, settled: bool = True) -> "Stream":
    sliding = kernels.sliding
    n_outputs, n_terms = units.shape
    n_observations = slide.n_observations
    moments = np.zeros((n_terms, n_terms)) if slide.moments is None else slide.moments
    trust, tallies = np.zeros((n_outputs, sliding.N_LEARNERS)), np.zeros((n_outputs, 6))
    trust[:, sliding.STEADY] = 1
    tallies[:, sliding.LEVEL], tallies[:, sliding.EVIDENCE] = slide.levels**2, 1
    tallies[:, sliding.AGE] = n_observations * settled
    tallies[:, sliding.SEEN] = n_observations
    stream = sliding.Stream(
        units.copy(),
        np.repeat(units[:, :, None], sliding.N_LEARNERS, 2),
        trust,
        tallies,
        slide.limits,
        moments * n_observations,
        np.zeros_like(moments),
        np.zeros(n_terms),
        np.array([n_observations, 0.0, 0, 0]),
    )
    if n_observations:
        sliding.refresh(stream)
    return stream
