"""Writing an export only after onnxruntime has agreed with the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from google.protobuf.message import EncodeError

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl.data.column import UNNAMED, Column
from automl.data.frames import Source
from automl.ensemble.combiners import Vote
from automl.ensemble.second_layer import in_second_layer
from automl.features.binning import edges_by_feature
from automl.features.matrix import feature_owners
from automl.io.writing import replacing
from automl.learners.algorithms.bagging import Bag
from automl.model.export.inputs import PREDICTION, PROBABILITIES, check_exportable, feed
from automl.model.export.pipeline import as_onnx, exported_classes
from automl.model.fitted import FittedModel
from automl.parsing.cells import factorise

TOLERANCE = 1e-4  # of a probability, or of the standard deviation of values
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1000, 100, 200_000
_ODD_SHARE = 0.05  # of the made-up cells, which are missing or new
# Bins and votes after a network can turn the last digit of a matrix product into a step.
_SHARE_AT_A_STEP = 0.005
_UNSEEN = "a value that the fit never saw"
_SOME_DATE, _A_DECADE = 1.6e9, 3e8


def write_verified(fitted: FittedModel, path: Path, source: Source | None) -> None:
    check_exportable(fitted)
    schema, rng = fitted.schema, np.random.default_rng(0)
    given = None if source is None else schema.as_frame(source)
    labels = {column: _labels_of(column, given) for column in schema.categories}
    n_rows = int(np.clip(_MOST_CELLS // len(schema.used), _FEWEST_ROWS, _MOST_ROWS))
    tables = [_made_up_rows(fitted, labels, n_rows, rng)]
    if given is not None and len(given):
        tables.append(given.iloc[:: len(given) // n_rows + 1])
    try:
        content = as_onnx(fitted, labels).SerializeToString()
    except EncodeError:
        raise InputError("An ONNX file holds at most 2 GB. Export model.distill(X).") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # only errors
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    for rows in tables:
        _compare(fitted, session, rows, rng.uniform(0.5, 2, len(rows)))
    with replacing(path) as file:
        file.write(content)


def _labels_of(column: Column, given: pd.DataFrame | None) -> list[str]:
    named = [each for each in column.order or column.levels if each != UNNAMED]
    if not column.is_id:
        return named
    keys = [] if given is None else factorise(given[column.name])[1]
    known = [key for key in keys if key and not column.is_unknown(key)]
    if n_lacking := len(named) - len(set(map(column.code_of, known))):
        raise InputError(
            f"Column {column.name!r} is named like an id, so the model holds only digests of its "
            f"values, which ONNX cannot compute, and {n_lacking:,} of them are not among the rows "
            "given. Pass the training rows, as X or --rows, to write the values into the file, or "
            f"fit again with column_types={{{column.name!r}: 'ignore'}}."
        )
    return known


def _made_up_rows(
    fitted: FittedModel, labels: Mapping[Column, list[str]], n_rows: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Each cell is drawn on its own, and may be missing, new, or exactly on the edge of a bin."""
    schema, binner = fitted.schema, fitted.binner
    by_feature = zip(
        feature_owners(schema), edges_by_feature(binner.edges, binner.n_codes), strict=True
    )
    edges_of = dict(reversed(list(by_feature)))
    columns: dict[str, Any] = {}
    for column in schema.used:
        is_missing, is_odd = rng.random((2, n_rows)) < _ODD_SHARE
        if column in labels:
            known = rng.choice(np.array(labels[column] or ["1.5"], object), n_rows)
            columns[column.name] = np.where(is_missing, "", np.where(is_odd, _UNSEEN, known))
            continue
        edges = edges_of[column][np.abs(edges_of[column]) < 1e100]
        if column.orders_rows and column.kind == "date":  # it has no feature for the moment itself
            edges = rng.normal(_SOME_DATE, _A_DECADE, n_rows)
        values = np.where(is_missing, np.nan, _between(edges, is_odd, rng))
        is_date = column.kind == "date"
        columns[column.name] = (
            pd.to_datetime(values.round(), unit="s", utc=True) if is_date else values
        )
    return pd.DataFrame(columns)


def _between(edges: Floats, is_on_one: Any, rng: np.random.Generator) -> Floats:
    edges = edges if len(edges) else np.array([0.5])
    step = np.diff(edges).min() if len(edges) > 1 else min(2 * abs(edges[0]), 1.0)
    ends = np.concatenate([[edges[0] - step], edges, [edges[-1] + step]])
    at = rng.integers(len(ends) - 1, size=len(is_on_one))
    return np.where(is_on_one, ends[at], (ends[at] + ends[at + 1]) / 2)


def _compare(fitted: FittedModel, session: Any, rows: pd.DataFrame, exposure: Floats) -> None:
    table = fitted.schema.read(rows)
    inputs, expected = feed(fitted, rows, table, exposure), fitted.predict_selected(table)
    if fitted.target.task.is_regression:
        expected = expected[:, 0] * (exposure if fitted.target.exposure else 1)
        [values] = session.run([PREDICTION], inputs)
        # A wild row may have a wild value, whose last digits are no measure of the target.
        spread = np.ptp(np.quantile(expected, [0.16, 0.84])) / 2 or expected.std()
        scale = np.maximum(spread, 0.1 * np.abs(expected - np.median(expected)))
        errors = np.abs(values - expected) / (scale + 1e-8 * np.abs(expected) + 1e-300)
    else:
        labels, probabilities = session.run([PREDICTION, PROBABILITIES], inputs)
        decided = fitted.results.selected_combination.decision.labels(probabilities)
        errors = np.abs(probabilities - expected).max(axis=1)
        errors[labels != exported_classes(fitted)[decided]] = 1
    n_wrong = np.count_nonzero(~(errors <= TOLERANCE))
    if n_wrong > np.ceil(_SHARE_AT_A_STEP * len(rows)) * _has_steps(fitted):
        raise InputError(
            f"The export was not written: onnxruntime {onnxruntime.__version__} differs from the "
            f"model on {n_wrong} of {len(rows)} rows, by up to {errors.max():.2g}. Try another "
            "version of it, or export model.distill(X)."
        )


def _has_steps(fitted: FittedModel) -> bool:
    results = fitted.results
    members = results.members_of([results.selected])
    predictors = (results.members[name].pipelines[0].predictor for name in members)
    votes = isinstance(results.selected_combination.combiner, Vote)
    return votes or any(map(in_second_layer, members)) or Bag in map(type, predictors)
