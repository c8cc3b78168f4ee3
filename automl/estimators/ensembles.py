"""Voting, stacking and blending over given scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, get_tags

from automl._core.arrays import AnyArray, Floats, Rows, rows_where
from automl._core.deadline import Deadline
from automl._core.errors import InputError
from automl._core.settings import Share, check_settings, one_of, parameters, seed_from
from automl.data.target import read_weights
from automl.ensemble.combiners import Average, Combiner, Vote
from automl.ensemble.meta_learner import fit_meta_learner
from automl.estimators.base import (
    Estimator,
    PredictsClasses,
    PredictsValues,
    read_classes,
    read_labelled,
    read_unlabelled,
)
from automl.learners.external import class_probabilities
from automl.metrics.scorers import SCORERS
from automl.validation.splits import HOLDOUT_SHARE, plan_splits, read_folds
from automl.validation.targets import Targets


@dataclass(eq=False, repr=False)
class _Ensemble(Estimator):
    estimators: Sequence[Any]  # estimators, or (name, estimator) pairs
    _: KW_ONLY
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_settings(self)
        if not self._members():
            raise InputError("estimators is empty; an ensemble needs at least one.")
        X, y = read_labelled(self, X, y)
        classes: AnyArray = np.empty(0)
        if is_classifier(self):
            classes, y = read_classes(y)
            self.classes_ = classes
        targets = Targets(y.astype(np.float64), read_weights(sample_weight, len(y)), classes, 1, 0)
        self._fit_ensemble(X, targets, rows_where(targets.weights > 0))
        return self

    def _fit_ensemble(self, X: Any, targets: Targets, rows: Rows) -> None:
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """A named member's parameters are `name__parameter`, as scikit-learn's searches expect."""
        params: dict[str, Any] = super().get_params(deep)
        for name, member in self._named() if deep else []:
            params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        for name, member in self._named():
            own = [key for key in params if key.startswith(f"{name}__")]
            member.set_params(**{key.removeprefix(f"{name}__"): params.pop(key) for key in own})
        super().set_params(**params)
        return self

    def _named(self) -> list[tuple[str, Any]]:
        given = self.estimators if isinstance(self.estimators, list | tuple) else []
        return [each for each in given if isinstance(each, tuple)]

    def _members(self) -> list[Any]:
        return [each[1] if isinstance(each, tuple) else each for each in self.estimators]

    def _fit_members(self, X: Any, targets: Targets, rows: Rows) -> list[Any]:
        X, targets = _safe_indexing(X, rows), targets.take(rows)
        fits = (delayed(_fitted_copy)(member, X, targets) for member in self._members())
        return list(Parallel(self.n_jobs, prefer="threads")(fits))

    def _outputs(self, estimator: Any, X: Any) -> Floats:
        if is_classifier(self):
            return class_probabilities(estimator, X, len(self.classes_))
        return np.asarray(estimator.predict(X), np.float64).reshape(-1, 1)

    def _member_outputs(self, members: list[Any], X: Any) -> Floats:
        return np.stack([self._outputs(member, X) for member in members])

    def _combine(self, outputs: Floats) -> Floats:
        combiner: Combiner = self.combiner_
        return combiner.combine(outputs)

    def _predict(self, X: Any) -> Floats:
        X = read_unlabelled(self, X)
        return self._combine(self._member_outputs(self.estimators_, X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = [get_tags(member).input_tags for member in self._members()]
        tags.input_tags.allow_nan = all(each.allow_nan for each in inner)
        tags.input_tags.sparse = all(each.sparse for each in inner)
        return tags


def _fitted_copy(estimator: Any, X: Any, targets: Targets) -> Any:
    options = {} if (targets.weights == 1).all() else {"sample_weight": targets.weights}
    return clone(estimator).fit(X, targets.values.astype(targets.task.dtype), **options)


@parameters
class _Voting(_Ensemble):
    weights: Sequence[float] | None = None

    def _fit_ensemble(self, X: Any, targets: Targets, rows: Rows) -> None:
        n_members = len(self.estimators)
        weights = np.array(np.ones(n_members) if self.weights is None else self.weights, float)
        if weights.shape != (n_members,) or not (weights >= 0).all() or not weights.any():
            raise InputError("weights must be one number per estimator, none negative, not all 0.")
        self.estimators_ = self._fit_members(X, targets, rows)
        self.combiner_ = (Vote if getattr(self, "voting", "soft") == "hard" else Average)(weights)


@parameters
class _MetaLearned(_Ensemble):
    final_estimator: Any = None  # by default, the meta-learner that `automl.fit` uses
    random_state: Any = None

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(seed_from(self.random_state))

    def _fit_meta_learner(self, outputs: Floats, targets: Targets) -> None:
        if self.final_estimator is None:
            scorer = SCORERS[targets.task.default_metric]
            self.combiner_ = fit_meta_learner(outputs, targets, scorer, Deadline())
        else:
            inputs = np.hstack(list(outputs))
            self.final_estimator_ = _fitted_copy(self.final_estimator, inputs, targets)

    def _combine(self, outputs: Floats) -> Floats:
        if self.final_estimator is None:
            return super()._combine(outputs)
        return self._outputs(self.final_estimator_, np.hstack(list(outputs)))


@parameters
class _Stacking(_MetaLearned):
    cv: Any = 5

    def _fit_ensemble(self, X: Any, targets: Targets, rows: Rows) -> None:
        cv = read_folds(self.cv, X, targets.values)
        folds = plan_splits(rows, targets, cv or 5, self._rng()).folds
        outputs = []
        for training, validation, *_ in folds:
            members = self._fit_members(X, targets, training)
            outputs.append(self._member_outputs(members, _safe_indexing(X, validation)))
        validated = np.concatenate([fold.validation for fold in folds])
        self._fit_meta_learner(np.concatenate(outputs, axis=1), targets.take(validated))
        self.estimators_ = self._fit_members(X, targets, rows)


@parameters
class _Blending(_MetaLearned):
    holdout: Share = HOLDOUT_SHARE

    def _fit_ensemble(self, X: Any, targets: Targets, rows: Rows) -> None:
        if len(rows) < 2:
            raise InputError("Blending needs at least 2 rows (n_samples = 1).")
        rows, held = targets.structure.hold_out(rows, targets.values, self.holdout, self._rng())
        self.estimators_ = self._fit_members(X, targets, rows)
        outputs = self._member_outputs(self.estimators_, _safe_indexing(X, held))
        self._fit_meta_learner(outputs, targets.take(held))


@parameters
class VotingClassifier(PredictsClasses, _Voting):
    """The weighted mean of the classifiers' probabilities, or their majority."""

    voting: Annotated[str, one_of("soft", "hard")] = "soft"


class VotingRegressor(PredictsValues, _Voting):
    """The weighted mean of the regressors."""


class StackingClassifier(PredictsClasses, _Stacking):
    """A meta-learner on out-of-fold probabilities. The members are then refitted on all rows."""


class StackingRegressor(PredictsValues, _Stacking):
    """A meta-learner on out-of-fold predictions. The members are then refitted on all rows."""


class BlendingClassifier(PredictsClasses, _Blending):
    """A meta-learner on the probabilities for a holdout that no member saw."""


class BlendingRegressor(PredictsValues, _Blending):
    """A meta-learner on the predictions for a holdout that no member saw."""
