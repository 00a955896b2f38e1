"""Compare optimizers on several problems, over several seeds, at equal evaluations."""

from swarmlearn.comparison.experiment import compare
from swarmlearn.comparison.result import Comparison, Trial

__all__ = ["Comparison", "Trial", "compare"]
