"""Not built yet."""

from swarmlearn.estimators.regressor import BaseSwarmRegressor


class PSOVSLAdalineRegressor(BaseSwarmRegressor):
    """Not built yet."""
