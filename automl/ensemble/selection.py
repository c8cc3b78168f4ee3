"""Building ensembles from the members' predictions, and judging each on rows it did not fit."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import Fold
from automl.ensemble import voting
from automl.ensemble.combiners import Combiner
from automl.ensemble.meta_learner import fit_meta_learner
from automl.errors import InputError, unknown_name
from automl.metrics import Measure, Truth
from automl.stopping import Deadline, StopSignal

Method: TypeAlias = Callable[[Floats, Truth, Measure, StopSignal], Combiner]

SINGLE = "none"
METHODS: dict[str, Method] = {
    "weighted": voting.fit_greedy_weights,
    "stacking": fit_meta_learner,
    # The split plan makes the difference: blending's rows are a holdout, not out of fold.
    "blending": fit_meta_learner,
    "soft_voting": voting.fit_soft_voting,
    "hard_voting": voting.fit_hard_voting,
    SINGLE: voting.fit_best_single,
}
# A few dozen weights are settled long before this many predictions per member.
_MOST_CELLS = 100_000
_SECONDS_PER_CELL = 1e-6


@dataclass(frozen=True, eq=False)
class Recipe:
    """Which members make a model, and how."""

    members: tuple[str, ...]
    combiner: Combiner

    @property
    def shares(self) -> dict[str, float]:
        weights = self.combiner.weights
        return dict(zip(self.members, (weights / weights.sum()).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Ensemble:
    kind: str
    recipe: Recipe
    predictions: Floats  # of each row by a combiner that was fitted without it
    score: float
    seconds: float


def kinds_to_build(ensemble: str, measure: Measure) -> list[str]:
    """The kinds that the `ensemble` option stands for, in order of preference."""
    if ensemble == "auto":
        by_label = ["hard_voting"] if measure.needs == "label" else []
        return ["weighted", "stacking", "soft_voting", *by_label, SINGLE]
    if not isinstance(ensemble, str) or ensemble not in METHODS:
        raise unknown_name("ensemble", ensemble, ["auto", *METHODS])
    if ensemble == "hard_voting" and measure.needs != "label":
        raise InputError(
            f"Hard voting gives labels, which {measure.name} cannot score. "
            'Use a metric such as "accuracy" or "f1", or ensemble="soft_voting".'
        )
    return [] if ensemble == SINGLE else [ensemble]


def expected_seconds(n_members: int, n_cells: int) -> float:
    """About how long all kinds take, for members that each predict this many numbers."""
    return 0.1 + (n_members + 10) * (0.004 + min(n_cells, _MOST_CELLS) * _SECONDS_PER_CELL)


def build_ensemble(
    kind: str,
    names: Sequence[str],
    predictions: Floats,
    truth: Truth,
    measure: Measure,
    folds: Sequence[Fold],
    deadline: Deadline,
) -> Ensemble:
    """Fit one kind on (members, rows, outputs) predictions, and cross-validate it over `folds`."""
    started = time.perf_counter()

    def fit(rows: Rows, fits_left: int) -> tuple[Rows, Combiner]:
        if (n_wanted := _MOST_CELLS // predictions.shape[2]) < len(rows):
            rows = np.sort(np.random.default_rng(0).choice(rows, n_wanted, replace=False))
        share = deadline.share(1 / fits_left)
        combiner = METHODS[kind](predictions.take(rows, axis=1), truth.take(rows), measure, share)
        members = np.flatnonzero(combiner.weights).astype(np.uint32)
        return members, replace(combiner, weights=combiner.weights[members])

    members, combiner = fit(np.concatenate(folds[0]), len(folds) + 1)
    recipe = Recipe(tuple(names[member] for member in members), combiner)
    crossed = np.empty_like(predictions[0])
    for number, (training, validation) in enumerate(folds):
        members, combiner = fit(training, len(folds) - number)
        crossed[validation] = combiner.combine(predictions[each][validation] for each in members)
    score = measure.score(truth, crossed)
    return Ensemble(kind, recipe, crossed, score, time.perf_counter() - started)
