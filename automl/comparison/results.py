"""What a study returns."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from automl._core.errors import InputError, listed
from automl.comparison.folder import RUNS
from automl.comparison.page import render_page
from automl.comparison.statistics import Scoreboard
from automl.io.files import FilePath
from automl.io.writing import check_writable, write_page

_KEYS = ["table", "contender", "seed"]
_PHRASES = {
    "worse": "is significantly better than",
    "better": "is, head to head, significantly worse than",
    "no clear difference": "cannot be told apart from",
}
_COLUMNS = [
    *_KEYS,
    "error",
    "fit_seconds",
    "failure",
    "task",
    "metric",
    "baseline_error",
    "expected_error",
    "predict_seconds",
    "peak_mb",
    "inputs",
]


class Comparison:
    """The runs of a study, and what follows from them.

    `automl.compare` returns one. It can also be made from a study's folder, or from any
    DataFrame or CSV file with the columns table, contender and error.

    Attributes:
        runs: A row per table, contender and seed. A run that failed has no error.
    """

    __module__ = "automl"

    def __init__(self, runs: pd.DataFrame | FilePath) -> None:
        self.runs = _checked(_read(Path(runs)) if isinstance(runs, str | PathLike) else runs)
        self._board = Scoreboard.of(self.runs)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """A row per contender, best first. `p_value` is that of its difference from the first."""
        board, by_contender = self._board, self.runs.groupby("contender")
        is_best = board.shortfalls.eq(board.shortfalls.min(axis=1), axis=0)
        has_finished = self.runs.groupby(["table", "contender"])["error"].count().unstack() > 0
        columns = {
            "mean_rank": board.ranks.mean(),
            "error_ratio": np.exp(board.log_ratios.mean()),
            **board.intervals(),
            "wins": (is_best & has_finished).sum(),
            "failures": board.n_failures.sum(),
            "fit_seconds": by_contender["fit_seconds"].mean(),
            "p_value": board.p_values[board.order[0]],
            "versus_first": pd.Series({each: board.versus_first(each) for each in board.order}),
        }
        return pd.DataFrame(columns).loc[board.order].rename_axis("contender")

    @property
    def p_values(self) -> pd.DataFrame:
        """For each pair of contenders: Wilcoxon's test over the tables, with Holm's correction."""
        return self._board.p_values

    @property
    def verdict(self) -> str:
        """What can be concluded, in words."""
        board, n_tables = self._board, len(self._board.errors)
        first, *others = board.order
        tables = f"{n_tables} table{'s' * (n_tables > 1)}"
        if self.runs["error"].isna().all():
            return f"Every run failed. The first cause was: {self.runs['failure'].iloc[0]}"
        if not others:
            return f"{first!r} is the only contender, on {tables}."
        mean_ranks = self.standings["mean_rank"]
        leaders = mean_ranks.index[mean_ranks == mean_ranks.min()]
        verb = "has" if len(leaders) == 1 else "share"
        sentences = [f"{listed(leaders)} {verb} the best mean rank over {tables}."]
        if board.has_too_few_tables:
            needs = f"a test of {len(board.order)} contenders needs at least {board.tables_needed}"
            sentences.insert(0, f"Too few tables to tell: {needs}.")
        groups = self.standings.groupby("versus_first").groups
        for outcome, text in _PHRASES.items():
            if outcome in groups:
                sentences.append(f"{first!r} {text} {listed(groups[outcome])}.")
        if n_failed := self.runs["error"].isna().sum():
            sentences.append(f"{n_failed} of {len(self.runs)} runs failed, which ranks last.")
        return " ".join(sentences)

    def report(self, path: FilePath = "study.html") -> Path:
        """Write one page that works offline."""
        check_writable(path := Path(path))
        write_page(render_page(self, self._board), path)
        return path

    def __repr__(self) -> str:
        table = self.standings.rename_axis(None).to_string(float_format="{:.4g}".format, na_rep="")
        return f"{table}\n{self.verdict}"


def _read(path: Path) -> pd.DataFrame:
    """A name such as None or 007 stays as it is."""
    try:
        return pd.read_csv(
            path / RUNS if path.is_dir() else path,
            dtype={"table": str, "contender": str},
            keep_default_na=False,
            na_values=[""],
        )
    except (OSError, ValueError) as cause:
        raise InputError(f"Cannot read the runs in {path}: {cause}") from None


def _checked(runs: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(runs, pd.DataFrame) or not {"table", "contender", "error"} <= set(runs):
        found = f" It has {listed(runs.columns)}." if isinstance(runs, pd.DataFrame) else ""
        raise InputError(
            "The runs must be a DataFrame, or a CSV file with commas, with the columns table, "
            f"contender and error.{found}"
        )
    if runs.empty:
        raise InputError("There are no runs.")
    runs = runs.reindex(columns=_COLUMNS).reset_index(drop=True).fillna({"seed": 0})
    if runs[_KEYS].isna().any(axis=None):
        raise InputError("Every run must name its table and its contender.")
    try:
        runs = runs.astype({"table": str, "contender": str, "seed": int, "error": float})
    except (TypeError, ValueError) as cause:
        raise InputError(f"Seeds and errors must be numbers: {cause}") from None
    if len(impossible := runs[(runs["error"] < 0) | np.isinf(runs["error"])]):
        table, contender, error = impossible.iloc[0][["table", "contender", "error"]]
        raise InputError(
            f"{contender!r} has an error of {error} on {table!r}. An error must be "
            "finite and 0 or more, and lower is better. For AUC, pass 1 - AUC."
        )
    for table, metrics in runs.dropna(subset="metric").groupby("table")["metric"].unique().items():
        if len(metrics) > 1:
            raise InputError(f"The errors on {table!r} are of several metrics: {listed(metrics)}.")
    counts = runs.groupby(_KEYS).size().unstack("contender", fill_value=0).stack()
    if len(wrong := counts.loc[counts.to_numpy() != 1].reset_index()):
        table, seed, contender, n_runs = wrong.iloc[0]
        raise InputError(
            f"{contender!r} has {n_runs} runs on {table!r} with seed {seed}. Each contender needs "
            "one for every table and seed; one that failed has a row without an error. Beside "
            "one published error per table, keep only the seed with the same split."
        )
    causes = runs["failure"].astype(object).where(runs["failure"].notna(), "no result")
    return runs.assign(failure=causes.where(runs["error"].isna(), None))
