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
from automl.ensemble.combiners import Average, Combiner, Linear, within
from automl.ensemble.decision import Decision, fit_decision
from automl.ensemble.evidence import Judge, is_clearly_above_zero
from automl.ensemble.lightening import lightened
from automl.ensemble.meta_learner import fit_meta_learner
from automl.errors import InputError, unknown_name
from automl.metrics import UNBOUNDED, Bounds, Measure, Truth
from automl.stopping import Deadline, StopSignal
from automl.structure import PLAIN, Fold

Method: TypeAlias = Callable[[Floats, Truth, Measure, StopSignal], Combiner]

SINGLE, MULTILAYER = "none", "multilayer"
_MOST_STACKED = 20
_BEST_IN_A_HURRY = 4
# A few dozen weights are settled long before this many predictions per member, or in all.
_MOST_CELLS, _MOST_CELLS_IN_ALL, _FEWEST_ROWS = 120_000, 4_000_000, 2000


def _fit_stack(predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal) -> Linear:
    """On those that greedy weights have use for, and the best others."""
    judge = Judge(truth, measure)
    evidence = judge.evidence(predictions)
    by_loss = np.argsort(judge.loss(evidence), kind="stable")
    is_used = judge.greedy_counts(evidence, _MOST_STACKED) > 0
    chosen = by_loss[np.sort(np.argsort(~is_used[by_loss], kind="stable")[:_MOST_STACKED])]
    stack = fit_meta_learner(predictions[chosen], truth, measure, stop)
    weights = np.zeros(len(predictions))
    weights[chosen] = stack.weights
    if truth.structure.times is not None:
        # The members are fitted again on all rows. A bias or a gain would undo a lag that is gone.
        return Linear(weights / weights.sum(), np.zeros_like(stack.bias))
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
    bounds: Bounds = UNBOUNDED

    @staticmethod
    def of_one(member: str, decision: Decision, bounds: Bounds) -> Recipe:
        return Recipe((member,), Average(np.ones(1)), None, decision, bounds)

    @property
    def shares(self) -> dict[str, float]:
        weights = self.combiner.weights
        return dict(zip(self.members, (weights / weights.sum()).tolist(), strict=True))

    def combine(self, predictions: Iterable[Floats]) -> Floats:
        combined = self.combiner.combine(predictions)
        return within(
            self.bounds, self.calibration.combine([combined]) if self.calibration else combined
        )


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
    seconds = 1.2e-5 * min(n_cells, _MOST_CELLS)
    seconds += 2e-7 * min(n_cells * n_members, _MOST_CELLS_IN_ALL)
    return (0.5 + seconds) * (1 if measure.is_built_in else 3)


def build_ensemble(
    kind: str, pool: Pool, teaching: Rows, folds: Sequence[Fold], deadline: Deadline
) -> Ensemble:
    """Fit one kind on the `teaching` rows, and cross-validate all that this fits over `folds`."""
    started, measure = time.perf_counter(), pool.measure
    recipe = _fit_recipe(kind, pool, teaching, deadline.share(2 / (len(folds) + 2)))
    predictions, as_scored = [], []
    for number, (training, validation) in enumerate(folds):
        own = recipe
        if not np.array_equal(training, teaching):
            own = _fit_recipe(kind, pool, training, deadline.share(1 / (len(folds) - number)))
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

    for other in others:
        is_better = measure.as_error(other.score) < measure.as_error(best.score)
        if is_better and (not voting.has_stand_in(measure) or _clearly_beats(other, best, judge)):
            best = other
    return best


def _clearly_beats(challenger: Ensemble, holder: Ensemble, judge: Judge) -> bool:
    pair = challenger, holder
    if any(each.kind == "hard_voting" for each in pair):  # votes are poor probabilities
        own, theirs = (1 - judge.evidence(each.as_scored) for each in pair)
    else:
        own, theirs = (judge.losses(judge.evidence(each.predictions)) for each in pair)
    return is_clearly_above_zero(theirs - own, judge.truth.weights, 1.5)


def _fit_recipe(kind: str, pool: Pool, rows: Rows, stop: Deadline) -> Recipe:
    measure = pool.measure
    names, sample = _affordable(pool, rows, is_hurried=stop.is_set())
    truth, costs = pool.truth.take(sample), pool.costs[: len(names)]
    predictions = np.stack([pool.predictions[name][sample] for name in names])

    combiner = KINDS[kind](predictions, truth, measure, stop)
    is_too_slow = costs @ (combiner.weights > 0) > pool.limit
    if is_too_slow or (voting.has_stand_in(measure) and not kind.endswith("voting")):
        combiner = lightened(combiner, predictions, Judge(truth, measure), costs, pool.limit)
    members = np.flatnonzero(combiner.weights)
    combiner = replace(combiner, weights=combiner.weights[members])

    calibration = None
    # A mean of calibrated models is too timid, and a stack of values aims at the mean.
    is_timid = kind in ("weighted", MULTILAYER) and len(members) > 1
    is_off = isinstance(combiner, Linear) and not len(truth.classes) and not measure.wants_the_mean
    if (is_timid or is_off) and truth.structure.times is None:
        combined = within(truth.bounds, combiner.combine(predictions[members]))
        calibration = fit_calibration(combined, truth, measure, stop)
    chosen = tuple(names[at] for at in members)
    recipe = Recipe(chosen, combiner, calibration, Decision(truth.positive), truth.bounds)
    if measure.needs != "label" or kind == "hard_voting":
        return recipe
    combined = recipe.combine(pool.predictions[name][rows] for name in chosen)
    return replace(recipe, decision=fit_decision(combined, pool.truth.take(rows), measure))


def _affordable(pool: Pool, rows: Rows, *, is_hurried: bool) -> tuple[list[str], Rows]:
    """The members and the rows to fit a recipe on."""
    names = list(pool.predictions)[: _BEST_IN_A_HURRY if is_hurried else None]
    n_cells = min(_MOST_CELLS, _MOST_CELLS_IN_ALL // len(names))
    n_rows = max(n_cells // pool.predictions[names[0]].shape[1], _FEWEST_ROWS)
    size = n_rows // 4 if is_hurried else n_rows
    return names, PLAIN.sample(rows, pool.truth.strata, size, np.random.default_rng(0))
