"""What must be the same for a run to be resumed. The budget and the cores may differ."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from automl.data.dataset import Dataset
from automl.metrics import Measure
from automl.options import Options
from automl.search.problem import check_measure

_ROWS_TO_PROBE = 20_000
_SPACE = "algorithms or search_space"


def identify(data: Dataset, options: Options, measure: Measure) -> dict[str, Any]:
    truth, table, cv = data.truth, data.table, options.cv
    terms = (
        [] if table.terms is None else [table.terms.data, table.terms.indices, table.terms.indptr]
    )
    rows = truth.structure.sample(data.rows, truth.strata, _ROWS_TO_PROBE, np.random.default_rng(0))
    score = check_measure(measure, truth.take(rows))
    return {
        "data": _digest(*table.numbers, *table.dates, *table.categories, *terms, data.n_validation),
        "columns": _digest([(each.name, each.kind, each.levels) for each in data.schema.columns]),
        "target": _digest(truth.values, data.target.task, truth.classes.tolist(), truth.positive),
        "sample_weight": _digest(truth.weights),
        "groups": _digest(truth.structure.groups),
        "time_order": _digest(truth.structure.times),
        "cv": _digest(*(side for fold in cv for side in fold)) if isinstance(cv, list) else cv,
        # What a user's function gives for a guess tells it from another of the same name.
        "metric": [measure.name, measure.greater_is_better, f"{score:.6g}"],
        # Only what the user chose, so that a change to the packaged spaces strands no run.
        _SPACE: _digest(list(options.space.dimensions), options.space.named, options.space.changes),
        "sampler": type(options.sampler).__name__,
        "portfolio": bool(options.portfolio),
        "ensemble": options.ensemble,
        "random_state": options.random_state if isinstance(options.random_state, int) else None,
    }


def upgraded_identity(
    stored: dict[str, Any],
    asked: Iterable[dict[str, Any]],
    data: Dataset,
    options: Options,
    measure: Measure,
) -> dict[str, Any]:
    """That of a format 2 run, in today's terms. `asked` has the parameters of its trials."""
    now, upgraded = identify(data, options, measure), dict(stored)
    # Format 2 digested the packaged spaces too. Its trials must lie in the space as it is now.
    if all(map(options.space.admits, asked)):
        upgraded[_SPACE] = now[_SPACE]
    # Its default positive class was the last, which matters only to some metrics.
    if data.target.task == "binary" and not measure.is_about_one_class:
        with_the_last = identify(
            data.with_target(replace(data.target, positive=1)), options, measure
        )
        if stored.get("target") == with_the_last["target"]:
            upgraded["target"] = now["target"]
    structure = data.truth.structure
    has_levels = len(data.table.categories) > 0 and not structure.is_plain
    has_trend = structure.times is not None and not len(data.truth.classes)
    if has_levels or has_trend or not (measure.is_built_in or measure.needs == "label"):
        upgraded["way of scoring"] = 2
    return upgraded


def _digest(*parts: object) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data
            if isinstance(part, np.ndarray)
            else repr(part).encode(errors="replace")
        )
    return digest.hexdigest()
