"""The command that runs a study."""

import pkgutil
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import automl
from automl._core.errors import InputError, unknown_name
from automl.cli.options import INTERRUPTED, MaxTrials, Scheduler, Verbose, on_cluster

_CLASSES = ("estimator", "classifier", "regressor")
_USUAL_CONTENDERS = {
    "automl": {},
    "boosting": {
        "classifier": "sklearn.ensemble.HistGradientBoostingClassifier",
        "regressor": "sklearn.ensemble.HistGradientBoostingRegressor",
    },
    "forest": {
        "classifier": "sklearn.ensemble.RandomForestClassifier",
        "regressor": "sklearn.ensemble.RandomForestRegressor",
    },
}


def compare(
    tables: Annotated[
        Path, Argument(metavar="FOLDER", help="With manifest.csv: each table's name and target.")
    ],
    contenders: Annotated[
        Path | None,
        Option(help="A TOML file. [default: automl, and scikit-learn's boosting and forest]"),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the runs and the results.")] = Path("study"),
    seeds: Annotated[int, Option(help="Splits of each table.")] = 3,
    time_budget: Annotated[float | None, Option(help="Seconds for each fit. [default: 60]")] = None,
    max_trials: MaxTrials = None,
    metric: Annotated[
        str | None, Option(help="For all tables. [default: 1 - AUC, log loss or RMSE]")
    ] = None,
    time_limit: Annotated[
        float | None, Option(help="Seconds after which a run fails. [default: 2 budgets + 15]")
    ] = None,
    memory_limit_mb: Annotated[
        float | None, Option(help="Above this a run fails. [default: its share of what is free]")
    ] = None,
    cores_per_run: Annotated[int, Option(help="The cores that each run may use.")] = 1,
    n_jobs: Annotated[int, Option(help="The cores for all runs together; -1 is all.")] = -1,
    scheduler: Scheduler = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run failures again.")] = False,
    verbose: Verbose = True,
) -> None:
    """Rank contenders on a folder of tables, and write the runs, the standings and a report."""
    from automl.comparison.folder import RESULTS

    entries = _read_toml(contenders) if contenders else _USUAL_CONTENDERS
    if contenders:  # it may name a module that lies beside it
        sys.path.append(str(contenders.resolve().parent))
    try:
        with on_cluster(scheduler):
            results = automl.compare(
                tables,
                {name: _contender(name, entry) for name, entry in entries.items()},
                seeds=seeds,
                time_budget=time_budget,
                max_trials=max_trials,
                metric=metric,
                time_limit=time_limit,
                memory_limit_mb=memory_limit_mb,
                cores_per_run=cores_per_run,
                n_jobs=n_jobs,
                out=out,
                retry_failed=retry_failed,
                verbose=verbose,
            )
    except KeyboardInterrupt:
        print(f"Interrupted. The finished runs are in {out}; the same command resumes.")
        raise typer.Exit(INTERRUPTED) from None
    print(f"{results}\nWrote {', '.join(RESULTS)} to {out}.")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as cause:
        raise InputError(f"Cannot read the contenders in {path}: {cause}") from None


def _contender(name: str, entry: Any) -> Any:
    if not isinstance(entry, dict):
        raise InputError(f"Each contender needs a heading, such as [automl], above {name} = ...")
    if not (paths := [entry[key] for key in _CLASSES if key in entry]):
        return entry
    if unknown := [key for key in entry if key not in (*_CLASSES, "params")]:
        raise unknown_name(f"key of contender {name!r}:", unknown[0], (*_CLASSES, "params"))
    try:
        estimators = [pkgutil.resolve_name(path)(**entry.get("params", {})) for path in paths]
    except (ImportError, AttributeError, TypeError, ValueError) as cause:
        raise InputError(f"Contender {name!r} cannot be made: {cause}") from None
    return estimators[0] if len(estimators) == 1 else estimators
