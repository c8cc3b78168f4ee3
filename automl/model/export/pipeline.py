"""The ends of the graph: from raw columns to a typed table, and from predictions to labels."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import pandas as pd

from automl._core.tracing import Trace
from automl.data.column import ISO_MOMENT, Column
from automl.data.schema import Table
from automl.model.export.expansions import EXPANSIONS, gather
from automl.model.export.graph import MACHINE_LEARNING, Operator, as_model
from automl.model.export.inputs import PREDICTION, PROBABILITIES, exposure_name
from automl.model.fitted import FittedModel
from automl.parsing.cells import category_key
from automl.parsing.reader import Reader

_NOTES = {
    "number": "A number, or NaN if it is missing.",
    "date": "Seconds since 1970-01-01 00:00, in UTC if the fit had a time zone; NaN if missing.",
    "category": 'A category, or "" if it is missing.',
}
_ANSWERS = ("true", "false", "yes", "no", "y", "n", "1", "0")
_PADDING = "\t\r\n\N{NO-BREAK SPACE}"  # which, unlike spaces, no operator strips
_PLAIN_NUMBER = r"[-+]?[0-9]{1,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?"


def as_onnx(fitted: FittedModel, labels: Mapping[Column, list[str]]) -> onnx.ModelProto:
    """`labels` has the known values of each category."""
    schema, trace = fitted.schema, Trace(EXPANSIONS)
    inputs = {
        column.name: trace.input(np.full((1, 1), *(("", object) if column in labels else (1.0,))))
        for column in schema.used
    }
    notes = {column.name: _NOTES[column.kind] for column in schema.used}
    cells = {column: inputs[column.name] for column in schema.used}
    cells |= {column: _stripped(cells[column]) for column in labels}
    numbers = [
        _as_number(each, cells[each], labels[each]) if each.also else cells[each]
        for each in schema.numbers
    ]
    codes = [_as_code(each, cells[each], labels[each]) for each in schema.categories]
    parts = numbers, [cells[each] for each in schema.dates], codes
    table = Table._make(
        [*(np.hstack(each).T if each else np.empty((0, 1)) for each in parts), None]
    )
    predictions: Any = fitted.predict_in_one_piece(table)

    if fitted.target.task.is_regression:
        if name := exposure_name(fitted):
            inputs[name], notes[name] = (
                trace.input(np.ones((1, 1))),
                "The exposure; 1 for the rate.",
            )
            predictions = predictions * np.where(inputs[name] >= 0, inputs[name], np.nan)
        return as_model(inputs, {PREDICTION: predictions[:, 0]}, notes | {PREDICTION: "The value."})
    classes, decision = exported_classes(fitted), fitted.results.selected_combination.decision
    outputs = {
        PREDICTION: gather(classes, decision.labels(predictions)),
        PROBABILITIES: predictions,
    }
    listed = json.dumps(classes.tolist(), ensure_ascii=False)
    model = as_model(
        inputs, outputs, notes | {PREDICTION: "The label.", PROBABILITIES: f"Of {listed}."}
    )
    onnx.helper.set_model_props(model, {"classes": listed})
    return model


def exported_classes(fitted: FittedModel) -> Any:
    classes = fitted.target.classes
    if dtype := {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(
        classes.dtype.kind
    ):
        return classes.astype(dtype)
    return np.array(
        [each if isinstance(each, str) else category_key(each) for each in classes], object
    )


def _stripped(cells: Any) -> Any:
    """Splitting no times strips spaces. A word is added meanwhile, or empty cells give no piece."""
    padded = Operator("Concat", {"axis": 0})(cells, np.array([["-"]], object), like=cells)
    pieces = Operator("StringSplit", {"maxsplit": 0}, n_outputs=2)(
        padded, like=np.full((1, 1, 1), "", object)
    )
    own = Operator("Slice", {})(
        pieces, *np.array([[0], [-1], [0]]), like=np.full((1, 1, 1), "", object)
    )
    return own[:, :, 0]


def _spellings(labels: list[str]) -> list[str]:
    """Those that the model reads as one of its labels are too many to list; these are the usual."""
    known = [*labels, *_ANSWERS, *(each.lstrip("0") for each in labels if each.isdecimal())]
    known += [f"{each}.0" for each in known if each.removeprefix("-").isdecimal()]
    cases = str, str.lower, str.upper, str.title, str.capitalize
    spellings = ["", *(spell(each) for each in known for spell in cases)]
    for label in ["", *labels]:
        spellings += [each for pad in _PADDING for each in (label + pad, pad + label)]
        if ISO_MOMENT.fullmatch(label):
            day, _, time = label.partition(" ")
            spellings += [f"{day}{mark}{time or '00:00:00'}" for mark in " T"]
    return list(dict.fromkeys(spellings))


def _encode(cells: Any, values: dict[str, Any], otherwise: Any) -> Any:
    table = {
        "keys_strings": np.array([each.encode(errors="replace") for each in values], object),
        "values_tensor": np.array(list(values.values()), otherwise.dtype),
        "default_tensor": np.array([otherwise]),
    }
    return Operator("LabelEncoder", table, MACHINE_LEARNING)(cells, like=np.full((1, 1), otherwise))


def _as_code(column: Column, cells: Any, labels: list[str]) -> Any:
    other = len(column.levels) + 1
    codes = {each: column.code_of(category_key(each)) for each in _spellings(labels)}
    return _encode(
        cells, {key: code for key, code in codes.items() if code != other}, np.int64(other)
    )


def _as_number(column: Column, cells: Any, labels: list[str]) -> Any:
    """A category's place in its order, or the number that it spells."""
    keys = pd.Series(_spellings(labels), dtype=object)
    values = column.values(keys, Reader(pd.DataFrame()))
    listed = _encode(cells, dict(zip(keys, values, strict=True)), np.float64(np.nan))
    if column.order:
        return listed
    is_plain = Operator("RegexFullMatch", {"pattern": _PLAIN_NUMBER})(
        cells, like=np.ones((1, 1), bool)
    )
    digits = Operator("Where", {})(is_plain, cells, np.array("0", object), like=cells)
    parsed = Operator("Cast", {"to": onnx.TensorProto.DOUBLE})(digits, like=listed)
    return np.where(is_plain & np.isnan(listed), parsed, listed)
