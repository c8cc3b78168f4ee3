"""After the last trial: the ensembles, the choice among them, and what is worth keeping."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from automl.arrays import Floats, all_rows
from automl.data.splits import Fold, deal_folds, strata_of
from automl.ensemble.combiners import Average
from automl.ensemble.member import Member
from automl.ensemble.selection import SINGLE, Ensemble, Recipe, build_ensemble
from automl.errors import DataWarning
from automl.features.shared import Features
from automl.search.history import Entry, History
from automl.search.problem import Problem
from automl.stopping import Deadline

_COMBINER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Results:
    """What a run leaves in the model file."""

    entries: tuple[Entry, ...]
    members: dict[str, Member]
    recipes: dict[str, Recipe]  # of every model that can predict, single ones included
    selected: str

    def predict(self, features: Features, names: Iterable[str]) -> dict[str, Floats]:
        """The predictions of these models. A member that several share runs once."""
        by_member = cache(lambda member: self.members[member].predict(features))
        return {
            name: self.recipes[name].combiner.combine(map(by_member, self.recipes[name].members))
            for name in names
        }


def finish(
    problem: Problem, history: History, kinds: list[str], deadline: Deadline
) -> tuple[Results, dict[str, Floats]]:
    """The results, and for each model that was kept its predictions of unseen training rows."""
    singles = {entry.model: entry for entry, _ in history.kept()}
    outcomes = {entry.model: outcome for entry, outcome in history.kept()}
    if len(singles) == 1 and SINGLE in kinds:
        kinds = []
    unseen = {name: outcome.predictions for name, outcome in outcomes.items()}
    built, failures = _build_all(problem, unseen, kinds, deadline)
    ensembles = [ensemble for ensemble in built if ensemble.kind != SINGLE]

    # Picking the best single model is cross-validated too, or its luck would beat the ensembles.
    as_error = problem.measure.as_error
    winner = min(built, key=lambda ensemble: as_error(ensemble.score), default=None)
    selected = winner.kind if winner in ensembles and winner else next(iter(singles))

    best_of_algorithm = {entry.algorithm: name for name, entry in reversed(singles.items())}
    wanted = set(best_of_algorithm.values()).union(*(each.recipe.members for each in ensembles))
    members = {name: outcome.member for name, outcome in outcomes.items() if name in wanted}
    recipes = {name: Recipe((name,), Average(np.ones(1))) for name in members}
    unseen = {name: unseen[name] for name in members}
    entries = []
    for ensemble in ensembles:
        recipe = recipes[ensemble.kind] = ensemble.recipe
        # Outside the rows that the combiner learned from, it can be applied as it is.
        unseen[ensemble.kind] = recipe.combiner.combine(unseen[name] for name in recipe.members)
        unseen[ensemble.kind][problem.plan.judged] = ensemble.predictions
        entries.append(_entry(problem, ensemble, [singles[name] for name in recipe.members]))
    return Results((*entries, *history.entries, *failures), members, recipes, selected), unseen


def _build_all(
    problem: Problem, unseen: dict[str, Floats], kinds: list[str], deadline: Deadline
) -> tuple[list[Ensemble], list[Entry]]:
    rows = problem.plan.judged
    truth = problem.truth.take(rows)
    predictions = np.stack([each[rows] for each in unseen.values()])
    folds = _combiner_folds(problem)
    built, failures = [], []
    for position, kind in enumerate(kinds):
        if position and deadline.is_set():
            break
        # The first kinds are the slow ones, and what they leave passes on to the rest.
        share = deadline.share(min(2 / (len(kinds) - position + 1), 0.9))
        try:
            built.append(
                build_ensemble(
                    kind, list(unseen), predictions, truth, problem.measure, folds, share
                )
            )
        except Exception as cause:
            failures.append(Entry(kind, kind, failure=f"{type(cause).__name__}: {cause}"))
            warnings.warn(f"The {kind} ensemble failed: {cause}", DataWarning, stacklevel=4)
    return built, failures


def _combiner_folds(problem: Problem) -> tuple[Fold, ...]:
    """Folds of the judged rows, by position. What the user's own folds keep together stays so."""
    plan, positions = problem.plan, all_rows(len(problem.plan.judged))
    fold_of = np.zeros(len(positions))
    if not plan.is_random:
        for number, fold in enumerate(plan.folds):
            fold_of[np.searchsorted(plan.judged, fold.validation)] = number % _COMBINER_FOLDS
    if len(numbers := np.unique(fold_of)) > 1:
        return tuple(
            Fold(positions[fold_of != each], positions[fold_of == each]) for each in numbers
        )
    strata, rng = strata_of(problem.truth.take(plan.judged)), np.random.default_rng(problem.seed)
    return deal_folds(positions, strata, min(_COMBINER_FOLDS, len(positions)), rng)


def _entry(problem: Problem, ensemble: Ensemble, members: list[Entry]) -> Entry:
    weights = ensemble.recipe.shares
    return Entry(
        model=ensemble.kind,
        algorithm=ensemble.kind,
        score=ensemble.score,
        validated_by="holdout" if len(problem.plan.holdout) else "cv",
        fit_seconds=ensemble.seconds + sum(member.fit_seconds for member in members),
        predict_ms=sum(member.predict_ms for member in members),
        params={name: round(weight, 4) for name, weight in weights.items()},
    )
