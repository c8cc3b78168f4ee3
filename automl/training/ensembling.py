"""After the last trial: the ensembles, the choice among them, and what is worth keeping."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats
from automl._core.deadline import Deadline
from automl._core.errors import warn
from automl._core.memory import size_of
from automl.ensemble.selection import (
    MULTILAYER,
    SINGLE,
    Combination,
    Ensemble,
    Pool,
    build_ensemble,
    choose_ensemble,
)
from automl.model.results import Entry, Results
from automl.search.history import History
from automl.search.problem import Problem
from automl.training.assessment import OutOfFold, assess, assess_for_the_other_class
from automl.training.candidates import Candidates, candidates_in, pool_of
from automl.training.latency import Latency
from automl.training.second_layer import SecondLayerSearch

_BYTES_FOR_ALTERNATIVES = 40 * 2**20


class FinalModels(NamedTuple):
    results: Results
    oof_predictions: dict[str, Floats]  # of each model that was kept


def build_final_models(
    problem: Problem,
    history: History,
    upper: SecondLayerSearch | None,
    kinds: list[str],
    deadline: Deadline,
    latency: Latency | None = None,
) -> FinalModels:
    candidates, trials = candidates_in(history), history.entries
    if latency:
        pool = latency.pool_of(problem, candidates)
    else:
        pool = pool_of(problem, candidates, is_timed=deadline.seconds_left < np.inf)
    builder = _Builder()
    builder.build(problem, pool, _to_build(kinds, pool), deadline.share(0.5 if upper else 0.75))
    if upper:
        candidates |= candidates_in(upper.history)
        trials += upper.history.entries
        both_layers = pool_of(problem, candidates, is_timed=False)
        builder.build(upper.problem, both_layers, [MULTILAYER], deadline.share(0.5))

    as_error = problem.scorer.as_error
    best_single = min(pool.predictions, key=lambda name: as_error(candidates[name].entry.score))
    ensembles = {kind: each for kind, each in builder.built.items() if kind != SINGLE}
    ended_at = max(entry.finished_at for entry in trials)
    entries = [_entry(problem, each, candidates, upper, ended_at) for each in ensembles.values()]
    combinations = {kind: each.combination for kind, each in ensembles.items()}
    for name, each in candidates.items():
        combinations[name] = Combination.of_one(name, each.outcome.decision, problem.targets.bounds)
    results = Results(
        entries=(*entries, *trials, *builder.failures),
        members={name: each.outcome.member for name, each in candidates.items()},
        combinations=combinations,
        assessments={},
        selected=builder.winner(problem, kinds) or best_single,
        second_layer=upper.layer if upper else None,
    )
    if latency:
        results = latency.thin(results, pool)
    leaders = {entry.algorithm: entry.model for entry, _ in reversed(history.kept())}
    results = _worth_keeping(results, [best_single, *ensembles, *leaders.values()])
    optimism = builder.optimism_of(candidates[best_single].entry, problem)
    return _assessed(problem, results, candidates, ensembles, optimism, deadline)


class _Builder:
    def __init__(self) -> None:
        self.built: dict[str, Ensemble] = {}
        self.failures: list[Entry] = []

    def build(self, problem: Problem, pool: Pool, kinds: list[str], deadline: Deadline) -> None:
        combiner_rows, folds = problem.plan.combiner_rows, problem.plan.combiner_folds
        for position, kind in enumerate(kinds):
            if position and kind != SINGLE and deadline.is_set():
                continue
            # The first kinds are the slow ones, and what they leave passes on to the rest.
            share = deadline.share(min(2.5 / (len(kinds) - position + 1), 0.9))
            try:
                self.built[kind] = build_ensemble(kind, pool, combiner_rows, folds, share)
            except Exception as cause:
                self.failures.append(Entry(kind, kind, failure=f"{type(cause).__name__}: {cause}"))
                warn(f"The {kind} ensemble failed.", str(cause))

    def winner(self, problem: Problem, kinds: list[str]) -> str | None:
        """None if a single model is to be taken."""
        contenders = [kind for kind in dict.fromkeys([*kinds, MULTILAYER]) if kind in self.built]
        if MULTILAYER in kinds:  # it was asked for by name, and the other is only its fallback
            contenders = contenders[-1:]
        if not contenders:
            return None
        ensembles = [self.built[kind] for kind in contenders]
        kind = choose_ensemble(ensembles, problem.targets, problem.scorer).kind
        return None if kind == SINGLE else kind

    def optimism_of(self, best: Entry, problem: Problem) -> float:
        """How much better its score is than that of picking the best, cross-validated."""
        optimism = best.score - self.built[SINGLE].score if SINGLE in self.built else 0.0
        return optimism if problem.scorer.as_error(optimism) < 0 else 0.0


def _to_build(kinds: list[str], pool: Pool) -> list[str]:
    if len(pool.predictions) == 1 and SINGLE in kinds:
        return [SINGLE]
    return [kind for kind in dict.fromkeys([*kinds, SINGLE]) if kind != MULTILAYER]


def _worth_keeping(results: Results, alternatives: list[str]) -> Results:
    """The selected model, and those others that do not make its file much larger."""
    kept = [results.selected]
    members, room = set(results.members_of(kept)), _BYTES_FOR_ALTERNATIVES
    for name in alternatives:
        added = set(results.members_of([name])) - members
        if (size := sum(size_of(results.members[each]) for each in added)) <= room:
            kept.append(name)
            members, room = members | added, room - size
    return results.keeping(kept)


def _assessed(
    problem: Problem,
    results: Results,
    candidates: Candidates,
    ensembles: dict[str, Ensemble],
    optimism: float,
    deadline: Deadline,
) -> FinalModels:
    oof = {
        name: OutOfFold.of_ensemble(ensembles[name], candidates, problem)
        if name in ensembles
        else OutOfFold.of_single(candidates[name], problem, optimism)
        for name in results.combinations
    }
    assessments = assess(problem, oof, results.selected, deadline)
    others = assess_for_the_other_class(problem, oof, results.selected, deadline.share(0.1))
    results = replace(results, assessments=assessments, for_the_other_class=others)
    return FinalModels(results, {name: each.predictions for name, each in oof.items()})


def _entry(
    problem: Problem,
    ensemble: Ensemble,
    candidates: Candidates,
    upper: SecondLayerSearch | None,
    clock: float,
) -> Entry:
    feeding = upper.layer.inputs if upper and ensemble.kind == MULTILAYER else ()
    members = [candidates[name].entry for name in {*ensemble.combination.members, *feeding}]
    predictions = np.full((len(problem.targets.values), problem.task.n_outputs), np.nan)
    predictions[ensemble.rows] = ensemble.predictions
    is_whole = np.array_equal(ensemble.rows, problem.plan.scored)
    return Entry(
        model=ensemble.kind,
        algorithm=ensemble.kind,
        score=ensemble.score,
        score_std=problem.spread(predictions, ensemble.combination.decision)
        if is_whole
        else np.nan,
        validated_by=problem.plan.validated_by,
        fit_seconds=ensemble.seconds + sum(member.fit_seconds for member in members),
        predict_ms=sum(member.predict_ms for member in members),
        finished_at=clock,
        params={name: round(weight, 4) for name, weight in ensemble.combination.shares.items()},
    )
