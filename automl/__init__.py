"""The best model for a table within a time budget. Start with `automl.fit(X, y)`."""

from typing import TYPE_CHECKING

from automl._core import lazy
from automl._core.errors import DataWarning, InputError
from automl._core.version import VERSION

if TYPE_CHECKING:
    from automl import ensemble, features, learners
    from automl.api.fit import fit
    from automl.api.forecast import forecast
    from automl.api.forecaster import Forecaster
    from automl.api.loading import load
    from automl.api.model import Model
    from automl.api.old_pickles import convert_pickle
    from automl.api.registration import register
    from automl.comparison.results import Comparison
    from automl.comparison.study import compare
    from automl.diagnostics.explanation import Explanation
    from automl.diagnostics.profile import profile
    from automl.estimators.search import AutoMLClassifier, AutoMLRegressor
    from automl.io.typed_table import read_table
    from automl.metrics.scorers import Metric, pinball, tweedie

__version__ = VERSION
__all__ = [
    "AutoMLClassifier",
    "AutoMLRegressor",
    "Comparison",
    "DataWarning",
    "Explanation",
    "Forecaster",
    "InputError",
    "Metric",
    "Model",
    "compare",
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
_HOMES = {
    "AutoMLClassifier": "estimators.search",
    "AutoMLRegressor": "estimators.search",
    "Comparison": "comparison.results",
    "Explanation": "diagnostics.explanation",
    "Forecaster": "api.forecaster",
    "Metric": "metrics.scorers",
    "Model": "api.model",
    "compare": "comparison.study",
    "convert_pickle": "api.old_pickles",
    "ensemble": "ensemble",
    "features": "features",
    "fit": "api.fit",
    "forecast": "api.forecast",
    "learners": "learners",
    "load": "api.loading",
    "pinball": "metrics.scorers",
    "profile": "diagnostics.profile",
    "read_table": "io.typed_table",
    "register": "api.registration",
    "tweedie": "metrics.scorers",
}
if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__, __dir__ = lazy.attributes(
        __name__, {name: f"{__name__}.{module}" for name, module in _HOMES.items()}
    )
