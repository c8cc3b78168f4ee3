"""A single model on the leaderboard: the fold models that were scored, averaged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats, all_rows
from automl.ensemble.combiners import Average
from automl.features.binning import Bins
from automl.learners.core import Predictor


@dataclass(frozen=True, eq=False)
class Member:
    predictors: tuple[Predictor, ...]  # one per fold, or one that was scored out of bag
    uses_fold_features: bool

    def predict(self, view: Callable[[int | None], Bins]) -> Floats:
        """`view` is `Features.view` of the rows."""

        def by_fold(fold: int) -> Floats:
            bins = view(fold if self.uses_fold_features else None)
            return self.predictors[fold].predict(bins, all_rows(bins.n_rows))

        n_folds = len(self.predictors)
        return Average(np.ones(n_folds)).combine(map(by_fold, range(n_folds)))
