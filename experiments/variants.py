"""The ways to fit that an ablation compares. Most turn one default off."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np
import optuna

from automl.data.schema import Schema
from automl.features.matrix import FEW_LEVELS, split_dates
from automl.features.target_statistics import _as_features, _choose_sources


@dataclass(frozen=True)
class Variant:
    options: Callable[[], dict[str, Any]] = dict
    # What has no option is replaced, by its dotted name. That reaches the trials' threads too.
    stand_ins: dict[str, object] = field(default_factory=dict)
    can_differ: Callable[[Schema], bool] = lambda schema: True

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """A model must also predict within this, since its features may differ."""
        with ExitStack() as patches:
            for name, stand_in in self.stand_ins.items():
                patches.enter_context(patch(f"automl.{name}", stand_in))
            yield


def nothing(*_: object) -> None:
    return None


def has_many_levels(schema: Schema) -> bool:
    return any(len(column.levels) > FEW_LEVELS for column in schema.categories)


def sources_but_single_categories(columns: Any, which: Any, *others: Any) -> np.ndarray:
    return _choose_sources(columns, which, *others)[: 0 if which == "categories" else None]


def features_but_counts(sums: np.ndarray) -> np.ndarray:
    return _as_features(np.column_stack([sums[:, :-1], np.zeros(len(sums))]))


def training_on(loss: str) -> dict[str, Any]:
    return {"search_space": {name: {"loss": loss} for name in ("hist_booster", "gbdt", "mlp")}}


VARIANTS = {
    "default": Variant(),
    "random_search": Variant(lambda: {"sampler": optuna.samplers.RandomSampler(0)}),
    "no_portfolio": Variant(lambda: {"portfolio": False}),
    "portfolio_alone": Variant(stand_ins={"search.strategy._ROWS_FOR_NO_SEARCH": np.inf}),
    "no_early_end": Variant(stand_ins={"search.strategy._FEWEST_TRIALS": np.inf}),
    "no_retraining": Variant(stand_ins={"validation.splits._ENOUGH_OF_THE_ROWS": 0}),
    "no_crosses": Variant(stand_ins={"learners.encoding._choose_crosses": nothing}),
    "three_folds": Variant(stand_ins={"training.setup.affordable_folds": lambda *_: 3}),
    "no_pruning": Variant(stand_ins={"search.loop.Search._incumbent": nothing}),
    "five_folds": Variant(stand_ins={"training.setup.affordable_folds": lambda *_: 5}),
    "eight_folds": Variant(stand_ins={"training.setup.affordable_folds": lambda *_: 8}),
    "unscaled_portfolio": Variant(
        stand_ins={"search.loop.scaled_to_means": lambda config, *_: config}
    ),
    "no_second_layer": Variant(stand_ins={"training.setup._FEWEST_ROWS_FOR_A_LAYER": np.inf}),
    "unsuited_loss": Variant(
        lambda: training_on("squared_error"),
        {"search.space.search_space._suited_to_metric": lambda *_: {}},
    ),
    "absolute_loss": Variant(lambda: training_on("absolute_error")),
    "no_calibration": Variant(
        stand_ins={
            "search.evaluation.calibrate": nothing,
            "ensemble.selection.fit_calibration": nothing,
        }
    ),
    "eager_calibration": Variant(stand_ins={"ensemble.calibration._N_ERRORS": 1}),
    "no_target_statistics": Variant(
        stand_ins={"features.target_statistics._choose_sources": sources_but_single_categories},
        can_differ=has_many_levels,
    ),
    "no_counts": Variant(
        stand_ins={"features.target_statistics._as_features": features_but_counts},
        can_differ=has_many_levels,
    ),
    "no_date_parts": Variant(
        stand_ins={"features.matrix.split_dates": lambda seconds: split_dates(seconds)[:1]},
        can_differ=lambda schema: bool(schema.dates),
    ),
    "no_ngrams": Variant(
        stand_ins={"learners.encoding.fit_term_scores": nothing},
        can_differ=lambda schema: any(column.kind == "text" for column in schema.columns),
    ),
    **{
        kind: Variant(lambda kind=kind: {"ensemble": kind})
        for kind in ("none", "multilayer", "blending")
    },
}
