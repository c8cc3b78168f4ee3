"""From the predictions of several models to one prediction."""

from typing import TYPE_CHECKING

from automl._core import lazy

if TYPE_CHECKING:
    from automl.estimators.ensembles import *  # noqa: F403

_NAMES = ["Blending", "Stacking", "Voting"]
__all__ = [name + kind for name in _NAMES for kind in ("Classifier", "Regressor")]
__getattr__, __dir__ = lazy.attributes(
    __name__, dict.fromkeys(__all__, "automl.estimators.ensembles")
)
