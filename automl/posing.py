"""From the data and the options to the problem that all trials share."""

import hashlib
import math
from typing import Any, NamedTuple

import numpy as np

from automl.arrays import Rows, all_rows
from automl.data.dataset import Dataset
from automl.data.splits import HOLDOUT_SHARE, SplitPlan, plan_splits, read_folds
from automl.errors import InputError, warn
from automl.features.binning import Binner
from automl.features.columns import numeric_columns
from automl.features.shared import Features
from automl.memory import MemoryBudget
from automl.metrics import Measure
from automl.options import DEFAULT_TIME_BUDGET, Options
from automl.search.problem import Problem, check_measure
from automl.search.sizing import affordable_folds, affordable_rows
from automl.settings import seed_from
from automl.structure import Fold

_ROWS_TO_JUDGE_A_LAYER = 5000
_FEWEST_ROWS_FOR_A_LAYER = 50_000
_MOST_FOLDS_IN_TIME = 4
_ROWS_TO_PROBE = 20_000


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
    may_stack = options.ensemble == "auto" and not options.max_latency_ms and not data.n_validation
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
    cv = _given_folds(data, options)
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
    columns = numeric_columns(data.schema, data.table)
    binner = Binner.fit(columns.matrix[: len(rows) - data.n_validation], n_levels=columns.n_levels)
    return (
        data,
        rows,
        Problem(
            Features(columns, binner, memory.for_caches), data.truth, plan, measure, scale.seed
        ),
    )


def identify(data: Dataset, options: Options, measure: Measure) -> dict[str, Any]:
    """What must be the same for a run to be resumed. The budget and the cores may differ."""
    truth, table = data.truth, data.table
    terms = (
        [] if table.terms is None else [table.terms.data, table.terms.indices, table.terms.indptr]
    )
    cv = _given_folds(data, options)
    probe = truth.take(
        truth.structure.sample(data.rows, truth.strata, _ROWS_TO_PROBE, np.random.default_rng(0))
    )
    return {
        "data": _digest(*table.numbers, *table.dates, *table.categories, *terms, data.n_validation),
        "columns": _digest([(each.name, each.kind, each.levels) for each in data.schema.columns]),
        "target": _digest(truth.values, data.target.task, truth.classes.tolist(), truth.positive),
        "sample_weight": _digest(truth.weights),
        "groups": _digest(truth.structure.groups),
        "time_order": _digest(truth.structure.times),
        "cv": _digest(*(side for fold in cv for side in fold)) if isinstance(cv, list) else cv,
        # What a user's function gives for a guess tells it from another of the same name.
        "metric": [measure.name, measure.greater_is_better, f"{check_measure(measure, probe):.6g}"],
        "algorithms or search_space": _digest(options.space),
        "sampler": type(options.sampler).__name__,
        "portfolio": bool(options.portfolio),
        "ensemble": options.ensemble,
        "random_state": options.random_state if isinstance(options.random_state, int) else None,
    }


def _given_folds(data: Dataset, options: Options) -> int | list[Fold] | None:
    if not data.n_validation:
        return read_folds(options.cv, data.source, data.truth.values, data.truth.structure.groups)
    if options.cv is not None:
        raise InputError("cv and validation both say which rows judge. Give one of them.")
    return [Fold(*np.split(all_rows(data.table.n_rows), [-data.n_validation]))]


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


def _digest(*parts: object) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data
            if isinstance(part, np.ndarray)
            else repr(part).encode(errors="replace")
        )
    return digest.hexdigest()
