"""The main entry point."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from automl._core.deadline import Deadline
from automl._core.errors import InputError

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

    from automl.api.model import Model
    from automl.io.files import FilePath
    from automl.metrics.scorers import Metric


def fit(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    metric: str | Metric | None = None,
    positive_class: object = None,
    column_types: Mapping[str, str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time_order: Any = None,
    exposure: Any = None,
    monotone: Mapping[str, str] | None = None,
    cv: Any = None,
    validation: tuple[Any, Any] | None = None,
    time_budget: float | None = None,
    max_trials: int | None = None,
    algorithms: Iterable[str] | None = None,
    search_space: FilePath | Mapping[str, Any] | None = None,
    sampler: BaseSampler | None = None,
    portfolio: bool = True,
    ensemble: str = "auto",
    max_latency_ms: float | None = None,
    run_dir: FilePath | None = None,
    overwrite: bool = False,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    verbose: bool = True,
) -> Model:
    """Find the best model for a table within a budget.

    Args:
        X: A DataFrame, an array, a sparse matrix, or the path of a table.
        y: The target's values, or the name of its column in X.
        task: "binary", "multiclass" or "regression". Inferred and announced if left out.
        metric: A name such as "roc_auc" or "mae", `pinball(0.9)`, `tweedie(1.5)` or a `Metric`. By
            default it is log loss or RMSE, and a deviance if there is an exposure.
        positive_class: The label that binary metrics count as positive. By default it is true, 1
            or yes, or else a class with under 40% of the rows, or else the last.
        column_types: "number", "category", "date", "text" or "ignore" for the columns named.
        sample_weight: A weight per row, or the name of a column, which is then no feature.
        groups: Likewise, a group per row. No group has rows on both sides of any split.
        time_order: Likewise, a date or number per row. Models are validated only on later rows.
        exposure: Likewise, how much of something, such as years, the target is the total of.
        monotone: "increasing" or "decreasing" for the columns named. The value, or the positive
            class's probability, then never moves the other way as one of them rises.
        cv: A fold count, a scikit-learn splitter, or (train, test) pairs of row positions.
        validation: (X_val, y_val): rows that validate the candidates and never train them.
        time_budget: Seconds for the whole call; 60 unless `max_trials` is given.
        max_trials: The most configurations to try. Alone, it makes the run repeatable.
        algorithms: The names of the algorithms to search; all by default.
        search_space: Entries that replace the built-in ones: a TOML file or a dict like one.
        sampler: An Optuna sampler in place of the default one.
        portfolio: Whether the search opens with configurations that are known to be good.
        ensemble: "auto", "weighted", "stacking", "multilayer", "blending", "soft_voting",
            "hard_voting" or "none".
        max_latency_ms: The most that predicting one row may take on this machine.
        run_dir: A folder that keeps the finished trials. The same call again resumes.
        overwrite: Whether an earlier run in that folder is replaced.
        n_jobs: Trials that run at once; -1 for one per core.
        random_state: The seed for the splits, the sampler and the learners.
        verbose: Whether to show progress.

    Raises:
        InputError: The data or an option is wrong. This comes before any search.
    """
    clock = Deadline()
    # Here, so that the first call's imports count toward the budget, as its caller sees them.
    from automl.api.model import Model
    from automl.api.running import running
    from automl.data.constraints import with_constraints
    from automl.data.dataset import Roles, read_training_data
    from automl.metrics.custom import takes_values
    from automl.metrics.scorers import Metric
    from automl.search.space.search_space import load_space
    from automl.training.options import Options, implied_task
    from automl.training.stages import run

    if not isinstance(column_types, Mapping | None):
        raise InputError('column_types must be a dict such as {"zip": "category"}.')
    options = Options(
        roles=Roles(y, sample_weight, groups, time_order, exposure),
        space=(space := load_space(algorithms, search_space)),
        metric=metric,
        column_types=dict(column_types or {}),
        cv=cv,
        time_budget=time_budget,
        max_trials=max_trials,
        sampler=sampler,
        portfolio=portfolio,
        # It is asked for to be read, which a mean of several is not.
        ensemble="none" if (ensemble, space.named) == ("auto", ("additive",)) else ensemble,
        max_latency_ms=max_latency_ms,
        run_dir=run_dir,
        overwrite=overwrite,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    with running(options.budget, clock, verbose=verbose) as (deadline, display, warnings):
        data = read_training_data(
            X,
            options.roles,
            task=task or implied_task(metric) or (None if exposure is None else "regression"),
            positive_class=positive_class,
            column_types=column_types,
            validation=validation,
            may_count=not isinstance(metric, Metric) or takes_values(metric),
        )
        data = with_constraints(data, monotone)
        return Model(*run(data, options, deadline, display, warnings))
