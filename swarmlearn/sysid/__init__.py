"""System identification: from logged inputs and outputs to a validated model."""

from swarmlearn.sysid.arx import ARX
from swarmlearn.sysid.cautions import IdentificationWarning
from swarmlearn.sysid.diagnostics import Comparison, ResidualTests, StepResponse
from swarmlearn.sysid.lags import Lagged, make_lags
from swarmlearn.sysid.reading import split_at_gaps

__all__ = [
    "ARX",
    "Comparison",
    "IdentificationWarning",
    "Lagged",
    "ResidualTests",
    "StepResponse",
    "make_lags",
    "split_at_gaps",
]
