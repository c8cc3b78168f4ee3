"""The algorithms that the search can choose from.

A new one needs its module, a TOML file of the same name in search_spaces/, and a line here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from automl.learners.adaboost import AdaBoostSettings, fit_adaboost
from automl.learners.bagging import BaggingSettings, fit_bagging
from automl.learners.boosting import GBDTSettings, HistBoosterSettings, fit_gbdt, fit_hist_booster
from automl.learners.core import Fitted, Training
from automl.learners.forest import ExtraTreesSettings, ForestSettings, fit_forest
from automl.learners.gbdt_linear import GBDTLinearSettings, fit_gbdt_linear
from automl.learners.knn import KNeighborsSettings, fit_knn
from automl.learners.linear import LinearSettings, fit_linear
from automl.learners.mlp import MLPSettings, fit_mlp
from automl.learners.svm import SVMSettings, fit_svm
from automl.learners.tree import TreeSettings, fit_tree
from automl.settings import Allowed, allowed_values


@dataclass(frozen=True)
class Algorithm:
    make_settings: Callable[..., Any]
    fit: Callable[[Training, Any], Fitted]
    allowed: Mapping[str, Allowed]  # the hyperparameters
    space: Mapping[str, Any] | None = None  # in place of a packaged TOML file
    tasks: tuple[str, ...] = ("classification", "regression")
    only_when_named: bool = False

    @staticmethod
    def of(
        settings_type: type,
        fit: Callable[[Training, Any], Fitted],
        *,
        only_when_named: bool = False,
    ) -> Algorithm:
        return Algorithm(
            settings_type, fit, allowed_values(settings_type), only_when_named=only_when_named
        )


ALGORITHMS = {
    "hist_booster": Algorithm.of(HistBoosterSettings, fit_hist_booster),
    "mlp": Algorithm.of(MLPSettings, fit_mlp),
    "random_forest": Algorithm.of(ForestSettings, fit_forest),
    "extra_trees": Algorithm.of(ExtraTreesSettings, fit_forest),
    "gbdt": Algorithm.of(GBDTSettings, fit_gbdt),
    "linear": Algorithm.of(LinearSettings, fit_linear),
    "svm": Algorithm.of(SVMSettings, fit_svm),
    "gbdt_linear": Algorithm.of(GBDTLinearSettings, fit_gbdt_linear),
    "adaboost": Algorithm.of(AdaBoostSettings, fit_adaboost),
    "bagging": Algorithm.of(BaggingSettings, fit_bagging),
    "tree": Algorithm.of(TreeSettings, fit_tree),
    "knn": Algorithm.of(KNeighborsSettings, fit_knn, only_when_named=True),  # it stores the rows
}


def reads_bins(settings: object) -> bool:
    """Whether a learner takes `Bins`, as the tree methods do, or else a finite matrix."""
    return getattr(settings, "reads_bins", True)
