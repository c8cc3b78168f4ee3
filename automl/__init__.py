"""The best model for a table within a time budget. Start with `automl.fit(X, y)`."""

from typing import TYPE_CHECKING

from automl import ensemble, features, learners
from automl._core import lazy
from automl._core.errors import DataWarning, InputError
from automl._core.version import VERSION
from automl.api.fit import fit
from automl.api.forecast import Forecaster, forecast
from automl.api.loading import load
from automl.api.model import Model
from automl.api.old_pickles import convert_pickle
from automl.api.registration import register
from automl.diagnostics.explanation import Explanation
from automl.diagnostics.profile import profile
from automl.io.typed_table import read_table
from automl.metrics.scorers import Metric, pinball, tweedie

if TYPE_CHECKING:
    from automl.estimators.search import AutoMLClassifier, AutoMLRegressor

__version__ = VERSION
__all__ = [
    "AutoMLClassifier",
    "AutoMLRegressor",
    "DataWarning",
    "Explanation",
    "Forecaster",
    "InputError",
    "Metric",
    "Model",
    "convert_pickle",
    "ensemble",
    "features",
    "fit",
    "forecast",
    "learners",
    "load",
    "pinball",
    "profile",
    "read_table",
    "register",
    "tweedie",
]
__getattr__ = lazy.from_module("automl.estimators.search", __all__)
