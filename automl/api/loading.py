"""Opening what `save` wrote."""

from typing import Any

from automl.api.forecaster import Forecaster
from automl.api.model import Model
from automl.forecasting.fitted import FittedForecaster
from automl.io.files import FilePath
from automl.model import file
from automl.model.fitted import FittedModel


def load(path: FilePath) -> Any:
    """The `Model` or `Forecaster` that was saved there. No code from the file is run."""
    fitted = file.read(path, {FittedModel: file.check, FittedForecaster: FittedForecaster.check})
    return Model(fitted) if isinstance(fitted, FittedModel) else Forecaster(fitted)
