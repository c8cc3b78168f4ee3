"""Bagging: copies of any learner, each fitted to a sample of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from automl.arrays import Floats, rows_where
from automl.learners.boosting import GBDTSettings, HistBoosterSettings, fit_gbdt, fit_hist_booster
from automl.learners.bootstrap import BootstrapSettings, fit_members
from automl.learners.core import Fitted, Predictor, Training
from automl.learners.linear import LinearSettings, fit_linear
from automl.learners.mlp import MLPSettings, fit_mlp
from automl.learners.svm import SVMSettings, fit_svm
from automl.learners.tree import TreeSettings, fit_tree
from automl.settings import Count, one_of, parameters

# The learners that the search can bag, at their defaults.
_BASES: dict[str, tuple[type, Callable[[Training, Any], Fitted]]] = {
    "tree": (TreeSettings, fit_tree),
    "gbdt": (GBDTSettings, fit_gbdt),
    "hist_booster": (HistBoosterSettings, fit_hist_booster),
    "linear": (LinearSettings, fit_linear),
    "svm": (SVMSettings, fit_svm),
    "mlp": (MLPSettings, fit_mlp),
}


@parameters
class BaggingSettings(BootstrapSettings):
    estimator: Annotated[str, one_of(*_BASES)] = "tree"
    n_estimators: Count = 10

    @property
    def reads_bins(self) -> bool:
        return getattr(_BASES[self.estimator][0], "reads_bins", True)


@dataclass(frozen=True, eq=False)
class Ballot:
    """A classifier that gives all to its likeliest class."""

    voter: Predictor

    def predict(self, inputs: Any) -> Floats:
        probabilities = self.voter.predict(inputs)
        ballots: Floats = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
        return ballots


@dataclass(frozen=True, eq=False)
class Bag:
    members: tuple[Predictor, ...]

    def predict(self, inputs: Any) -> Floats:
        first, *others = self.members
        return sum((member.predict(inputs) for member in others), first.predict(inputs)) / len(
            self.members
        )


def fit_bagging(training: Training, settings: BaggingSettings) -> Fitted:
    settings_type, fit = _BASES[settings.estimator]
    return bag(training, settings, lambda sample: fit(sample, settings_type()))


def bag(
    training: Training, settings: BootstrapSettings, fit: Callable[[Training], Fitted]
) -> Fitted:
    def fit_member(weights: Floats, rng: np.random.Generator) -> Fitted:
        rows, weights = rows_where(weights > 0), weights.copy()
        weights[training.validation_rows] = training.weights[training.validation_rows]
        seed = int(rng.integers(2**31))
        member = fit(
            replace(
                training, weights=weights, rows=rows, seed=seed, n_threads=1, wants_out_of_bag=False
            )
        )
        by_majority = training.n_classes and settings.voting == "hard"
        return member._replace(predictor=Ballot(member.predictor)) if by_majority else member

    return fit_members(training, settings, fit_member, lambda members: Bag(tuple(members)))
