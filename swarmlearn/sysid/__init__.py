"""System identification: from logged inputs and outputs to a validated model."""

from swarmlearn.sysid.arx import ARX
from swarmlearn.sysid.data.lags import Lagged, make_lags
from swarmlearn.sysid.data.reading import split_at_gaps
from swarmlearn.sysid.model.process import ProcessModel
from swarmlearn.sysid.model.responses import FrequencyResponse, StepResponse
from swarmlearn.sysid.reports.cautions import IdentificationWarning
from swarmlearn.sysid.reports.diagnostics import Comparison, ResidualTests

__all__ = [
    "ARX",
    "Comparison",
    "FrequencyResponse",
    "IdentificationWarning",
    "Lagged",
    "ProcessModel",
    "ResidualTests",
    "StepResponse",
    "make_lags",
    "split_at_gaps",
]
