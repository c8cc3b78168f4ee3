"""The best model for a table within a time budget. Start with `automl.fit(X, y)`."""

from typing import TYPE_CHECKING

from automl import ensemble, features, lazy, learners
from automl.analysis.profile import profile
from automl.api import fit
from automl.data.typed_table import read_table
from automl.errors import DataWarning, InputError
from automl.metrics import Metric
from automl.model import Model, load
from automl.search.registration import register

if TYPE_CHECKING:
    from automl.estimators import AutoMLClassifier, AutoMLRegressor

__version__ = "0.1.0"
__all__ = [
    "AutoMLClassifier",
    "AutoMLRegressor",
    "DataWarning",
    "InputError",
    "Metric",
    "Model",
    "ensemble",
    "features",
    "fit",
    "learners",
    "load",
    "profile",
    "read_table",
    "register",
]
__getattr__ = lazy.from_module("automl.estimators", __all__)
