"""What must be the same for a run to be resumed. The budget and the cores may differ."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from automl.data.dataset import Dataset
from automl.metrics.scorers import Scorer
from automl.search.problem import check_scorer
from automl.training.options import Options

_ROWS_TO_PROBE = 20_000
_SPACE = "algorithms or search_space"


def identify(data: Dataset, options: Options, scorer: Scorer) -> dict[str, Any]:
    targets, table, cv = data.targets, data.table, options.cv
    terms = (
        [] if table.terms is None else [table.terms.data, table.terms.indices, table.terms.indptr]
    )
    rows = targets.structure.sample(
        data.rows, targets.strata, _ROWS_TO_PROBE, np.random.default_rng(0)
    )
    score = check_scorer(scorer, targets.take(rows))
    directions = [(each.name, each.direction) for each in data.schema.constrained]
    return {
        "monotone": digest(directions) if directions else None,
        "data": digest(*table.numbers, *table.dates, *table.categories, *terms, data.n_validation),
        "columns": digest([(each.name, each.kind, each.levels) for each in data.schema.columns]),
        "target": digest(
            targets.values, data.target.task.name, targets.classes.tolist(), targets.positive
        ),
        "sample_weight": digest(targets.weights),
        "groups": digest(targets.structure.groups),
        "time_order": digest(targets.structure.times),
        "cv": digest(*(side for fold in cv for side in fold)) if isinstance(cv, list) else cv,
        # What a user's function gives for a guess tells it from another of the same name.
        "metric": [scorer.name, scorer.greater_is_better, f"{score:.6g}"],
        # Only what the user chose, so that a change to the packaged spaces strands no run.
        _SPACE: digest(list(options.space.dimensions), options.space.named, options.space.changes),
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
    scorer: Scorer,
) -> dict[str, Any]:
    """That of a format 2 run, in today's terms. `asked` has the parameters of its trials."""
    now, upgraded = identify(data, options, scorer), dict(stored)
    # Format 2 digested the packaged spaces too. Its trials must lie in the space as it is now.
    if all(map(options.space.admits, asked)):
        upgraded[_SPACE] = now[_SPACE]
    # Its default positive class was the last, which matters only to some metrics.
    if data.target.task.is_binary and not scorer.is_about_one_class:
        with_the_last = identify(
            data.with_target(replace(data.target, positive=1)), options, scorer
        )
        if stored.get("target") == with_the_last["target"]:
            upgraded["target"] = now["target"]
    structure = data.targets.structure
    has_levels = len(data.table.categories) > 0 and not structure.is_plain
    has_trend = structure.times is not None and data.targets.task.is_regression
    if has_levels or has_trend or not (scorer.is_built_in or scorer.needs == "label"):
        upgraded["way of scoring"] = 2
    return upgraded


def digest(*parts: object) -> str:
    state = hashlib.blake2b(digest_size=16)
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(repr(part).encode(errors="replace"))
    return state.hexdigest()


def fingerprint(data: Dataset) -> str:
    table, names = data.table, [(each.name, each.levels) for each in data.schema.used]
    terms = [] if table.terms is None else [table.terms.data, table.terms.indices]
    return digest(
        names, *table.numbers, *table.dates, *table.categories, *terms, data.targets.values
    )[:16]
