"""Learning a skewed target through its logarithm."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl._core.stored import stored

Transform: TypeAlias = Literal["log", "log1p"]

_ROOM_ABOVE = 1.0  # how far a prediction may exceed the training rows, in logarithms


@stored("TargetTransform", eq=True)
class TargetTransform:
    offset: float
    highest: float

    @staticmethod
    def fit(values: Floats, kind: Transform) -> TargetTransform:
        if values.min() < 0:
            raise InputError("target_transform needs a target that is never negative.")
        offset = 1.0
        if kind == "log" and values.any():  # an offset only for zeros, and in the target's unit
            offset = 0.0 if values.all() else float(np.quantile(values[values > 0], 0.25))
        return TargetTransform(offset, float(np.log(values.max() + offset)) + _ROOM_ABOVE)

    def apply(self, values: Floats) -> Floats:
        logs: Floats = np.log((values + self.offset).clip(min=1e-300))
        return logs

    def undo(self, predictions: Floats) -> Floats:
        values: Floats = (np.exp(predictions.clip(max=self.highest)) - self.offset).clip(min=0)
        return values
