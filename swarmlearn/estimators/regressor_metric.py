"""How a regressor trains for a metric."""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.estimators.adjustment import adjustment, target_moves
from swarmlearn.estimators.metric import Judge, Metric
from swarmlearn.estimators.parameters import Plan
from swarmlearn.estimators.regressor import BaseSwarmRegressor
from swarmlearn.estimators.rows import Rows
from swarmlearn.estimators.scaling import Scaling


class MetricRegressor(BaseSwarmRegressor):
    def _judge(self, metric: Metric, rows: Rows, weights: Floats | None) -> Judge:
        return Judge(metric, rows.y[:, 0] if self.y_ndim_ == 1 else rows.y, weights, None)

    def _adjustment(self, judge: Judge, plan: Plan, rows: Rows) -> Scaling:
        scores, scaling = np.empty_like(rows.y), self.y_scaling_
        for held_out, twin in self._out_of_fold(plan, rows):
            scores[held_out] = scaling.apply(twin.y_scaling_.undo(twin._scores(rows.X[held_out])))
        outputs = self.model_.head(self.shape_).outputs
        stages = target_moves(outputs(scores) - self._targets(rows))
        return adjustment(
            lambda each: judge(scaling.undo(outputs(each))),
            scores,
            stages,
            len(scores),
            self.split_seed_,
        )
