"""What to expect of each model that is kept, from its predictions of rows that it did not see."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl.arrays import Floats
from automl.ensemble.decision import threshold_curve
from automl.ensemble.estimate import estimate_score
from automl.ensemble.selection import Ensemble
from automl.search.candidates import Candidate, Candidates
from automl.search.problem import Problem
from automl.search.results import Assessment
from automl.stopping import Deadline

_DRAWS_FOR_THE_SELECTED, _DRAWS_FOR_OTHERS = 200, 30


class Unseen(NamedTuple):
    predictions: Floats  # for each row of the table
    as_scored: Floats  # for the rows that judge
    score: float

    @staticmethod
    def of_ensemble(ensemble: Ensemble, candidates: Candidates, problem: Problem) -> Unseen:
        recipe, rows = ensemble.recipe, ensemble.rows
        predictions = recipe.combine(
            candidates[each].outcome.predictions for each in recipe.members
        )
        apparent = problem.score(predictions, rows, recipe.decision)
        # Outside the rows that judge it, the recipe can be applied as it is.
        predictions[rows] = ensemble.predictions
        score = ensemble.score - _unseen_luck(apparent - ensemble.score, problem)
        return Unseen(predictions, ensemble.as_scored, score)

    @staticmethod
    def of_single(candidate: Candidate, problem: Problem, luck: float) -> Unseen:
        """`luck` is what the best single score owes to having been picked."""
        entry, outcome = candidate
        judged = outcome.predictions[problem.plan.judged]
        score = entry.score - luck - _unseen_luck(luck, problem)
        return Unseen(
            outcome.predictions, outcome.decision.as_scored(problem.measure, judged), score
        )


def _unseen_luck(seen: float, problem: Problem) -> float:
    """What cross-validating a choice among models misses of its luck, given what it has shown.

    Where rows judge each other, a chance likeness of two rows helps the score of both. A choice
    made without one of them still profits from it through the other. So, as learners are more or
    less symmetric in their rows, between none and as much again is missed. This is the middle.
    """
    is_luck = problem.measure.as_error(seen) < 0
    return seen / 2 if is_luck and problem.rows_judge_each_other else 0.0


def assess(
    problem: Problem, unseen: dict[str, Unseen], selected: str, deadline: Deadline
) -> dict[str, Assessment]:
    """Once the time is up, the other models get an interval as wide as the selected one's."""
    rows, measure = problem.plan.judged, problem.measure
    truth, assessments = problem.truth.take(rows), dict[str, Assessment]()
    # The bootstrap takes rows to err independently. A pair that judge each other can count twice.
    widening = 2**0.5 if problem.rows_judge_each_other else 1.0
    for name in sorted(unseen, key=lambda name: name != selected):
        predictions, as_scored, score = unseen[name]
        if name != selected and deadline.is_set():
            estimate = assessments[selected].expected_score
        else:
            n_draws = _DRAWS_FOR_THE_SELECTED if name == selected else _DRAWS_FOR_OTHERS
            estimate = estimate_score(
                as_scored, truth, measure, n_draws, deadline.share(0.5), widening
            )
        curve = None
        if measure.needs == "label" and len(truth.classes) == 2:
            curve = np.array(threshold_curve(predictions[rows], truth, measure))
        assessments[name] = Assessment(estimate.moved_to(score, measure), curve)
    return assessments


def assess_for_the_other_class(
    problem: Problem, unseen: dict[str, Unseen], selected: str, deadline: Deadline
) -> dict[str, Assessment] | None:
    """What `with_positive_class` needs, if the metric is about one of two classes."""
    measure, truth = problem.measure, problem.truth
    if len(truth.classes) != 2 or not measure.is_about_one_class:
        return None
    other = replace(problem, truth=replace(truth, positive=1 - truth.positive))
    ours, theirs = (each.truth.take(problem.plan.judged) for each in (problem, other))

    def rescored(each: Unseen) -> Unseen:
        luck = measure.score(ours, each.as_scored) - each.score
        return each._replace(score=measure.score_or_nan(theirs, each.as_scored) - luck)

    return assess(
        other, {name: rescored(each) for name, each in unseen.items()}, selected, deadline
    )
