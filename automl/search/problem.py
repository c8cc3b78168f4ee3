"""What all trials of a run share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl.arrays import Floats, Integers, Rows
from automl.data.splits import SplitPlan
from automl.ensemble.decision import Decision, fit_decision
from automl.errors import InputError
from automl.features.columns import FEW_LEVELS
from automl.features.dense import MOST_INDICATORS
from automl.features.shared import Features
from automl.metrics import Measure, Truth

_IMBALANCE = 4  # the largest class over the smallest
_SKEWNESS = 0.8
_WIDE = 400  # features, with categories as indicators
_ROWS_PER_RARE_ROW = 10
_MANY_FEATURES, _FEW_ROWS_PER_FEATURE = 30, 8


@dataclass(frozen=True, eq=False)
class Problem:
    features: Features
    truth: Truth
    plan: SplitPlan
    measure: Measure
    seed: int

    @property
    def task(self) -> str:
        return {0: "regression", 2: "binary"}.get(len(self.truth.classes), "multiclass")

    @property
    def n_outputs(self) -> int:
        return max(len(self.truth.classes), 1)

    @cached_property
    def best_guess(self) -> Floats:
        return self.truth.take(self.plan.folds[-1].training).best_guess()

    @cached_property
    def code_levels(self) -> Integers:
        return self.features.columns.count_codes()

    @cached_property
    def facts(self) -> dict[str, object]:
        """What the conditions in a search space can ask about."""
        columns, counts = self.features.columns, self._class_counts
        n_levels, is_regression = columns.n_levels, not len(self.truth.classes)
        n_features = int(n_levels.clip(1, MOST_INDICATORS).sum())
        values = self.truth.values[self.truth.weights > 0]
        is_skewed = is_regression and _is_skewed(values)
        # A series that grows by a rate, or whose seasons grow with it, is a sum in logarithms.
        may_grow = is_regression and self.truth.structure.times is not None and values.min() > 0
        return {
            "task": "regression" if is_regression else "classification",
            "metric_loss": self.measure.loss,
            "metric_quantile": self.measure.quantile,
            "has_many_classes": len(self.truth.classes) > 2,
            "is_imbalanced": bool(counts.max() >= _IMBALANCE * counts.min()),
            "is_skewed": is_skewed,
            "may_suit_logarithms": bool(is_skewed or may_grow),
            "has_negative_target": bool(self.truth.values.min() < 0),
            "has_categories": bool(n_levels.any()),
            "has_many_levels": bool((n_levels > FEW_LEVELS).any()),
            "has_category_pairs": bool(np.count_nonzero(n_levels) > 1),
            "has_codes": bool((self.code_levels > FEW_LEVELS).any()),
            "has_number_pairs": len(n_levels) - columns.first_number > 1,
            "is_wide": n_features > _WIDE,
            "has_few_rows_per_feature": n_features
            >= max(_MANY_FEATURES, self.n_telling_rows / _FEW_ROWS_PER_FEATURE),
        }

    @cached_property
    def n_telling_rows(self) -> int:
        """How many rows the scores rest on, where one of a rare class stands for many others."""
        counts = self._class_counts
        n_outside_commonest = counts.sum() - counts.max() if len(counts) > 1 else counts.sum()
        return int(min(counts.sum(), _ROWS_PER_RARE_ROW * n_outside_commonest))

    @cached_property
    def _class_counts(self) -> Integers:
        counts = np.bincount(self.truth.strata[self.plan.scored].astype(np.intp))
        return counts[counts > 0]

    def decide(self, predictions: Floats, rows: Rows) -> Decision:
        return fit_decision(predictions[rows], self.truth.take(rows), self.measure)

    def score(self, predictions: Floats, rows: Rows, decision: Decision) -> float:
        """The score on some rows of predictions for the whole table."""
        return decision.score(self.measure, self.truth.take(rows), predictions[rows])

    @property
    def rows_judge_each_other(self) -> bool:
        """Whether each row helps to predict those that help to predict it, as in K-fold."""
        return self.plan.validated_by == "cv" and self.truth.structure.times is None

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


def check_measure(measure: Measure, truth: Truth) -> float:
    """Score a harmless guess, so that a metric that cannot work fails before the search."""
    guess = np.tile(truth.best_guess(), (len(truth.values), 1))
    # Part right and part wrong, since some metrics are not defined for a constant prediction.
    guess[::2] = truth.near_perfect()[::2]
    try:
        score = measure.score(truth, guess)
    except InputError:
        raise
    except Exception as cause:
        raise InputError(f"The metric {measure.name} raised {cause!r}") from cause
    if not np.isfinite(score):
        raise InputError(
            f"The metric {measure.name} is {score} on the rows that judge; "
            f"it needs {measure.requires}."
        )
    return score


def _is_skewed(values: Floats) -> bool:
    standard = (values - values.mean()) / (values.std() or 1.0)
    return bool(values.min() >= 0 and np.mean(standard * standard * standard) > _SKEWNESS)
