"""A learner together with the steps before and after it."""

from typing import Any

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl.features.imbalance import corrected
from automl.features.preparation import Preparation
from automl.features.shared import Features
from automl.features.target_transform import TargetTransform
from automl.features.trend import Trend
from automl.learners.core import Predictor


@stored("Pipeline")
class Pipeline:
    preparation: Preparation
    predictor: Predictor
    class_growth: Floats | None = None  # if the classes were evened out for training
    target_transform: TargetTransform | None = None
    trend: Trend | None = None  # of the transformed target; the learner predicts the rest

    def predict(self, features: Features) -> Floats:
        trend = self.trend.predict(features.columns.matrix) if self.trend else None
        return self.predict_prepared(self.preparation.transform(features), trend)

    def predict_prepared(self, inputs: Any, trend: Floats | None = None) -> Floats:
        predictions = self.predictor.predict(inputs)
        if self.trend and trend is not None:
            predictions = self.trend.restore(predictions, trend)
        if self.class_growth is not None:
            return corrected(predictions, self.class_growth)
        return self.target_transform.undo(predictions) if self.target_transform else predictions
