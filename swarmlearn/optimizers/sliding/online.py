"""The online form as an optimizer: each iteration is one pass over the rows, in their order."""

import numpy as np

from swarmlearn.optimizers.sliding.linear import LinearForm
from swarmlearn.optimizers.sliding.stream import Tracker, new_stream


class OnlineForm(LinearForm):
    """Takes d and the first error level from all the rows, and then learns from one at a time."""

    def step(self) -> float:
        slide, data, before = self.slide, self.problem.data, self.units()
        if slide.stream is None:
            for output, unit in enumerate(before):
                self.measure(unit, output)
            slide.stream = new_stream(before, slide, fitted=False)
        unscaled = np.repeat([[0.0], [1.0]], data.X.shape[1] + len(before), axis=1)
        tracker = Tracker.of(self.options, slide.stream, unscaled, slide.path)
        tracker = tracker._replace(rule=tracker.rule._replace(new_rows=False))
        tracker, _ = tracker.fed(data.X, data.Y, data.weights)
        slide.stream, slide.path = tracker.stream, tracker.path
        self.run.evaluate(slide.stream.units.reshape(1, -1))
        return self.moved(before, slide.stream.units)
