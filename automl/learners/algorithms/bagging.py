"""Bagging: copies of any learner, each fitted to a sample of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any

import numpy as np

from automl._core.arrays import Floats, rows_where
from automl._core.settings import Count, one_of, parameters
from automl._core.stored import stored
from automl.learners.algorithms import boosting, linear, mlp, svm, tree
from automl.learners.bootstrap import BootstrapSettings, fit_members
from automl.learners.checks import check_predictor
from automl.learners.core import FitResult, Predictor, TrainingData
from automl.learners.spec import Cost, LearnerSpec, Workload

# The learners that the search can bag, at their defaults.
_BASES = {spec.name: spec for each in (tree, boosting, linear, svm, mlp) for spec in each.SPECS}


@parameters
class BaggingSettings(BootstrapSettings):
    estimator: Annotated[str, one_of(*_BASES)] = "tree"
    n_estimators: Count = 10


@stored("Ballot")
class HardVoter:
    """A classifier that gives all to its likeliest class."""

    voter: Predictor

    def check_arrays(self, inputs: Any) -> None:
        check_predictor(self.voter, inputs)

    def predict(self, inputs: Any) -> Floats:
        probabilities = self.voter.predict(inputs)
        ballots: Floats = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
        return ballots.astype(np.float64)


@stored("Bag")
class Bag:
    members: tuple[Predictor, ...]

    def check_arrays(self, inputs: Any) -> None:
        for member in self.members:
            check_predictor(member, inputs)

    def predict(self, inputs: Any) -> Floats:
        total: Floats = reduce(np.add, (member.predict(inputs) for member in self.members))
        return total / len(self.members)


def fit_bagging(training: TrainingData, settings: BaggingSettings) -> FitResult:
    base = _BASES[settings.estimator]
    return bag(training, settings, lambda sample: base.fit(sample, base.make_settings()))


def bag(
    training: TrainingData, settings: BootstrapSettings, fit: Callable[[TrainingData], FitResult]
) -> FitResult:
    def fit_member(weights: Floats, rng: np.random.Generator) -> FitResult:
        rows, weights = rows_where(weights > 0), weights.copy()
        weights[training.validation_rows] = training.weights[training.validation_rows]
        sample = replace(training, weights=weights, rows=rows, seed=int(rng.integers(2**31)))
        member = fit(replace(sample, n_threads=1, wants_out_of_bag=False))
        by_majority = training.task.is_classification and settings.voting == "hard"
        return member._replace(predictor=HardVoter(member.predictor)) if by_majority else member

    return fit_members(training, settings, fit_member, lambda members: Bag(tuple(members)))


def _reads_bins(settings: BaggingSettings) -> bool:
    return bool(_BASES[settings.estimator].reads_bins)


def _nanoseconds(work: Workload) -> float:
    is_tree = work.settings.estimator == "tree"
    return tree.cart_nanoseconds(work) if is_tree else linear.linear_nanoseconds(work)


def _n_bytes(work: Workload) -> float:
    return tree.cart_bytes(work) if work.settings.estimator == "tree" else 0.0


_COST = Cost(_nanoseconds, _n_bytes)
SPECS = [LearnerSpec("bagging", BaggingSettings, fit_bagging, _reads_bins, _COST, rank=9)]
