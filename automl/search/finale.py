"""After the last trial: the ensembles, the choice among them, and what is worth keeping."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl.arrays import Floats
from automl.ensemble.decision import threshold_curve
from automl.ensemble.estimate import estimate_score
from automl.ensemble.selection import (
    MULTILAYER,
    SINGLE,
    Ensemble,
    Pool,
    Recipe,
    build_ensemble,
    choose_ensemble,
)
from automl.errors import warn
from automl.memory import size_of
from automl.search.evaluation import Outcome
from automl.search.history import Entry, History
from automl.search.latency import Latency, thinned
from automl.search.layers import Upper
from automl.search.problem import Problem
from automl.search.results import Assessment, Results
from automl.stopping import Deadline

_BYTES_FOR_ALTERNATIVES = 40 * 2**20
_DRAWS_FOR_THE_SELECTED, _DRAWS_FOR_OTHERS = 200, 30
_MOST_TIMED = 40

Trials = dict[str, tuple[Entry, Outcome]]


class Finale(NamedTuple):
    results: Results
    unseen: dict[str, Floats]  # for each model that was kept, its predictions of unseen rows


def finish(
    problem: Problem,
    history: History,
    upper: Upper | None,
    kinds: list[str],
    deadline: Deadline,
    latency: Latency | None = None,
) -> Finale:
    has_clock = deadline.seconds_left < np.inf
    trials = _by_name(history)
    pool = (
        _affordable(problem, trials, latency)
        if latency
        else _pool(problem, trials, is_timed=has_clock)
    )
    # Picking the best single model is cross-validated too, which shows how much of it is luck.
    wanted = [kind for kind in dict.fromkeys([*kinds, SINGLE]) if kind != MULTILAYER]
    if len(pool.predictions) == 1 and SINGLE in kinds:
        wanted = [SINGLE]
    built, failures = _build_all(problem, pool, wanted, deadline.share(0.5 if upper else 0.75))
    if upper:
        trials |= _by_name(upper.history)
        layered, more = _build_all(
            upper.problem, _pool(problem, trials, is_timed=False), [MULTILAYER], deadline.share(0.5)
        )
        built, failures = built + layered, failures + more
    by_kind = {each.kind: each for each in built}
    contenders = [by_kind[kind] for kind in dict.fromkeys([*kinds, MULTILAYER]) if kind in by_kind]
    if MULTILAYER in kinds:
        contenders = contenders[-1:]
    winner = choose_ensemble(contenders, problem.truth, problem.measure) if contenders else None
    ensembles = {kind: each for kind, each in by_kind.items() if kind != SINGLE}
    best_single = min(
        pool.predictions, key=lambda name: problem.measure.as_error(trials[name][0].score)
    )

    results = Results(
        entries=(
            *(_entry(problem, each, trials, upper, history) for each in ensembles.values()),
            *history.entries,
            *(upper.history.entries if upper else ()),
            *failures,
        ),
        members={name: outcome.member for name, (_, outcome) in trials.items()},
        recipes={kind: each.recipe for kind, each in ensembles.items()}
        | {name: Recipe.of_one(name, outcome.decision) for name, (_, outcome) in trials.items()},
        assessments={},
        selected=winner.kind if winner and winner.kind != SINGLE else best_single,
        second_layer=upper.layer if upper else None,
    )
    if latency:
        results = _within_latency(results, pool, latency)
    leaders = {entry.algorithm: entry.model for entry, _ in reversed(history.kept())}
    results = _worth_keeping(results, [best_single, *ensembles, *leaders.values()])
    luck = trials[best_single][0].score - by_kind[SINGLE].score if SINGLE in by_kind else 0.0
    return _assessed(problem, results, trials, ensembles, luck, deadline)


def _by_name(history: History) -> Trials:
    return {entry.model: (entry, outcome) for entry, outcome in history.kept()}


def _pool(problem: Problem, trials: Trials, *, is_timed: bool) -> Pool:
    """Without a clock all members count as equally slow, or no run would repeat."""
    costs = np.array([entry.predict_ms if is_timed else 1.0 for entry, _ in trials.values()])
    predictions = {name: outcome.predictions for name, (_, outcome) in trials.items()}
    return Pool(predictions, problem.truth, problem.measure, costs + 0.1 * np.median(costs))


def _affordable(problem: Problem, trials: Trials, latency: Latency) -> Pool:
    """Those that meet the limit with the model of one fold, at what that takes."""
    quickest = sorted(trials, key=lambda name: trials[name][0].predict_ms)[: _MOST_TIMED // 4]
    names = [name for at, name in enumerate(trials) if at < _MOST_TIMED or name in quickest]
    costs = {name: latency.per_fold(trials[name][1].member) for name in names}
    if not (names := [name for name in names if costs[name] <= latency.for_members]):
        names = [min(costs, key=costs.__getitem__)]
        warn(
            f"No model is sure to meet max_latency_ms={latency.limit:g}. This is the quickest, at "
            f"about {latency.in_all(costs[names[0]]):.2g} ms, of which reading the row takes "
            f"{latency.to_prepare:.2g}."
        )
    predictions = {name: trials[name][1].predictions for name in names}
    return Pool(
        predictions,
        problem.truth,
        problem.measure,
        np.array([costs[name] for name in names]),
        latency.for_members,
    )


def _within_latency(results: Results, pool: Pool, latency: Latency) -> Results:
    """The time that is to spare buys more fold models, first for the members with most weight."""
    shares, cost_of = (
        results.recipes[results.selected].shares,
        dict(zip(pool.predictions, pool.costs, strict=True)),
    )
    n_folds, spare = (
        dict.fromkeys(shares, 1),
        latency.for_members - sum(cost_of[name] for name in shares),
    )
    while open_to := [
        name
        for name in shares
        if cost_of[name] <= spare and n_folds[name] < len(results.members[name].pipelines)
    ]:
        name = max(open_to, key=lambda name: (shares[name] / n_folds[name]) ** 2 / cost_of[name])
        n_folds[name], spare = n_folds[name] + 1, spare - cost_of[name]
    return replace(
        results,
        members=results.members
        | {name: thinned(results.members[name], count) for name, count in n_folds.items()},
    )


def _build_all(
    problem: Problem, pool: Pool, kinds: list[str], deadline: Deadline
) -> tuple[list[Ensemble], list[Entry]]:
    plan, built, failures = problem.plan, [], []
    for position, kind in enumerate(kinds):
        if position and kind != SINGLE and deadline.is_set():
            continue
        # The first kinds are the slow ones, and what they leave passes on to the rest.
        share = deadline.share(min(2.5 / (len(kinds) - position + 1), 0.9))
        try:
            built.append(build_ensemble(kind, pool, plan.teaching, plan.combiner_folds, share))
        except Exception as cause:
            failures.append(Entry(kind, kind, failure=f"{type(cause).__name__}: {cause}"))
            warn(f"The {kind} ensemble failed.", str(cause))
    return built, failures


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
    trials: Trials,
    ensembles: dict[str, Ensemble],
    luck: float,
    deadline: Deadline,
) -> Finale:
    """`luck` is what the best single score owes to having been picked. It is taken off each."""
    rows, measure, assessments, unseen = (
        problem.plan.judged,
        problem.measure,
        dict[str, Assessment](),
        {},
    )
    truth = problem.truth.take(rows)
    luck = luck if measure.as_error(luck) < 0 else 0.0
    for name in sorted(results.recipes, key=lambda name: name != results.selected):
        recipe = results.recipes[name]
        if ensemble := ensembles.get(name):
            # Outside the rows that judge it, the recipe can be applied as it is.
            unseen[name] = recipe.combine(
                trials[member][1].predictions for member in recipe.members
            )
            unseen[name][rows], as_scored, score = (
                ensemble.predictions,
                ensemble.as_scored,
                ensemble.score,
            )
        else:
            unseen[name], score = trials[name][1].predictions, trials[name][0].score - luck
            as_scored = recipe.decision.as_scored(measure, unseen[name][rows])
        if assessments and deadline.is_set():
            estimate = assessments[results.selected].expected_score
        else:
            n_draws = _DRAWS_FOR_OTHERS if assessments else _DRAWS_FOR_THE_SELECTED
            estimate = estimate_score(as_scored, truth, measure, n_draws, deadline.share(0.5))
        curve = None
        if measure.needs == "label" and len(truth.classes) == 2:
            curve = np.array(threshold_curve(unseen[name][rows], truth, measure))
        assessments[name] = Assessment(estimate.moved_to(score, measure), curve)
    return Finale(replace(results, assessments=assessments), unseen)


def _entry(
    problem: Problem, ensemble: Ensemble, trials: Trials, upper: Upper | None, history: History
) -> Entry:
    feeding = upper.layer.inputs if upper and ensemble.kind == MULTILAYER else ()
    members = [trials[name][0] for name in {*ensemble.recipe.members, *feeding}]
    predictions = np.full((len(problem.truth.values), problem.n_outputs), np.nan)
    predictions[ensemble.rows] = ensemble.predictions
    is_whole = np.array_equal(ensemble.rows, problem.plan.scored)
    return Entry(
        model=ensemble.kind,
        algorithm=ensemble.kind,
        score=ensemble.score,
        score_std=problem.spread(predictions, ensemble.recipe.decision) if is_whole else np.nan,
        validated_by=problem.plan.validated_by,
        fit_seconds=ensemble.seconds + sum(member.fit_seconds for member in members),
        predict_ms=sum(member.predict_ms for member in members),
        finished_at=max(entry.finished_at for entry in history.entries),
        params={name: round(weight, 4) for name, weight in ensemble.recipe.shares.items()},
    )
