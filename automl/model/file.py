"""The model file: writing one, and what is checked before a loaded one is used."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automl._core.errors import InputError, listed
from automl._core.stored import require
from automl.data.frames import MOST_SPARSE_COLUMNS
from automl.ensemble.second_layer import in_second_layer
from automl.features.binning import Bins
from automl.io.files import FilePath
from automl.learners import registry  # noqa: F401 - it imports the predictors, and so their tags
from automl.learners.checks import check_array, check_binner, check_pipeline, check_predictor
from automl.model import archive
from automl.model.fitted import FittedModel
from automl.model.results import Results


def write(fitted: FittedModel, path: FilePath) -> None:
    archive.write(replace(fitted, results=_without_external_models(fitted.results)), Path(path))


def read(path: FilePath, checks: Mapping[type, Callable[[Any], None]]) -> Any:
    """`checks` has one for each kind of thing that the file may hold."""
    try:
        with Path(path).open("rb"):
            pass
    except OSError as cause:
        raise InputError(f"Cannot read {path}: {cause.strerror or cause}") from None
    try:
        fitted = archive.read(Path(path))
        require(type(fitted) in checks, "it holds something else")
        with np.errstate(all="ignore"):
            checks[type(fitted)](fitted)
    except InputError:
        raise
    except Exception as cause:  # what a damaged file can raise on the way has no limit
        raise InputError(f"{path} is not a model file, or is damaged: {cause}") from None
    return fitted


def _without_external_models(results: Results) -> Results:
    """Registered learners stay on the leaderboard, but their models are code and are left out."""
    external = {name for name, member in results.members.items() if member.is_external}
    if needed := external.intersection(results.members_of([results.selected])):
        raise InputError(
            f"A model file holds only our own learners, and {results.selected} uses "
            f"{listed(sorted(needed))}. Pickle the model, or select another and save that."
        )
    return results.keeping(
        name for name in results.combinations if external.isdisjoint(results.members_of([name]))
    )


def check(fitted: FittedModel) -> None:
    """Take a made-up row through every model, checking each part before the row reaches it."""
    schema, results = fitted.schema, fitted.results
    require(0 <= schema.sparse_width <= MOST_SPARSE_COLUMNS, "its table is too wide")
    for column in schema.dates:
        pd.Timestamp(0, tz=column.spelling.zone or None)  # raises if the zone is unknown
    features = fitted.features(schema.blank_table(1))
    if summary := fitted.summary:
        check_binner(summary.binner, len(schema.numbers) + len(schema.dates))
        typical, blank = (
            summary.typical_rows(schema)[0],
            schema.blank_table(summary.typical_codes.shape[1]),
        )
        for own, expected in zip(typical[:3], blank[:3], strict=True):
            check_array(own, expected.dtype, *expected.shape)
    check_binner(fitted.binner, features.columns.matrix.shape[1])
    guess = np.full((1, n_outputs := fitted.target.task.n_outputs), 1 / n_outputs)
    upper = features
    if layer := results.second_layer:
        upper = layer.features(features.columns, [guess] * len(layer.inputs))
        check_binner(layer.binner, upper.columns.matrix.shape[1])
    for name, member in results.members.items():
        for pipeline in member.pipelines:
            check_pipeline(pipeline, upper if in_second_layer(name) else features)
    if errors := fitted.error_model:
        check_binner(errors.binner, 1)
        for each in (errors.models, *errors.shapes):
            check_predictor(each, Bins.join([features.bins(), errors.binner.transform(guess)]))

    for name, predictions in results.predict(features, list(results.combinations)).items():
        is_complete = predictions.shape == guess.shape and name in results.assessments
        require(is_complete, "a model is incomplete")
        labels = results.combinations[name].decision.labels(predictions)
        fitted.target.classes[labels[: n_outputs - 1]]  # raises if it names no class
    require(results.selected in results.combinations, "no model is selected")
    on_the_board = {entry.model for entry in results.entries}
    require(on_the_board.issuperset(results.combinations), "a model is not listed")
    require(len(fitted.target.classes) != 1, "it has only one class")
