"""The trials that a final model can be made of, and the pools that ensembles draw from them."""

from typing import NamedTuple, TypeAlias

import numpy as np

from automl.ensemble.selection import Pool
from automl.model.results import Entry
from automl.search.evaluation import Outcome
from automl.search.history import History
from automl.search.problem import Problem


class Candidate(NamedTuple):
    entry: Entry
    outcome: Outcome


Candidates: TypeAlias = dict[str, Candidate]  # by name, best first


def candidates_in(history: History) -> Candidates:
    return {entry.model: Candidate(entry, outcome) for entry, outcome in history.kept()}


def pool_of(problem: Problem, candidates: Candidates, *, is_timed: bool) -> Pool:
    """Without a clock all members count as equally slow, or no run would repeat."""
    costs = np.array([each.entry.predict_ms if is_timed else 1.0 for each in candidates.values()])
    predictions = {name: each.outcome.predictions for name, each in candidates.items()}
    return Pool(predictions, problem.targets, problem.scorer, costs + 0.1 * np.median(costs))
