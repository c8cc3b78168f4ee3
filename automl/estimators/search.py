"""`automl.fit` as scikit-learn estimators."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from sklearn.base import ClassifierMixin, RegressorMixin

from automl._core.arrays import AnyArray, Floats
from automl._core.settings import parameters
from automl.api.fit import fit
from automl.estimators.base import Estimator, read_classes, read_labelled, read_unlabelled
from automl.io.files import FilePath
from automl.metrics.scorers import Metric


@parameters
class _AutoML(Estimator):
    _task: ClassVar[str]
    metric: str | Metric | None = None
    column_types: Mapping[str, str] | None = None
    monotone: Mapping[str, str] | None = None
    cv: Any = None
    time_budget: float | None = None
    max_trials: int | None = None
    algorithms: Iterable[str] | None = None
    search_space: FilePath | Mapping[str, Any] | None = None
    sampler: Any = None
    portfolio: bool = True
    ensemble: str = "auto"
    max_latency_ms: float | None = None
    run_dir: FilePath | None = None
    overwrite: bool = False
    n_jobs: int | None = -1
    random_state: int | None = 0
    verbose: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time_order: Any = None,
        validation: Any = None,
        exposure: Any = None,
    ) -> Self:
        X, y = read_labelled(self, X, y)
        options = self.get_params(deep=False)
        classes = read_classes(y)[0].tolist() if self._task == "classification" else []
        if len(classes) == 2 and options["positive_class"] is None:
            options["positive_class"] = classes[1]  # as everywhere in scikit-learn
        options |= {"groups": groups, "time_order": time_order, "validation": validation}
        options["exposure"] = exposure
        self.model_ = fit(X, y, task=self._task, sample_weight=sample_weight, **options)
        if self.model_.stop_reason == "interrupted":  # or a loop around this fit would go on
            raise KeyboardInterrupt
        return self

    def predict(self, X: Any) -> AnyArray:
        X = read_unlabelled(self, X)
        return self.model_.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.non_deterministic = self.max_trials is None or self.time_budget is not None
        return tags


@parameters
class AutoMLClassifier(ClassifierMixin, _AutoML):
    """Takes the options of `automl.fit`. After `fit`, `model_` is the `automl.Model`."""

    _task = "classification"
    positive_class: object = None

    @property
    def classes_(self) -> AnyArray | None:
        return self.model_.classes_

    def predict_proba(self, X: Any) -> Floats:
        X = read_unlabelled(self, X)
        return self.model_.predict_proba(X)


class AutoMLRegressor(RegressorMixin, _AutoML):
    """Takes the options of `automl.fit`. After `fit`, `model_` is the `automl.Model`."""

    _task = "regression"
