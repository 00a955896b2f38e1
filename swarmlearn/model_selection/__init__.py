"""Tune the hyperparameters of any scikit-learn estimator."""

from swarmlearn.model_selection.search_cv import SwarmSearchCV

__all__ = ["SwarmSearchCV"]
