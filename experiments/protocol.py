"""The protocol of every benchmark here: the tables, their split and the error."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import automl
from automl.comparison.tables import FOLD_COLUMN, read_manifest


@dataclass(frozen=True)
class Split:
    task: str
    X_train: pd.DataFrame
    X_test: pd.DataFrame
    y_train: pd.Series
    y_test: pd.Series

    def error(self, predicted: np.ndarray) -> float:
        """1 - AUC, log loss or RMSE. Columns of probabilities follow the sorted labels."""
        if self.task == "regression":
            return float(root_mean_squared_error(self.y_test, predicted))
        labels = np.unique(pd.concat([self.y_train, self.y_test]))
        if self.task == "binary":
            return 1 - float(roc_auc_score(self.y_test == labels[1], predicted[:, 1]))
        floored = np.asarray(predicted, float).clip(min=1e-15)
        return float(log_loss(self.y_test, floored / floored.sum(1, keepdims=True), labels=labels))


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    task: str
    target: str
    for_tuning: bool = False

    def split(self, seed: int = 0) -> Split:
        """Two thirds to fit and one to test. For tuning, seed 0's first part is split again."""
        X = automl.read_table(self.path)
        y = X.pop(self.target)
        for each in [0, seed] if self.for_tuning else [seed]:
            if FOLD_COLUMN in X:
                is_test = X.pop(FOLD_COLUMN) == each
                X, X_test, y, y_test = X[~is_test], X[is_test], y[~is_test], y[is_test]
                continue
            strata = None if self.task == "regression" else y
            X, X_test, y, y_test = train_test_split(
                X, y, test_size=1 / 3, random_state=each, stratify=strata
            )
        return Split(self.task, X, X_test, y, y_test)

    def for_study(self, seed: int = 0, n_rows: int | None = None) -> tuple[Any, Any, Any]:
        """That split as `automl.compare` takes it, with up to so many rows to fit."""
        split = self.split(seed)
        train, test = split.X_train[:n_rows], split.X_test
        X = pd.concat([train.assign(**{FOLD_COLUMN: 1}), test.assign(**{FOLD_COLUMN: 0})])
        return X, pd.concat([split.y_train[:n_rows], split.y_test]), {"task": self.task}


def parser_for(description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder with manifest.csv and the tables")
    parser.add_argument("--tables", help="names, separated by commas (default: all)")
    parser.add_argument("--tuning", action="store_true", help="leave the test rows untouched")


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, help="a folder for the raw rows, as CSV files")


def save_rows(rows: pd.DataFrame, folder: Path | None, name: str) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        rows.to_csv(folder / f"{name}.csv", index=False, float_format="%.5g")


def chosen_tables(options: argparse.Namespace) -> Iterator[Table]:
    manifest = read_manifest(options.data)
    for name in options.tables.split(",") if options.tables else manifest:
        if name not in manifest:
            raise SystemExit(f"The manifest has no table {name!r}.")
        path, target, details = manifest[name]
        yield Table(name, path, details["task"], target, options.tuning)


def as_numbers(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The training and test columns as matrices, for learners that take nothing else."""
    both = pd.concat([split.X_train, split.X_test])
    columns = [
        cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind in "biuf"
        else np.where(cells.isna(), np.nan, cells.factorize(sort=True)[0])
        for _, cells in both.items()
    ]
    train, test = np.split(np.column_stack(columns), [len(split.X_train)])
    return train, test


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna()).mean()))


def summarise_ratios(logs: pd.DataFrame, tasks: list[str] | None = None) -> str:
    """A row for each column, which holds the log of an error ratio on each table or task."""
    by_task = np.exp(logs.groupby(np.array(tasks)).mean()).iterrows() if tasks else ()
    summary = dict(by_task) | {
        "ratio": np.exp(logs.mean()),
        "standard error": logs.sem(),
        "least": np.exp(logs.min()),
        "most": np.exp(logs.max()),
        "above 1": (logs > 0).sum().astype(str) + " of " + logs.count().astype(str),
    }
    return markdown(pd.DataFrame(summary).round(3).reset_index(names=""))


def markdown(frame: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:,.0f}" if value >= 1e4 else f"{value:.4g}"
        return str(value).replace("|", "\\|")

    rows = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
