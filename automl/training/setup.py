"""From the data and the options to the problem that all trials share."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Rows, all_rows, rows_where
from automl._core.errors import InputError, warn
from automl._core.memory import MemoryBudget
from automl._core.settings import seed_from
from automl.data.dataset import Dataset
from automl.data.levels import without_leakage
from automl.data.timeline import in_order_of, with_clock
from automl.features.binning import Binner
from automl.features.matrix import numeric_columns
from automl.features.shared import Features
from automl.metrics.custom import check_direction, lowest_prediction, with_its_loss
from automl.metrics.scorers import Scorer
from automl.search.budget.sizing import affordable_fits, affordable_folds, affordable_rows
from automl.search.problem import Problem, check_scorer
from automl.training.options import DEFAULT_TIME_BUDGET, Options
from automl.validation.splits import HOLDOUT_SHARE, SplitPlan, plan_splits, read_folds
from automl.validation.structure import PLAIN, Fold
from automl.validation.targets import Bounds, Targets

_ROWS_TO_VALIDATE_A_LAYER = 5000
_FEWEST_ROWS_FOR_A_LAYER = 50_000
_FITS_IN_A_LAYER, _LEAST_FOR_A_LAYER, _MOST_FOR_A_LAYER = 16, 0.03, 0.2
_MOST_FOLDS_IN_TIME = 4
_ROWS_TO_PROBE = 2000
# Of the smallest target above zero, and of the largest.
_FLOOR_WITH_ZEROS, _FLOOR_WITHOUT_ZEROS, _ROOM_ABOVE = 0.001, 0.1, 5.0


class Scale(NamedTuple):
    """What follows from the budget and the machine. A resumed run keeps what it began with."""

    n_rows: int
    n_folds: int
    has_second_layer: bool
    seed: int
    layer_share: float = _MOST_FOR_A_LAYER  # of the budget


def choose_scale(data: Dataset, options: Options, memory: MemoryBudget, n_slots: int) -> Scale:
    """Without a clock it does not depend on the cores, so that the run is the same on any."""
    table, task = data.table, data.targets.task
    n_features = len(table.numbers) + 5 * len(table.dates) + 3 * len(table.categories)
    n_rows = min(len(data.rows), affordable_rows(n_features, task, options.budget, memory))
    core_seconds = (
        options.budget * min(n_slots, 8) if options.budget < math.inf else 2 * DEFAULT_TIME_BUDGET
    )
    n_fits = affordable_fits(n_rows, n_features, task, core_seconds)
    n_folds = affordable_folds(n_rows, task, n_fits)
    if data.targets.structure.times is not None:
        n_folds = min(n_folds, _MOST_FOLDS_IN_TIME)
    may_stack = (
        options.ensemble == "auto" and not options.max_latency_ms and not data.schema.constrained
    )
    has_room = n_rows >= _FEWEST_ROWS_FOR_A_LAYER and n_folds >= 5 and options.cv is None
    has_second_layer = options.ensemble == "multilayer" or (may_stack and has_room)
    n_folds = max(n_folds, 3) if has_second_layer else n_folds
    layer_share = min(_FITS_IN_A_LAYER / n_fits + _LEAST_FOR_A_LAYER, _MOST_FOR_A_LAYER)
    return Scale(n_rows, n_folds, has_second_layer, seed_from(options.random_state), layer_share)


def set_up_problem(
    data: Dataset, options: Options, scorer: Scorer, scale: Scale, memory: MemoryBudget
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
            cv = [Fold(*(rows_where(np.isin(rows, side)) for side in fold)) for fold in cv]
    plan = _plan(data, options, scale, cv or scale.n_folds, rng)
    check_scorer(scorer, data.targets.take(plan.evaluated))
    data = without_leakage(data, cv if isinstance(cv, list) else None)
    columns = numeric_columns(data.schema, data.table)
    binner = Binner.fit(columns.matrix[: len(rows) - data.n_validation], n_levels=columns.n_levels)
    features = Features(columns, binner, memory.for_caches)
    return data, rows, Problem(features, data.targets, plan, scorer, scale.seed)


def with_folds(data: Dataset, options: Options) -> tuple[Dataset, Options]:
    """Reads `cv` into a list, since an iterator serves only once, and notes its time order."""
    if not data.n_validation:
        cv = read_folds(options.cv, data.source, data.targets.values, data.targets.structure.groups)
        data = in_order_of(data, cv) if isinstance(cv, list) else data
    elif options.cv is None:
        cv = [Fold(*np.split(all_rows(data.table.n_rows), [-data.n_validation]))]
    else:
        raise InputError("cv and validation both choose the validation rows. Give one of them.")
    return with_clock(data), replace(options, cv=cv)


def examine_metric(data: Dataset, scorer: Scorer) -> tuple[Dataset, Scorer]:
    """What the metric asks for, and the bounds and weights that follow from that."""
    if not scorer.is_built_in:
        data, scorer = _examine_custom_metric(data, scorer)
    targets = data.targets.weighted_by_exposure(scorer.power_of_the_unit)
    if scorer.power:
        counted = targets.take(data.rows)
        check_scorer(scorer, counted)
        targets = replace(targets, bounds=_bounds_for_a_deviance(counted))
    return replace(data, targets=targets), scorer


def _bounds_for_a_deviance(targets: Targets) -> Bounds:
    """A mean of zero has no deviance, and a log link turns a wild row into a vast prediction."""
    values, may_grow = targets.values, targets.structure.times is not None
    smallest = min(values[values > 0].min(), targets.mean(values))
    highest = np.inf if may_grow else _ROOM_ABOVE * values.max()
    lowest = smallest * (_FLOOR_WITHOUT_ZEROS if values.all() else _FLOOR_WITH_ZEROS)
    return float(lowest), float(min(highest, targets.bounds[1]))


def _examine_custom_metric(data: Dataset, scorer: Scorer) -> tuple[Dataset, Scorer]:
    rows = PLAIN.sample(data.rows, data.targets.strata, _ROWS_TO_PROBE, np.random.default_rng(0))
    probe = data.targets.take(rows)
    check_scorer(scorer, probe)
    check_direction(scorer, probe)
    if probe.task.is_classification:
        return data, scorer
    bounds = lowest_prediction(scorer, probe), probe.bounds[1]
    scorer = with_its_loss(scorer, replace(probe.in_totals(), bounds=bounds))
    return replace(data, targets=replace(data.targets, bounds=bounds)), scorer


def _sample(data: Dataset, n_rows: int, rng: np.random.Generator) -> Rows:
    targets, rows = data.targets, data.rows
    training, validating = np.split(
        rows, [np.searchsorted(rows, data.table.n_rows - data.n_validation)]
    )
    n_validating = min(len(validating), n_rows // 4)
    parts = [(training, n_rows - n_validating), (validating, n_validating)]
    return np.concatenate(
        [targets.structure.sample(each, targets.strata, size, rng) for each, size in parts]
    )


def _plan(
    data: Dataset, options: Options, scale: Scale, cv: int | list[Fold], rng: np.random.Generator
) -> SplitPlan:
    is_blending = options.ensemble == "blending"
    share = HOLDOUT_SHARE if is_blending else 0.0
    if scale.has_second_layer and not is_blending:
        share = min(_ROWS_TO_VALIDATE_A_LAYER / len(data.rows), HOLDOUT_SHARE)
    return plan_splits(
        data.rows,
        data.targets,
        cv,
        rng,
        holdout_share=share,
        is_blending=is_blending,
        given_validation=data.n_validation > 0,
    )
