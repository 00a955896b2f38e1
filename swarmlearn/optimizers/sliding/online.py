"""The online form as an optimizer: each iteration is one pass over the rows, in their order."""

from swarmlearn.optimizers.sliding.linear import LinearForm
from swarmlearn.optimizers.sliding.stream import Tracker, new_stream


class OnlineForm(LinearForm):
    """Takes d and the first error level from all the rows, and then learns from one at a time."""

    def step(self) -> float:
        slide, data, before = self.slide, self.problem.data, self.units()
        if slide.stream is None:
            for output, unit in enumerate(before):
                self.measure(unit, output)
            slide.stream = new_stream(before, slide, settled=False)
        intercept = self.problem.model.fit_intercept
        tracker = Tracker.of(self.options, intercept, slide.stream, slide.path)
        tracker = tracker._replace(rule=tracker.rule._replace(adapts=False))
        (slide.stream, _, slide.path), _ = tracker.fed(data.X, data.Y, data.weights)
        self.run.evaluate(slide.stream.weights.reshape(1, -1))
        return max(map(self.moved, slide.stream.weights - before, slide.levels))
