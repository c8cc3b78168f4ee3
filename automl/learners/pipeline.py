"""A learner together with the steps before and after it."""

from dataclasses import dataclass
from typing import Any

from automl.arrays import Floats
from automl.features.imbalance import corrected
from automl.features.preparation import Preparation
from automl.features.shared import Features
from automl.features.target_transform import TargetTransform
from automl.learners.core import Predictor


@dataclass(frozen=True, eq=False)
class Pipeline:
    preparation: Preparation
    predictor: Predictor
    class_growth: Floats | None = None  # if the classes were evened out for training
    target_transform: TargetTransform | None = None

    def predict(self, features: Features) -> Floats:
        return self.predict_prepared(self.preparation.transform(features))

    def predict_prepared(self, inputs: Any) -> Floats:
        predictions = self.predictor.predict(inputs)
        if self.class_growth is not None:
            return corrected(predictions, self.class_growth)
        return self.target_transform.undo(predictions) if self.target_transform else predictions
