"""From the data and the options to the problem that all trials share."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl.arrays import Rows, all_rows
from automl.data.dataset import Dataset
from automl.data.levels import without_hindsight
from automl.data.splits import HOLDOUT_SHARE, SplitPlan, plan_splits, read_folds
from automl.data.timeline import in_order_of, with_clock
from automl.errors import InputError, warn
from automl.features.binning import Binner
from automl.features.columns import numeric_columns
from automl.features.shared import Features
from automl.memory import MemoryBudget
from automl.metrics import Measure
from automl.options import DEFAULT_TIME_BUDGET, Options
from automl.own_metrics import check_direction, lowest_prediction, with_its_loss
from automl.search.problem import Problem, check_measure
from automl.search.sizing import affordable_folds, affordable_rows
from automl.settings import seed_from
from automl.structure import PLAIN, Fold

_ROWS_TO_JUDGE_A_LAYER = 5000
_FEWEST_ROWS_FOR_A_LAYER = 50_000
_MOST_FOLDS_IN_TIME = 4
_ROWS_TO_PROBE = 2000


class Scale(NamedTuple):
    """What follows from the budget and the machine. A resumed run keeps what it began with."""

    n_rows: int
    n_folds: int
    has_second_layer: bool
    seed: int


def choose_scale(data: Dataset, options: Options, memory: MemoryBudget, n_slots: int) -> Scale:
    """Without a clock it does not depend on the cores, so that the run is the same on any."""
    table, n_outputs = data.table, max(len(data.truth.classes), 1)
    n_features = len(table.numbers) + 5 * len(table.dates) + 3 * len(table.categories)
    n_rows = min(len(data.rows), affordable_rows(n_features, n_outputs, options.budget, memory))
    core_seconds = (
        options.budget * min(n_slots, 8) if options.budget < math.inf else 2 * DEFAULT_TIME_BUDGET
    )
    n_folds = affordable_folds(n_rows, n_features, n_outputs, core_seconds)
    if data.truth.structure.times is not None:
        n_folds = min(n_folds, _MOST_FOLDS_IN_TIME)
    may_stack = options.ensemble == "auto" and not options.max_latency_ms
    has_room = n_rows >= _FEWEST_ROWS_FOR_A_LAYER and n_folds >= 5 and options.cv is None
    has_second_layer = options.ensemble == "multilayer" or (may_stack and has_room)
    return Scale(
        n_rows,
        max(n_folds, 3) if has_second_layer else n_folds,
        has_second_layer,
        seed_from(options.random_state),
    )


def pose_problem(
    data: Dataset, options: Options, measure: Measure, scale: Scale, memory: MemoryBudget
) -> tuple[Dataset, Rows, Problem]:
    """Also returns the data that it is about, and the rows of the user's table which those are."""
    rng, rows = np.random.default_rng(scale.seed), all_rows(data.table.n_rows)
    cv = options.cv
    if scale.n_rows < len(data.rows):
        warn(
            f"The table is too large for the time budget or the memory. The model learns from a "
            f"sample of {scale.n_rows:,} of its {len(data.rows):,} rows."
        )
        rows = _sample(data, scale.n_rows, rng)
        data = data.take(rows)
        if isinstance(cv, list):
            cv = [
                Fold(*(np.flatnonzero(np.isin(rows, side)).astype(np.uint32) for side in fold))
                for fold in cv
            ]
    plan = _plan(data, options, scale, cv or scale.n_folds, rng)
    check_measure(measure, data.truth.take(plan.judged))
    data = without_hindsight(data, cv if isinstance(cv, list) else None)
    columns = numeric_columns(data.schema, data.table)
    binner = Binner.fit(columns.matrix[: len(rows) - data.n_validation], n_levels=columns.n_levels)
    return (
        data,
        rows,
        Problem(
            Features(columns, binner, memory.for_caches), data.truth, plan, measure, scale.seed
        ),
    )


def with_folds(data: Dataset, options: Options) -> tuple[Dataset, Options]:
    """Reads `cv` into a list, since an iterator serves only once, and notes its time order."""
    if not data.n_validation:
        cv = read_folds(options.cv, data.source, data.truth.values, data.truth.structure.groups)
        data = in_order_of(data, cv) if isinstance(cv, list) else data
    elif options.cv is None:
        cv = [Fold(*np.split(all_rows(data.table.n_rows), [-data.n_validation]))]
    else:
        raise InputError("cv and validation both say which rows judge. Give one of them.")
    return with_clock(data), replace(options, cv=cv)


def examine_metric(data: Dataset, measure: Measure) -> tuple[Dataset, Measure]:
    """Finds out what a user's own metric asks for, and what it cannot score."""
    if measure.is_built_in:
        return data, measure
    rows = PLAIN.sample(data.rows, data.truth.strata, _ROWS_TO_PROBE, np.random.default_rng(0))
    probe = data.truth.take(rows)
    check_measure(measure, probe)
    check_direction(measure, probe)
    if len(probe.classes):
        return data, measure
    bounds = lowest_prediction(measure, probe), probe.bounds[1]
    measure = with_its_loss(measure, replace(probe, bounds=bounds))
    return replace(data, truth=replace(data.truth, bounds=bounds)), measure


def _sample(data: Dataset, n_rows: int, rng: np.random.Generator) -> Rows:
    truth, rows = data.truth, data.rows
    training, judging = np.split(
        rows, [np.searchsorted(rows, data.table.n_rows - data.n_validation)]
    )
    n_judging = min(len(judging), n_rows // 4)
    parts = [(training, n_rows - n_judging), (judging, n_judging)]
    return np.concatenate(
        [truth.structure.sample(each, truth.strata, size, rng) for each, size in parts]
    )


def _plan(
    data: Dataset, options: Options, scale: Scale, cv: int | list[Fold], rng: np.random.Generator
) -> SplitPlan:
    is_blending, share = options.ensemble == "blending", 0.0
    if is_blending or scale.has_second_layer:
        share = (
            HOLDOUT_SHARE
            if is_blending
            else min(_ROWS_TO_JUDGE_A_LAYER / len(data.rows), HOLDOUT_SHARE)
        )
    return plan_splits(
        data.rows,
        data.truth,
        cv,
        rng,
        holdout_share=share,
        holdout_teaches=is_blending,
        given_validation=data.n_validation > 0,
    )
