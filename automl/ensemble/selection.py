"""Building ensembles from the members' predictions, and validating each on rows it did not fit."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from automl._core.arrays import Floats, Rows
from automl._core.deadline import Deadline, StopSignal
from automl._core.errors import InputError
from automl._core.stored import stored
from automl.ensemble import voting
from automl.ensemble.calibration import fit_calibration
from automl.ensemble.combiners import Average, Combiner, Linear, within
from automl.ensemble.decision import Decision, fit_decision
from automl.ensemble.meta_learner import fit_meta_learner
from automl.ensemble.pruning import prune_ensemble
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.validation.structure import PLAIN, Fold
from automl.validation.targets import UNBOUNDED, Bounds, Targets

Method: TypeAlias = Callable[[Floats, Targets, Scorer, StopSignal], Combiner]

SINGLE, MULTILAYER = "none", "multilayer"
_LEARN_WEIGHTS = ("weighted", "stacking", MULTILAYER)
_LOSSES_OF_A_STACK = ("log_loss", "squared_error", "deviance")
_MOST_STACKED, _FEW_ROWS = 20, 2500
_BEST_IF_DOWNSCALED = 4
# A few dozen weights are settled long before this many predictions per member, or in all.
_MOST_CELLS, _MOST_CELLS_IN_ALL, _FEWEST_ROWS = 120_000, 4_000_000, 2000


def _fit_stack(predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal) -> Linear:
    """On those that greedy weights have use for, and the best others."""
    surrogate = SurrogateLoss(targets, scorer)
    row_statistics = surrogate.row_statistics(predictions)
    by_loss = np.argsort(surrogate.loss(row_statistics), kind="stable")
    is_used = surrogate.greedy_counts(row_statistics, _MOST_STACKED) > 0
    chosen = by_loss[np.sort(np.argsort(~is_used[by_loss], kind="stable")[:_MOST_STACKED])]
    stack = fit_meta_learner(predictions[chosen], targets, scorer, stop)
    weights = np.zeros(len(predictions))
    weights[chosen] = stack.weights
    if targets.structure.times is not None:
        # The members are fitted again on all rows. A bias or a gain would undo a lag that is gone.
        return replace(stack, weights=weights / weights.sum(), bias=np.zeros_like(stack.bias))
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


@stored("Recipe")
class Combination:
    """Which members make a model, and how."""

    members: tuple[str, ...]
    combiner: Combiner
    calibration: Linear | None
    decision: Decision
    bounds: Bounds = UNBOUNDED

    @staticmethod
    def of_one(member: str, decision: Decision, bounds: Bounds) -> Combination:
        return Combination((member,), Average(np.ones(1)), None, decision, bounds)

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
    targets: Targets
    scorer: Scorer
    costs: Floats  # of predicting, in any unit
    limit: float = np.inf  # on the costs of an ensemble


@dataclass(frozen=True, eq=False)
class Ensemble:
    kind: str
    combination: Combination
    rows: Rows  # those that validate it
    predictions: Floats  # of each by a combination that was fitted without it ...
    as_scored: Floats  # ... and under a label metric, that combination's decisions
    score: float
    seconds: float


def kinds_to_build(ensemble: str, scorer: Scorer, targets: Targets) -> list[str]:
    """The kinds that the `ensemble` option stands for, in order of preference."""
    if ensemble == "auto":
        prefers_stack = _suits_a_stack(scorer, targets)
        first = ["stacking", "weighted"] if prefers_stack else ["weighted", "stacking"]
        by_labels = ["hard_voting"] if scorer.needs == "label" else []
        return [*first, "soft_voting", *by_labels, SINGLE]
    if ensemble == "hard_voting" and scorer.needs != "label":
        raise InputError(
            f"Hard voting gives labels, which {scorer.name} cannot score. "
            'Use a metric such as "accuracy" or "f1", or ensemble="soft_voting".'
        )
    return ["weighted", MULTILAYER] if ensemble == MULTILAYER else [ensemble]


def _suits_a_stack(scorer: Scorer, targets: Targets) -> bool:
    """With many classes, a product of probabilities sharpens what their mean would blur. With few
    rows, its penalty allows for the noise that greedy weights would follow.
    """
    is_small = len(targets.values) < _FEW_ROWS and targets.structure.times is None
    has_its_loss = voting.has_surrogate(scorer) and scorer.loss in _LOSSES_OF_A_STACK
    return targets.task.is_multiclass or (is_small and has_its_loss)


def expected_seconds(n_members: int, n_cells: int, scorer: Scorer) -> float:
    """About how long all kinds take, for members that each predict this many numbers."""
    seconds = 1.2e-5 * min(n_cells, _MOST_CELLS)
    seconds += 2e-7 * min(n_cells * n_members, _MOST_CELLS_IN_ALL)
    return (0.5 + seconds) * (1 if scorer.is_built_in else 3)


def build_ensemble(
    kind: str, pool: Pool, combiner_rows: Rows, folds: Sequence[Fold], deadline: Deadline
) -> Ensemble:
    """Fit one kind on `combiner_rows`, and cross-validate all that this fits over `folds`."""
    started, scorer = time.perf_counter(), pool.scorer
    combination = _fit_combination(kind, pool, combiner_rows, deadline.share(2 / (len(folds) + 2)))
    predictions, as_scored = [], []
    for number, (training, validation) in enumerate(folds):
        own = combination
        if not np.array_equal(training, combiner_rows):
            own = _fit_combination(kind, pool, training, deadline.share(1 / (len(folds) - number)))
        predictions.append(own.combine(pool.predictions[name][validation] for name in own.members))
        as_scored.append(own.decision.as_scored(scorer, predictions[-1]))
    rows, order = np.unique(np.concatenate([fold.validation for fold in folds]), return_index=True)
    crossed = np.concatenate(predictions)[order]
    decided = np.concatenate(as_scored)[order] if scorer.needs == "label" else crossed
    score = scorer.score(pool.targets.take(rows), decided)
    return Ensemble(kind, combination, rows, crossed, decided, score, time.perf_counter() - started)


def choose_ensemble(ensembles: list[Ensemble], targets: Targets, scorer: Scorer) -> Ensemble:
    """The first, unless a later one that learns weights is better by more than chance.

    A single model or a vote is a special case of those. Where it seems better, its members were
    lucky on these rows, and cross-validating the choice on the same rows does not show that.
    """
    best, *others = ensembles
    surrogate = SurrogateLoss(targets.take(best.rows), scorer)
    for other in (each for each in others if each.kind in _LEARN_WEIGHTS):
        is_better = scorer.as_error(other.score) < scorer.as_error(best.score)
        if is_better and (
            not voting.has_surrogate(scorer)
            or surrogate.significantly_prefers(other.predictions, best.predictions, 1.5)
        ):
            best = other
    return best


def _fit_combination(kind: str, pool: Pool, rows: Rows, stop: Deadline) -> Combination:
    scorer = pool.scorer
    names, sample = _affordable(pool, rows, is_downscaled=stop.is_set())
    targets, costs = pool.targets.take(sample), pool.costs[: len(names)]
    predictions = np.stack([pool.predictions[name][sample] for name in names])

    combiner = KINDS[kind](predictions, targets, scorer, stop)
    is_too_slow = costs @ (combiner.weights > 0) > pool.limit
    if is_too_slow or (voting.has_surrogate(scorer) and not kind.endswith("voting")):
        combiner = prune_ensemble(
            combiner, predictions, SurrogateLoss(targets, scorer), costs, pool.limit
        )
    members = np.flatnonzero(combiner.weights)
    combiner = replace(combiner, weights=combiner.weights[members])

    calibration = None
    # A mean of calibrated models is too timid, and a stack of values aims at the mean.
    is_timid = kind in ("weighted", MULTILAYER) and len(members) > 1
    is_off = isinstance(combiner, Linear) and scorer.needs == "value" and not scorer.wants_the_mean
    chosen = tuple(names[at] for at in members)
    if (is_timid or is_off) and targets.structure.times is None:
        some = rows if scorer.power else sample  # a few large amounts can be much of the total
        combined = combiner.combine(pool.predictions[name][some] for name in chosen)
        calibration = fit_calibration(
            within(targets.bounds, combined), pool.targets.take(some), scorer, stop
        )
    combination = Combination(
        chosen, combiner, calibration, Decision(targets.positive), targets.bounds
    )
    if scorer.needs != "label" or kind == "hard_voting":
        return combination
    combined = combination.combine(pool.predictions[name][rows] for name in chosen)
    return replace(combination, decision=fit_decision(combined, pool.targets.take(rows), scorer))


def _affordable(pool: Pool, rows: Rows, *, is_downscaled: bool) -> tuple[list[str], Rows]:
    """The members and the rows to fit a combination on."""
    names = list(pool.predictions)[: _BEST_IF_DOWNSCALED if is_downscaled else None]
    n_cells = min(_MOST_CELLS, _MOST_CELLS_IN_ALL // len(names))
    n_rows = max(n_cells // pool.predictions[names[0]].shape[1], _FEWEST_ROWS)
    size = n_rows // 4 if is_downscaled else n_rows
    return names, PLAIN.sample(rows, pool.targets.strata, size, np.random.default_rng(0))
