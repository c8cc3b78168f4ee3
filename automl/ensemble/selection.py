"""Building ensembles from the members' predictions, and judging each on rows it did not fit."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl.arrays import Floats, Rows
from automl.ensemble import voting
from automl.ensemble.calibration import fit_calibration
from automl.ensemble.combiners import Average, Combiner, Linear
from automl.ensemble.decision import Decision, fit_decision
from automl.ensemble.evidence import Judge, is_clearly_above_zero
from automl.ensemble.lightening import lightened
from automl.ensemble.meta_learner import fit_meta_learner
from automl.errors import InputError, unknown_name
from automl.metrics import Measure, Truth
from automl.stopping import Deadline, StopSignal
from automl.structure import Fold

Method: TypeAlias = Callable[[Floats, Truth, Measure, StopSignal], Combiner]

SINGLE, MULTILAYER = "none", "multilayer"
_MOST_STACKED = 20
# A few dozen weights are settled long before this many predictions per member, or in all.
_MOST_CELLS, _MOST_CELLS_IN_ALL, _FEWEST_ROWS = 120_000, 4_000_000, 2000


def _fit_stack(predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal) -> Linear:
    """On those that greedy weights have use for, and the best others."""
    judge = Judge(truth, measure)
    evidence = judge.evidence(predictions)
    by_loss, is_used = (
        np.argsort(judge.loss(evidence), kind="stable"),
        judge.greedy_counts(evidence, _MOST_STACKED) > 0,
    )
    chosen = by_loss[np.sort(np.argsort(~is_used[by_loss], kind="stable")[:_MOST_STACKED])]
    stack, weights = (
        fit_meta_learner(predictions[chosen], truth, measure, stop),
        np.zeros(len(predictions)),
    )
    weights[chosen] = stack.weights
    return replace(stack, weights=weights)


KINDS: dict[str, Method] = {
    "weighted": voting.fit_greedy_weights,
    "stacking": _fit_stack,
    # The split plan makes the difference: blending's rows are a holdout, not out of fold.
    "blending": _fit_stack,
    # The members do: they include a second layer.
    MULTILAYER: voting.fit_greedy_weights,
    "soft_voting": voting.fit_soft_voting,
    "hard_voting": voting.fit_hard_voting,
    SINGLE: voting.fit_best_single,
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """Which members make a model, and how."""

    members: tuple[str, ...]
    combiner: Combiner
    calibration: Linear | None
    decision: Decision

    @staticmethod
    def of_one(member: str, decision: Decision) -> Recipe:
        return Recipe((member,), Average(np.ones(1)), None, decision)

    @property
    def shares(self) -> dict[str, float]:
        weights = self.combiner.weights
        return dict(zip(self.members, (weights / weights.sum()).tolist(), strict=True))

    def combine(self, predictions: Iterable[Floats]) -> Floats:
        combined = self.combiner.combine(predictions)
        return self.calibration.combine([combined]) if self.calibration else combined


@dataclass(frozen=True, eq=False)
class Pool:
    """The members to choose from, best first."""

    predictions: dict[str, Floats]  # for the whole table, each row by models that did not see it
    truth: Truth
    measure: Measure
    costs: Floats  # of predicting, in any unit
    limit: float = np.inf  # on the costs of an ensemble


@dataclass(frozen=True, eq=False)
class Ensemble:
    kind: str
    recipe: Recipe
    rows: Rows  # those that judge it
    predictions: Floats  # of each by a recipe that was fitted without it ...
    as_scored: Floats  # ... and under a label metric, that recipe's decisions
    score: float
    seconds: float


def kinds_to_build(ensemble: str, measure: Measure, n_classes: int) -> list[str]:
    """The kinds that the `ensemble` option stands for, in order of preference."""
    if ensemble == "auto":
        # With many classes, a product of probabilities sharpens what their mean would blur.
        first = ["stacking", "weighted"] if n_classes > 2 else ["weighted", "stacking"]
        return [
            *first,
            "soft_voting",
            *(["hard_voting"] if measure.needs == "label" else []),
            SINGLE,
        ]
    if not isinstance(ensemble, str) or ensemble not in KINDS:
        raise unknown_name("ensemble", ensemble, ["auto", *KINDS])
    if ensemble == "hard_voting" and measure.needs != "label":
        raise InputError(
            f"Hard voting gives labels, which {measure.name} cannot score. "
            'Use a metric such as "accuracy" or "f1", or ensemble="soft_voting".'
        )
    return ["weighted", MULTILAYER] if ensemble == MULTILAYER else [ensemble]


def expected_seconds(n_members: int, n_cells: int, measure: Measure) -> float:
    """About how long all kinds take, for members that each predict this many numbers."""
    per_cell = (
        min(n_cells, _MOST_CELLS) * 1.2e-5 + min(n_cells * n_members, _MOST_CELLS_IN_ALL) * 2e-7
    )
    return (0.5 + per_cell) * (1 if measure.is_built_in else 3)


def build_ensemble(
    kind: str, pool: Pool, teaching: Rows, folds: Sequence[Fold], deadline: Deadline
) -> Ensemble:
    """Fit one kind on the `teaching` rows, and cross-validate all that this fits over `folds`."""
    started, measure = time.perf_counter(), pool.measure
    recipe = _fit_recipe(kind, pool, teaching, deadline.share(2 / (len(folds) + 2)))
    predictions, as_scored = [], []
    for number, (training, validation) in enumerate(folds):
        is_same = np.array_equal(training, teaching)
        own = (
            recipe
            if is_same
            else _fit_recipe(kind, pool, training, deadline.share(1 / (len(folds) - number)))
        )
        predictions.append(own.combine(pool.predictions[name][validation] for name in own.members))
        as_scored.append(own.decision.as_scored(measure, predictions[-1]))
    rows, order = np.unique(np.concatenate([fold.validation for fold in folds]), return_index=True)
    crossed = np.concatenate(predictions)[order]
    decided = np.concatenate(as_scored)[order] if measure.needs == "label" else crossed
    score = measure.score(pool.truth.take(rows), decided)
    return Ensemble(kind, recipe, rows, crossed, decided, score, time.perf_counter() - started)


def choose_ensemble(ensembles: list[Ensemble], truth: Truth, measure: Measure) -> Ensemble:
    """The first, unless a later one is better by more than chance: noise would pick a worse one."""
    best, *others = ensembles
    judge = Judge(truth.take(best.rows), measure)

    def losses(ensemble: Ensemble) -> Floats:
        if measure.needs == "label" and "hard_voting" in (ensemble.kind, best.kind, other.kind):
            return 1 - judge.evidence(ensemble.as_scored)
        return judge.losses(judge.evidence(ensemble.predictions))

    for other in others:
        if measure.as_error(other.score) < measure.as_error(best.score) and (
            not voting.has_stand_in(measure)
            or is_clearly_above_zero(losses(best) - losses(other), judge.truth.weights, 1.5)
        ):
            best = other
    return best


def _fit_recipe(kind: str, pool: Pool, rows: Rows, stop: Deadline) -> Recipe:
    names, measure, all_rows = list(pool.predictions), pool.measure, rows
    if stop.is_set():  # there is time only for the best few
        names = names[:4]
    n_outputs = pool.predictions[names[0]].shape[1]
    size = max(min(_MOST_CELLS, _MOST_CELLS_IN_ALL // len(names)) // n_outputs, _FEWEST_ROWS) // (
        1 + 3 * stop.is_set()
    )
    rows = type(pool.truth.structure)().sample(
        rows, pool.truth.strata, size, np.random.default_rng(0)
    )
    truth, predictions = (
        pool.truth.take(rows),
        np.stack([pool.predictions[name][rows] for name in names]),
    )

    combiner = KINDS[kind](predictions, truth, measure, stop)
    is_vote = kind.endswith("voting")
    if (voting.has_stand_in(measure) and not is_vote) or pool.costs[: len(names)] @ (
        combiner.weights > 0
    ) > pool.limit:
        combiner = lightened(
            combiner, predictions, Judge(truth, measure), pool.costs[: len(names)], pool.limit
        )
    members = np.flatnonzero(combiner.weights)
    combiner = replace(combiner, weights=combiner.weights[members])
    recipe = Recipe(tuple(names[at] for at in members), combiner, None, Decision(truth.positive))
    # A mean of calibrated models is too timid.
    if kind in ("weighted", MULTILAYER) and len(members) > 1 and truth.structure.times is None:
        recipe = replace(
            recipe,
            calibration=fit_calibration(
                combiner.combine(predictions[members]), truth, measure, stop
            ),
        )
    if measure.needs != "label" or kind == "hard_voting":
        return recipe
    combined = recipe.combine(pool.predictions[name][all_rows] for name in recipe.members)
    return replace(recipe, decision=fit_decision(combined, pool.truth.take(all_rows), measure))
