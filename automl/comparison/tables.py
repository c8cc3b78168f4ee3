"""The tables of a study, and the splits that all contenders share."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from automl._core.arrays import Integers, Rows
from automl._core.errors import InputError, listed, unknown_name
from automl.data.dataset import Dataset, Roles, copies_of, read_training_data
from automl.data.frames import Source, as_source, take_column
from automl.io.files import TableFile
from automl.io.typed_table import read_table
from automl.metrics.custom import find_scorer
from automl.metrics.scorers import Scorer
from automl.parsing.cells import Cells, factorise
from automl.tasks import Task
from automl.training.options import implied_task, scorer_for
from automl.training.run_identity import digest, fingerprint
from automl.validation.structure import Fold
from automl.validation.targets import Targets

MANIFEST, FOLD_COLUMN = "manifest.csv", "_fold"
# The errors that the AutoML Benchmark and TabArena report.
METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
_TEST_SHARE = 1 / 3
_DETAILS = ("task", "metric", "positive_class", "groups", "time_order")
_NEVER_TESTED = {"", "-1", "train", "training"}
_SUFFIXES = (".parquet", ".csv", ".tsv", ".xlsx", ".csv.gz")

Opener: TypeAlias = Callable[[], "Table"]


class Split(NamedTuple):
    X_train: Any
    X_test: Any
    train: Targets
    test: Targets
    time_column: str
    scorer: Scorer

    def error(self, predictions: Any) -> float:
        return shortfall(self.scorer, self.scorer.score(self.test, predictions))


@dataclass(frozen=True, eq=False)
class Table:
    X: Source
    data: Dataset
    scorer: Scorer
    folds: Integers | None  # if the table brings its own; -1 is never tested
    is_array: bool

    def rows(self, seed: int) -> Fold:
        rows, targets = self.data.rows, self.data.targets
        if self.folds is None:
            rng = np.random.default_rng(seed)
            return targets.structure.hold_out(rows, targets.strata, _TEST_SHARE, rng)
        is_test = self.folds[rows] == seed
        fold = Fold(rows[~is_test], rows[is_test])
        if fault := targets.structure.fault_of(fold):
            raise InputError(f"For seed {seed}, the fold in {FOLD_COLUMN} {fault}.")
        return fold

    def seeds(self, n_wanted: int) -> range:
        """A fold that was tested twice would count twice."""
        n_folds = n_wanted if self.folds is None else max(self.folds.max() + 1, 1)
        return range(min(n_wanted, n_folds))

    def split(self, seed: int) -> Split:
        train, test = self.rows(seed)
        X_train, X_test = self._take(train), self._take(test)
        take = self.data.targets.take
        return Split(X_train, X_test, take(train), take(test), self.data.time_column, self.scorer)

    def baseline_error(self, seed: int) -> float:
        """That of predicting the training rows' mean or class shares."""
        train, test = map(self.data.targets.take, self.rows(seed))
        if not len(train.values) or not len(test.values):
            raise InputError("Its rows cannot be split into two parts.")
        if train.task.is_regression:
            guess = np.array([train.values.mean()])
        else:
            guess = np.bincount(train.labels, minlength=len(train.classes)) / len(train.values)
        score = self.scorer.score(test, np.tile(guess, (len(test.values), 1)))
        if not np.isfinite(score):
            raise InputError(
                f"The metric {self.scorer.name} needs {self.scorer.requires} among the test rows."
            )
        return shortfall(self.scorer, score)

    @cached_property
    def identity(self) -> str:
        targets, used = self.data.targets, [each.name for each in self.data.schema.used]
        parts: list[object] = [fingerprint(self.data), self.scorer.name, targets.positive]
        if isinstance(self.X, pd.DataFrame):  # an estimator also sees the columns that fit ignores
            ignored = self.X.drop(columns=used, errors="ignore").astype(str)
            parts += [pd.util.hash_array(cells.to_numpy(object)) for _, cells in ignored.items()]
            parts += self.X.columns.tolist()
        return digest(*parts, len(targets.classes), *vars(targets.structure).values())

    def _take(self, rows: Rows) -> Any:
        if not isinstance(self.X, pd.DataFrame):
            return self.X[rows]
        part = self.X.iloc[rows].reset_index(drop=True)
        return part.to_numpy() if self.is_array else part


def find_tables(tables: Any, metric: str | Mapping[str, str] | None) -> dict[str, Opener]:
    """Each is read when it is needed, so that a folder need not fit in memory."""
    if isinstance(tables, str | os.PathLike):
        tables = read_manifest(Path(tables))
    if not isinstance(tables, Mapping) or not tables:
        raise InputError(
            f"tables must be a dict such as {{'churn': (X, y)}}, or a folder with {MANIFEST}."
        )
    for task, name in metric.items() if isinstance(metric, Mapping) else ():
        if task not in METRICS:
            raise unknown_name("task", task, METRICS)
        _built_in(name)
    return {str(name): partial(_open, given, metric) for name, given in tables.items()}


def read_manifest(path: Path) -> dict[str, tuple[Path, str, dict[str, str]]]:
    """A folder's tables, as `compare` takes them in a dict."""
    path = path / MANIFEST if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"There is no {path}. A folder of tables needs a {MANIFEST} with the columns name and "
            "target."
        )
    cells = TableFile(path).read().rename(columns=lambda name: "_".join(name.lower().split()))
    manifest = cells.astype(object).where(cells.notna(), "").map(lambda cell: str(cell).strip())
    lacking = [name for name in _DETAILS if name not in manifest]
    # Other columns, such as notes, are left alone unless they look like a slip of the pen.
    for column in manifest.columns.difference(list(_DETAILS)):
        if near := get_close_matches(column, lacking, n=1, cutoff=0.8):
            raise InputError(f"{path} has a column {column!r}. Did you mean {near[0]!r}?")
    if "task" in manifest:
        manifest["task"] = manifest["task"].str.lower()
    for column in "name", "target":
        if column not in manifest or not all(manifest[column]):
            raise InputError(f"{path} needs a column {column!r}, with a value for each table.")
    if len(repeated := manifest["name"][manifest["name"].duplicated()]):
        raise InputError(f"{path} names {listed(repeated)} more than once.")
    tables = {}
    for row in manifest.to_dict("records"):
        files = (path.parent / f"{row['name']}{suffix}" for suffix in (*_SUFFIXES, ""))
        if not (file := next(filter(Path.exists, files), None)):
            raise InputError(
                f"{path} names {row['name']!r}, but there is no Parquet, CSV or Excel file of that "
                "name beside it."
            )
        details = {name: row[name] for name in _DETAILS if row.get(name)}
        tables[row["name"]] = file, row["target"], details
    return tables


def _open(given: Any, metric: str | Mapping[str, str] | None) -> Table:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise InputError("It must be a pair (X, y), where y may name a column of X.")
    X, y, details = given[0], given[1], given[2] if len(given) == 3 else {}
    if not isinstance(details, Mapping):
        raise InputError("After X and y may only come a dict, such as {'task': 'regression'}.")
    if unknown := [name for name in details if name not in _DETAILS]:
        raise unknown_name("detail of a table", unknown[0], _DETAILS)
    source = as_source(read_table(X) if isinstance(X, str | os.PathLike) else X)
    folds = None
    if isinstance(source, pd.DataFrame) and FOLD_COLUMN in source:
        source, cells = take_column(source, FOLD_COLUMN, "fold")
        folds = _fold_numbers(cells)
    named = details.get("metric")
    data = read_training_data(
        source,
        Roles(y, groups=details.get("groups"), time_order=details.get("time_order")),
        task=details.get("task") or (named and implied_task(_built_in(named))),
        positive_class=details.get("positive_class"),
    )
    scorer = _scorer(named, metric, data.target.task)
    leaks = copies_of(take_column(source, y, "target")[1], data.source)
    features = data.source.drop(columns=leaks) if leaks else data.source
    return Table(features, data, scorer, folds, isinstance(X, np.ndarray) and X.ndim == 2)


def _fold_numbers(cells: Cells) -> Integers:
    """In natural order, so that fold2 is before fold10."""
    positions, keys = factorise(cells)
    labels = [key.lower() for key in keys]
    tested = sorted(
        set(labels) - _NEVER_TESTED,
        key=lambda label: re.sub(r"\d+", lambda digits: digits[0].zfill(20), label),
    )
    return np.array([tested.index(each) if each in tested else -1 for each in labels])[positions]


def _scorer(own: str | None, for_all: str | Mapping[str, str] | None, task: Task) -> Scorer:
    """Only a table's own metric says what its task is."""
    by_task = for_all if isinstance(for_all, Mapping) else {task.name: for_all}
    name = _built_in(own or by_task.get(task.name) or METRICS[task.name])
    try:
        return scorer_for(name, task)
    except InputError as cause:
        raise InputError(
            f"{cause} Give the table its task, or the study a metric by task, such as "
            f"metric={METRICS}."
        ) from None


def _built_in(metric: object) -> str:
    if not isinstance(metric, str):
        raise InputError("A study's metric is the name of a built-in one, such as 'log_loss'.")
    return find_scorer(metric).name


def shortfall(scorer: Scorer, score: float) -> float:
    """A study's error: zero is perfect. Rounding may put a perfect score a little above 1."""
    return float(np.maximum(1 - score if scorer.greater_is_better else score, 0))
