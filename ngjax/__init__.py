"""Online learning with Gaussian networks that build themselves."""

from ngjax import epnn, ngnet
from ngjax.counts import Counts
from ngjax.health import RowsLostError, check, count
from ngjax.info import Info, Status
from ngjax.learning import replay, update
from ngjax.prediction import (
    Distribution,
    input_log_density,
    predict,
    predict_distribution,
    predict_proba,
)
from ngjax.state import State, grow, num_units
from ngjax.storage import ModelFileError, load, load_metadata, save

__all__ = [
    "Counts",
    "Distribution",
    "Info",
    "ModelFileError",
    "RowsLostError",
    "State",
    "Status",
    "check",
    "count",
    "epnn",
    "grow",
    "input_log_density",
    "load",
    "load_metadata",
    "ngnet",
    "num_units",
    "predict",
    "predict_distribution",
    "predict_proba",
    "replay",
    "save",
    "update",
]
