"""The columns that `automl predict` writes."""

from typing import Any

import pandas as pd

from automl._core.errors import InputError, listed, unknown_name
from automl.api.model import Model
from automl.data.frames import find_name


def predictions_for(
    model: Model,
    rows: pd.DataFrame,
    keep: list[str],
    coverage: float | None,
    levels: list[float],
    n_reasons: int,
) -> pd.DataFrame:
    kept = []
    names = [name for given in keep for name in ([given] if given in rows else given.split(","))]
    for name in names:
        if (found := find_name(name, rows.columns.tolist())) is None:
            raise unknown_name("column to keep", name, rows.columns)
        kept += [found] * (found not in kept)
    columns: dict[str, Any]
    if (classes := model.classes_) is None:
        columns = {"prediction": model.predict(rows)}
    else:
        probabilities = model.predict_proba(rows)
        columns = {"prediction": model.decide(probabilities)}
        columns |= {f"p_{label}": probabilities[:, at] for at, label in enumerate(classes)}
    if coverage is not None:
        columns["low"], columns["high"] = model.predict_interval(rows, coverage).T
    if levels:
        by_level = zip(levels, model.predict_quantiles(rows, levels).T, strict=True)
        columns |= {f"q{level}": values for level, values in by_level}
    if n_reasons:
        columns |= {
            str(name): cells.to_numpy()
            for name, cells in model.explain(rows).reasons(n_reasons).items()
        }
    if clashes := [name for name in kept if name in columns]:
        raise InputError(f"Cannot keep {listed(clashes)}: the output has a column of that name.")
    return pd.concat([rows[kept].reset_index(drop=True), pd.DataFrame(columns)], axis=1)
