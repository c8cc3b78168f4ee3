"""What all trials of a run share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl._core.arrays import Floats, Integers, Rows
from automl._core.errors import InputError
from automl.ensemble.decision import Decision, fit_decision
from automl.features.dense import MOST_INDICATORS
from automl.features.matrix import FEW_LEVELS
from automl.features.shared import Features
from automl.metrics.scorers import Scorer
from automl.tasks import Task
from automl.validation.splits import SplitPlan
from automl.validation.targets import Targets

_IMBALANCE = 4  # the largest class over the smallest
_SKEWNESS = 0.8
_WIDE = 400  # features, with categories as indicators
_ROWS_PER_RARE_ROW = 10
_MANY_FEATURES, _FEW_ROWS_PER_FEATURE = 30, 8


@dataclass(frozen=True, eq=False)
class Problem:
    features: Features
    targets: Targets
    plan: SplitPlan
    scorer: Scorer
    seed: int

    @property
    def task(self) -> Task:
        return self.targets.task

    @cached_property
    def best_guess(self) -> Floats:
        return self.targets.take(self.plan.folds[-1].training).best_guess()

    @cached_property
    def code_levels(self) -> Integers:
        return self.features.columns.count_codes()

    @cached_property
    def facts(self) -> dict[str, object]:
        """What the conditions in a search space can ask about."""
        columns, counts = self.features.columns, self.targets.take(self.plan.scored).class_counts
        n_levels, is_regression = columns.n_levels, self.targets.task.is_regression
        n_features = int(n_levels.clip(1, MOST_INDICATORS).sum())
        values = self.targets.values[self.targets.weights > 0]
        is_skewed = is_regression and _is_skewed(values)
        is_series = is_regression and self.targets.structure.times is not None
        # A series that grows by a rate, or whose seasons grow with it, is a sum in logarithms.
        may_grow = is_series and values.min() > 0
        return {
            "task": self.task.family,
            "metric_loss": self.scorer.loss,
            "metric_quantile": self.scorer.quantile,
            "metric_power": self.scorer.power,
            "has_many_classes": self.targets.task.is_multiclass,
            "is_imbalanced": bool(counts.max() >= _IMBALANCE * counts[counts > 0].min()),
            "is_skewed": is_skewed,
            "may_suit_logarithms": bool(is_skewed or may_grow),
            "may_have_a_trend": is_series,
            "has_negative_target": bool(self.targets.values.min() < 0),
            "has_categories": bool(n_levels.any()),
            "has_many_levels": bool((n_levels > FEW_LEVELS).any()),
            "has_category_pairs": bool(np.count_nonzero(n_levels) > 1),
            "has_codes": bool((self.code_levels > FEW_LEVELS).any()),
            "has_number_pairs": len(n_levels) - columns.first_number > 1,
            "is_wide": n_features > _WIDE,
            "has_few_rows_per_feature": n_features
            >= max(_MANY_FEATURES, self.n_effective_rows / _FEW_ROWS_PER_FEATURE),
        }

    @cached_property
    def n_effective_rows(self) -> int:
        """How many rows the scores rest on, where one of a rare class stands for many others."""
        n_rare = self.targets.take(self.plan.scored).n_outside_commonest or len(self.plan.scored)
        return min(len(self.plan.scored), _ROWS_PER_RARE_ROW * n_rare)

    def decide(self, predictions: Floats, rows: Rows) -> Decision:
        return fit_decision(predictions[rows], self.targets.take(rows), self.scorer)

    def score(self, predictions: Floats, rows: Rows, decision: Decision) -> float:
        """The score on some rows of predictions for the whole table."""
        return decision.score(self.scorer, self.targets.take(rows), predictions[rows])

    @property
    def is_k_fold(self) -> bool:
        """Whether each row helps to predict those that help to predict it, as in K-fold."""
        return self.plan.validated_by == "cv" and self.targets.structure.times is None

    def spread(self, predictions: Floats, decision: Decision) -> float:
        """The standard deviation of the score over the folds on which it is defined."""
        scores = []
        for fold in self.plan.folds if len(self.plan.folds) > 1 else ():
            try:
                scores.append(self.score(predictions, fold.validation, decision))
            except Exception:  # a user's metric may refuse a fold that lacks a class
                continue
        finite = [score for score in scores if np.isfinite(score)]
        return float(np.std(finite, ddof=1)) if len(finite) > 1 else np.nan


def check_scorer(scorer: Scorer, targets: Targets) -> float:
    """Score a harmless guess, so that a metric that cannot work fails before the search."""
    guess = np.tile(targets.best_guess(), (len(targets.values), 1))
    # Part right and part wrong, since some metrics are not defined for a constant prediction.
    guess[::2] = targets.near_perfect()[::2]
    try:
        score = scorer.score(targets, guess)
    except InputError:
        raise
    except Exception as cause:
        raise InputError(f"The metric {scorer.name} raised {cause!r}") from cause
    if not np.isfinite(score):
        raise InputError(
            f"The metric {scorer.name} is {score} on the validation rows; "
            f"it needs {scorer.requires}."
        )
    return score


def _is_skewed(values: Floats) -> bool:
    standard = (values - values.mean()) / (values.std() or 1.0)
    return bool(values.min() >= 0 and np.mean(standard * standard * standard) > _SKEWNESS)
