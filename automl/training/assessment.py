"""What to expect of each model that is kept, from its predictions of rows that it did not see."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats
from automl._core.deadline import Deadline
from automl.ensemble.decision import threshold_curve
from automl.ensemble.expected_score import estimate_score
from automl.ensemble.selection import Ensemble
from automl.model.results import Assessment
from automl.search.problem import Problem
from automl.training.candidates import Candidate, Candidates

_DRAWS_FOR_THE_SELECTED, _DRAWS_FOR_OTHERS = 200, 30


class OutOfFold(NamedTuple):
    predictions: Floats  # for each row of the table
    as_scored: Floats  # for the validation rows
    score: float

    @staticmethod
    def of_ensemble(ensemble: Ensemble, candidates: Candidates, problem: Problem) -> OutOfFold:
        combination, rows = ensemble.combination, ensemble.rows
        predictions = combination.combine(
            candidates[each].outcome.predictions for each in combination.members
        )
        apparent = problem.score(predictions, rows, combination.decision)
        # Outside its validation rows, the combination can be applied as it is.
        predictions[rows] = ensemble.predictions
        score = ensemble.score - _hidden_optimism(apparent - ensemble.score, problem)
        return OutOfFold(predictions, ensemble.as_scored, score)

    @staticmethod
    def of_single(candidate: Candidate, problem: Problem, optimism: float) -> OutOfFold:
        """`optimism` is what the best single score owes to having been picked."""
        entry, outcome = candidate
        evaluated = outcome.predictions[problem.plan.evaluated]
        score = entry.score - optimism - _hidden_optimism(optimism, problem)
        return OutOfFold(
            outcome.predictions, outcome.decision.as_scored(problem.scorer, evaluated), score
        )


def _hidden_optimism(seen: float, problem: Problem) -> float:
    """What cross-validating a choice among models misses of its optimism, given what it has shown.

    Under K-fold, a chance likeness of two rows helps the score of both. A choice
    made without one of them still profits from it through the other. So, as learners are more or
    less symmetric in their rows, between none and as much again is missed. This is the middle.
    """
    is_optimistic = problem.scorer.as_error(seen) < 0
    return seen / 2 if is_optimistic and problem.is_k_fold else 0.0


def assess(
    problem: Problem, oof: dict[str, OutOfFold], selected: str, deadline: Deadline
) -> dict[str, Assessment]:
    """Once the time is up, the other models get an interval as wide as the selected one's."""
    rows, scorer = problem.plan.evaluated, problem.scorer
    targets, assessments = problem.targets.take(rows), dict[str, Assessment]()
    # The bootstrap takes rows to err independently. Under K-fold, a pair can count twice.
    widening = 2**0.5 if problem.is_k_fold else 1.0
    for name in sorted(oof, key=lambda name: name != selected):
        predictions, as_scored, score = oof[name]
        if name != selected and deadline.is_set():
            estimate = assessments[selected].expected_score
        else:
            n_draws = _DRAWS_FOR_THE_SELECTED if name == selected else _DRAWS_FOR_OTHERS
            estimate = estimate_score(
                as_scored, targets, scorer, n_draws, deadline.share(0.5), widening
            )
        curve = None
        if scorer.needs == "label" and targets.task.is_binary:
            curve = np.array(threshold_curve(predictions[rows], targets, scorer))
        assessments[name] = Assessment(estimate.moved_to(score, scorer), curve)
    return assessments


def assess_for_the_other_class(
    problem: Problem, oof: dict[str, OutOfFold], selected: str, deadline: Deadline
) -> dict[str, Assessment] | None:
    """What `with_positive_class` needs, if the metric is about one of two classes."""
    scorer, targets = problem.scorer, problem.targets
    if not targets.task.is_binary or not scorer.is_about_one_class:
        return None
    other = replace(problem, targets=replace(targets, positive=1 - targets.positive))
    ours, theirs = (each.targets.take(problem.plan.evaluated) for each in (problem, other))

    def rescored(each: OutOfFold) -> OutOfFold:
        optimism = scorer.score(ours, each.as_scored) - each.score
        return each._replace(score=scorer.score_or_nan(theirs, each.as_scored) - optimism)

    return assess(other, {name: rescored(each) for name, each in oof.items()}, selected, deadline)
