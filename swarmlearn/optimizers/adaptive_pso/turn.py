"""What a swarm knows of the run."""

from typing import NamedTuple

import numpy as np


class Turn(NamedTuple):
    """``progress`` is the share of the swarm's own budget that is used, and may pass 1."""

    rng: np.random.Generator
    progress: float
    evals_left: int
    best_loss: float
    is_noisy: bool
    has_max_evals: bool
