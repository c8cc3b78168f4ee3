"""The main entry point."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler
from threadpoolctl import threadpool_limits

from automl.data.dataset import read_training_data
from automl.data.files import FilePath
from automl.data.splits import plan_splits, read_folds, strata_of
from automl.ensemble.selection import kinds_to_build
from automl.features.binning import Binner
from automl.features.columns import numeric_columns
from automl.features.shared import Features
from automl.learners.warmup import warm_up
from automl.metrics import Metric
from automl.model import Model, Run
from automl.options import check_options, choose_measure, implied_task
from automl.report.progress import open_display, search_status
from automl.report.summary import COMPILING, describe_choice, describe_problem
from automl.search.finale import finish
from automl.search.history import History
from automl.search.problem import Problem, check_measure
from automl.search.schedule import Search
from automl.search.space import load_space
from automl.search.workers import Workers
from automl.settings import seed_from
from automl.stopping import Deadline
from automl.storage import Contents

DEFAULT_TIME_BUDGET = 60.0


def fit(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    metric: str | Metric | None = None,
    positive_class: object = None,
    column_types: Mapping[str, str] | None = None,
    sample_weight: Any = None,
    cv: Any = None,
    time_budget: float | None = None,
    max_trials: int | None = None,
    algorithms: Iterable[str] | None = None,
    search_space: FilePath | Mapping[str, Any] | None = None,
    sampler: BaseSampler | None = None,
    portfolio: bool = True,
    ensemble: str = "auto",
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    verbose: bool = True,
) -> Model:
    """Find the best model for a table within a budget.

    Args:
        X: A DataFrame, an array, a sparse matrix, or the path of a table.
        y: The target's values, or the name of its column in X.
        task: "binary", "multiclass" or "regression". Inferred and announced if left out.
        metric: A name such as "roc_auc" or "mae", or a `Metric`. Log loss or RMSE by default.
        positive_class: The label that binary metrics count as positive; the last by default.
        column_types: "number", "category", "date" or "ignore" for the columns named.
        sample_weight: A weight per row, or the name of a column, which is then no feature.
        cv: A fold count, a scikit-learn splitter, or (train, test) pairs of row positions.
        time_budget: Seconds for the whole call; 60 unless `max_trials` is given.
        max_trials: The most configurations to try. Alone, it makes the run repeatable.
        algorithms: The names of the algorithms to search; all by default.
        search_space: Entries that replace the built-in ones: a TOML file or a dict like one.
        sampler: An Optuna sampler in place of TPE.
        portfolio: Whether the search opens with configurations that are known to be good.
        ensemble: "auto", "weighted", "stacking", "blending", "soft_voting", "hard_voting", "none".
        n_jobs: Trials that run at once; -1 for one per core.
        random_state: The seed for the splits, the sampler and the learners.
        verbose: Whether to show progress.

    Raises:
        InputError: The data or an option is wrong. This comes before any search.
    """
    check_options(time_budget, max_trials, sampler, n_jobs)
    budget = time_budget or (math.inf if max_trials else DEFAULT_TIME_BUDGET)
    deadline = Deadline(budget)
    seed = seed_from(random_state)
    rng = np.random.default_rng(seed)

    space = load_space(algorithms, search_space)
    data = read_training_data(
        X,
        y,
        sample_weight,
        task=task or implied_task(metric),
        positive_class=positive_class,
        column_types=column_types,
    )
    measure = choose_measure(metric, data.target)
    kinds = kinds_to_build(ensemble, measure)
    folds = read_folds(cv, data.frame, data.truth.values)
    with_holdout = "blending" in kinds
    plan = plan_splits(data.rows, strata_of(data.truth), folds, with_holdout=with_holdout, rng=rng)
    check_measure(measure, data.truth.take(plan.judged))

    with open_display(verbose=verbose) as display:

        def report(history: History) -> None:
            left = deadline.seconds_left
            display.update(*search_status(history, measure.name, left, budget, max_trials))

        for line in describe_problem(data, measure, plan):
            display.say(line)
        deadline.postpone(warm_up(lambda: display.say(COMPILING), exact=space.may_split_exactly))
        columns = numeric_columns(data.table)
        binner = Binner.fit(columns.matrix, n_levels=columns.n_levels)
        problem = Problem(Features(columns, binner), data.truth, plan, measure, seed)
        search = Search(
            problem,
            space.for_task(problem.facts["task"]),
            deadline=deadline,
            max_trials=max_trials,
            sampler=sampler,
            portfolio=portfolio,
        )
        # Trials supply the parallelism, and sums in BLAS would depend on its number of threads.
        with threadpool_limits(1), Workers(n_jobs or 1) as workers:
            search.run(workers, report)
            results, unseen_predictions = finish(problem, search.history, kinds, deadline)
        choice = describe_choice(results, measure.name)
        display.say(f"Selected {choice}. Trials: {search.history.n_trials}.")

    contents = Contents(
        data.schema,
        data.target,
        binner,
        results,
        measure.name,
        measure.greater_is_better,
        search.stop_reason,
    )
    return Model(contents, Run(measure, search.study, unseen_predictions))
