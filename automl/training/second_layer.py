"""The second layer as a search of its own, on a table with the first layer's predictions added."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.memory import MemoryBudget
from automl.ensemble.second_layer import SecondLayer
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.search_space import load_space, packaged
from automl.search.strategy import Strategy
from automl.validation.splits import plan_splits
from automl.validation.structure import Fold


class SecondLayerSearch(NamedTuple):
    layer: SecondLayer
    problem: Problem
    history: History


def set_up_second_layer(
    problem: Problem, history: History, memory: MemoryBudget
) -> tuple[SecondLayer, Problem]:
    """Its folds leak a little, as the first layer saw them all, so the holdout validates it."""
    shares, plan = history.shares_by_model(), problem.plan
    by_share = sorted(history.kept(), key=lambda each: -shares.get(each[0].model, 0))
    inputs = {
        entry.model: outcome.predictions for entry, outcome in by_share[: max(len(shares), 3)]
    }
    layer, features = SecondLayer.fit(problem.features.columns, inputs, memory.for_caches)
    if plan.refit is not None:
        # Under time order, the earliest rows have no predictions to learn from.
        rng = np.random.default_rng(problem.seed)
        later = plan_splits(plan.scored, problem.targets, len(plan.folds), rng)
        folds, refit = (Fold(later.scored, plan.holdout),), np.append(plan.scored, plan.holdout)
        plan = replace(later, holdout=plan.holdout, combiner_folds=folds, refit=refit)
    return layer, replace(problem, features=features, plan=replace(plan, all_training=None))


def second_layer_strategy(problem: Problem, configs: list[Config] | None) -> Strategy:
    given = [dict(each) for each in packaged("second_layer")["config"]]
    configs = configs or [Config.of(params.pop("algorithm"), params) for params in given]
    return Strategy.repeating(configs, load_space())
