"""Random forests and extra trees."""

from typing import Any, ClassVar

import numpy as np

from automl._core.arrays import Floats
from automl._core.settings import FeatureCount, Switch, parameters
from automl.learners.algorithms.tree import CartSettings, TreeMaker, cart_bytes, cart_nanoseconds
from automl.learners.bootstrap import BootstrapSettings, fit_members
from automl.learners.core import FitResult, TrainingData
from automl.learners.predictors import TreeSum, as_votes
from automl.learners.spec import Cost, LearnerSpec
from automl.learners.trees.nodes import Trees


@parameters
class ForestSettings(BootstrapSettings, CartSettings):
    random_thresholds: ClassVar[bool] = False
    max_features: FeatureCount = "sqrt"


@parameters
class ExtraTreesSettings(ForestSettings):
    random_thresholds: ClassVar[bool] = True
    bootstrap: Switch = False


def fit_forest(training: TrainingData, settings: ForestSettings) -> FitResult:
    maker = TreeMaker(training, settings, random_thresholds=settings.random_thresholds)
    base = np.zeros(training.task.n_outputs)
    by_majority = training.task.is_classification and settings.voting == "hard"

    def fit_member(weights: Floats, rng: np.random.Generator) -> FitResult:
        grown = maker.grow(weights, rng)
        tree = as_votes(grown.tree) if by_majority else grown.tree
        return FitResult(TreeSum(tree, base), grown.importances(training.inputs.n_features))

    def join(members: list[TreeSum]) -> TreeSum:
        return TreeSum(Trees.join([member.trees for member in members]), base, len(members))

    return fit_members(training, settings, fit_member, join)


_COST = Cost(cart_nanoseconds, cart_bytes, useful_share=0.15)
_FOREST: dict[str, Any] = {"cost": _COST, "is_forest": True, "n_useful_copies": 2}
SPECS = [
    LearnerSpec("random_forest", ForestSettings, fit_forest, rank=2, **_FOREST),
    LearnerSpec("extra_trees", ExtraTreesSettings, fit_forest, rank=3, **_FOREST),
]
