"""All that the rest of the package knows of an algorithm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from automl._core.settings import ANYTHING, Allowed, allowed_values, count_features
from automl.learners.core import FitResult, TrainingData


@dataclass(frozen=True)
class Workload:
    """The sizes that a trial's cost follows from, known before anything is prepared."""

    settings: Any  # the learner's
    n_rows: float  # that one fit trains on
    n_other_rows: int  # that it predicts
    n_table_rows: int
    n_columns: int  # of the table
    n_features: int  # that the learner gets
    n_bins: int  # of all of those
    n_outputs: int
    n_scores: int
    n_fits: int
    is_dense: bool
    is_out_of_bag: bool
    n_rounds: float = 0.0  # that a booster is expected to keep

    def setting(self, name: str, otherwise: Any = None) -> Any:
        """One that this learner may lack, or leave at None."""
        return getattr(self.settings, name, None) or otherwise

    @property
    def n_prepared_rows(self) -> float:
        return self.n_rows + self.n_other_rows

    @property
    def n_split_features(self) -> int:
        return count_features(self.setting("max_features"), self.n_features)

    @property
    def most_leaves_by_depth(self) -> float:
        return float(2.0 ** min(self.setting("max_depth", 60), 60))


@dataclass(frozen=True)
class Cost:
    """Formulas for one core. A search rescales the time by what its trials take."""

    nanoseconds: Callable[[Workload], float] | None = None  # of one fit; None if it is not known
    n_bytes: Callable[[Workload], float] | None = None  # beyond its inputs, with all folds' models
    typical: float = 2.0  # of a trial, relative to the histogram booster's
    useful_share: float = 0.7  # of its work, from which stopping it leaves a useful model
    stride: Callable[[Workload], float] | None = None  # how far one round of a booster goes


@dataclass(frozen=True)
class LearnerSpec:
    name: str  # also that of its TOML file in search_spaces/
    make_settings: Callable[..., Any]  # a `parameters` class, whose annotations give the limits
    fit: Callable[[TrainingData, Any], FitResult]
    reads_bins: bool | Callable[[Any], bool] = True  # or else a finite matrix; may go by settings
    cost: Cost = field(default_factory=Cost)
    losses: tuple[str, ...] = ()  # that its `loss` setting offers for regression
    stops_early: bool = False  # as a booster does: its trials' rounds set its cost
    # The settings that buy accuracy with time, each with the power of the time that it grows by.
    effort: Mapping[str, float] = field(default_factory=dict)
    is_forest: bool = False  # so that fewer `n_estimators` save memory at little loss
    n_useful_copies: int = 5  # beyond these, fits that differ only in their seed add nothing
    only_when_named: bool = False
    # What it must be set to for obeying `TrainingData.directions`; None if it cannot.
    monotone_settings: Mapping[str, Any] | None = None
    rank: int = 100  # its place in the search space, which seeded runs depend on
    warm_up: Mapping[str, Any] | None = None  # settings of a tiny fit that compiles its kernels
    families: tuple[str, ...] = ("classification", "regression")
    # For an external estimator, which has neither annotations nor a TOML file.
    hyperparameters: tuple[str, ...] | None = None
    space: Mapping[str, Any] | None = None

    @property
    def allowed(self) -> Mapping[str, Allowed]:
        if self.hyperparameters is None:
            return allowed_values(self.make_settings)
        return dict.fromkeys(self.hyperparameters, ANYTHING)

    def takes_bins(self, settings: Any) -> bool:
        return self.reads_bins(settings) if callable(self.reads_bins) else self.reads_bins
