"""The best model for a table within a time budget. Start with `automl.fit(X, y)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from automl import learners
from automl.api import fit
from automl.data.files import read_table
from automl.errors import DataWarning, InputError
from automl.metrics import Metric
from automl.model import Model, load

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
    "fit",
    "learners",
    "load",
    "read_table",
]


def __getattr__(name: str) -> Any:
    # Only the estimators need scikit-learn, which takes over a second to import.
    if name in __all__:
        return getattr(import_module("automl.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
