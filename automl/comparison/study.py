"""The entry point of a study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import pandas as pd

from automl._core.deadline import Deadline, sigterm_as_interrupt
from automl._core.errors import InputError, collecting_warnings, warn
from automl._core.settings import POSITIVE, whole
from automl.comparison.contenders import Allowance, Contender, Measures, Search, read_contenders
from automl.comparison.dispatch import Dispatcher
from automl.comparison.folder import REPORT, RUNS, STANDINGS, Journal, check_folder, open_journal
from automl.comparison.identity import identify
from automl.comparison.results import Comparison
from automl.comparison.tables import Opener, find_tables
from automl.io.files import FilePath
from automl.io.writing import write_csv
from automl.learners.warmup import warm_up
from automl.report.progress import Display, open_display
from automl.report.summary import COMPILING
from automl.training.options import DEFAULT_TIME_BUDGET, JOBS
from automl.training.run_identity import digest

_BUDGETS_ALLOWED, _SECONDS_OF_GRACE, _SECONDS_WITHOUT_A_BUDGET = 2, 15, 3600
_SECONDS_BETWEEN_UPDATES = 0.5


def compare(
    tables: Mapping[str, Any] | FilePath,
    contenders: Mapping[str, Any],
    *,
    seeds: int = 3,
    time_budget: float | None = None,
    max_trials: int | None = None,
    metric: str | Mapping[str, str] | None = None,
    time_limit: float | None = None,
    memory_limit_mb: float | None = None,
    cores_per_run: int = 1,
    n_jobs: int = -1,
    out: FilePath | None = None,
    retry_failed: bool = False,
    verbose: bool = True,
) -> Comparison:
    """Run every contender on the same splits of every table, and rank them.

    Args:
        tables: `{name: (X, y)}`, with X and y as in `fit`, or a folder with manifest.csv. A dict
            after y may give the task, metric, positive_class, groups or time_order.
        contenders: By name: a dict of options of `fit`, a scikit-learn estimator, or a pair of a
            classifier and a regressor.
        seeds: How many times each table is split into two thirds to fit and one third to test.
        time_budget: Seconds for each fit; 60 unless `max_trials` is given.
        max_trials: The most configurations for each fit. Alone, it makes the study repeatable.
        metric: A built-in metric's name, or a dict of them by task. By default the error is
            1 - AUC for two classes, log loss for more, and RMSE for regression.
        time_limit: Seconds after which a run is ended and has failed. By default it is twice the
            budget and 15 more, or an hour if there is no budget.
        memory_limit_mb: Likewise for memory. By default, runs share what is free.
        cores_per_run: The cores that each run may use.
        n_jobs: The cores for all runs together; -1 for all that there are.
        out: A folder that keeps each run as it ends. A later call runs only what it lacks.
        retry_failed: Whether the failed runs in that folder are run again.
        verbose: Whether to show progress.

    Raises:
        InputError: A table, a contender or an option is wrong. This comes before any run.
    """
    whole(1).check("seeds", seeds)
    JOBS.check("n_jobs", n_jobs)
    terms = _Terms(time_budget, max_trials, time_limit, memory_limit_mb, cores_per_run)
    entrants, openers = read_contenders(contenders), find_tables(tables, metric)
    if folder := None if out is None else Path(out):
        check_folder(folder)
    with (
        open_display(verbose=verbose) as display,
        sigterm_as_interrupt(),
        Dispatcher(n_jobs, cores_per_run) as dispatcher,
    ):
        cells = list(_plan(openers, entrants, seeds, terms))
        with open_journal(folder) as journal:
            due = _still_due(cells, journal, display, retry_failed=retry_failed)
            if due and dispatcher.is_local:  # once and on all cores, rather than in each host
                warm_up(lambda: display.say(COMPILING))
            _run_all(_tasks(due, openers, entrants, terms), len(due), dispatcher, journal, display)
            results = Comparison(pd.DataFrame([journal.runs[cell.key] for cell in cells]))
            if folder:
                write_csv([results.runs], folder / RUNS)
                write_csv([results.standings.reset_index()], folder / STANDINGS)
                results.report(folder / REPORT)
    return results


@dataclass(frozen=True)
class _Terms:
    """The same for every run, and part of what each result depends on."""

    time_budget: float | None
    max_trials: int | None
    time_limit: float | None
    memory_limit_mb: float | None
    cores_per_run: int

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            allowed = whole(1) if name in ("max_trials", "cores_per_run") else POSITIVE
            if value is not None:
                allowed.check(name, value)

    def allowance(self, contender: Contender, seed: int) -> Allowance:
        """A contender with a number of trials of its own gets no clock, and so is repeatable."""
        options = contender.options if isinstance(contender, Search) else {}
        budget, trials = options.get("time_budget"), options.get("max_trials")
        if not budget and not trials:
            budget, trials = self.time_budget, self.max_trials
        seconds = float(budget) if budget else None if trials else DEFAULT_TIME_BUDGET
        return Allowance(seed, seconds, trials and int(trials), int(self.cores_per_run))

    def limits(self, allowance: Allowance) -> tuple[float, float | None]:
        """In seconds and in bytes."""
        seconds = self.time_limit or _SECONDS_WITHOUT_A_BUDGET
        if (budget := allowance.time_budget or self.time_budget) and not self.time_limit:
            seconds = _BUDGETS_ALLOWED * budget + _SECONDS_OF_GRACE
        return float(seconds), self.memory_limit_mb and self.memory_limit_mb * 2.0**20


class _Cell(NamedTuple):
    key: str  # a digest of all that the result depends on
    table: str
    contender: str
    seed: int
    task: str
    metric: str
    baseline_error: float
    table_identity: str

    @property
    def place(self) -> tuple[str, str, int]:
        return self.table, self.contender, self.seed

    def as_run(self, measures: Measures) -> dict[str, Any]:
        names = "table", "contender", "seed", "task", "metric", "baseline_error"
        return {name: getattr(self, name) for name in names} | measures


class _Task(NamedTuple):
    cell: _Cell
    pickled: bytes
    limits: tuple[float, float | None]


def _plan(
    openers: dict[str, Opener], entrants: dict[str, Contender], n_seeds: int, terms: _Terms
) -> Iterator[_Cell]:
    """Reads every table, so that a mistake in the last one shows before the first run."""
    identities = {name: _identity(name, each) for name, each in entrants.items()}
    for name, opener in openers.items():
        try:
            with collecting_warnings(silently=True) as warnings:
                table = opener()
            baselines = [table.baseline_error(seed) for seed in table.seeds(n_seeds)]
        except InputError as cause:
            raise InputError(f"Table {name!r}: {cause}") from None
        for message in warnings:
            warn(f"Table {name!r}: {message}")
        for seed, baseline in enumerate(baselines):
            split = digest(table.identity, *table.rows(seed))
            for who, contender in entrants.items():
                allowance = terms.allowance(contender, seed)
                key = digest(name, who, split, identities[who], allowance, terms.limits(allowance))
                about = table.data.target.task.name, table.scorer.name, baseline, table.identity
                yield _Cell(key, name, who, seed, *about)


def _identity(name: str, contender: Contender) -> str:
    try:
        cloudpickle.dumps(contender)
        return identify(contender.identity())
    except Exception as cause:  # its own get_params or pickling may raise anything
        raise InputError(f"Contender {name!r} cannot be copied for its runs: {cause}") from cause


def _still_due(
    cells: list[_Cell], journal: Journal, display: Display, *, retry_failed: bool
) -> list[_Cell]:
    kept = {key for key, run in journal.runs.items() if not (retry_failed and "failure" in run)}
    due = [cell for cell in cells if cell.key not in kept]
    display.say(f"{len(cells)} runs, of which {len(cells) - len(due)} are done already.")
    earlier = {(run["table"], run["contender"], run["seed"]) for run in journal.runs.values()}
    changed = (cell for cell in due if cell.place in earlier and cell.key not in journal.runs)
    for contender, n_runs in Counter(cell.contender for cell in changed).items():
        display.say(
            f"{n_runs} earlier runs of {contender!r} had other settings or data, and are not used."
        )
    return due


def _tasks(
    cells: list[_Cell], openers: dict[str, Opener], entrants: dict[str, Contender], terms: _Terms
) -> Iterator[_Task]:
    for name in dict.fromkeys(cell.table for cell in cells):
        with collecting_warnings(silently=True):
            table = openers[name]()
        for cell in (each for each in cells if each.table == name):
            if table.identity != cell.table_identity:
                raise InputError(f"Table {name!r} changed while the study ran. Start it again.")
            contender = entrants[cell.contender]
            allowance = terms.allowance(contender, cell.seed)
            task = partial(contender.measure, table.split(cell.seed), allowance)
            yield _Task(cell, cloudpickle.dumps(task), terms.limits(allowance))


def _run_all(
    tasks: Iterator[_Task], n_tasks: int, dispatcher: Dispatcher, journal: Journal, display: Display
) -> None:
    running: dict[Future[Measures], _Cell] = {}
    clock, n_done = Deadline(), 0
    while n_done < n_tasks:
        while len(running) < dispatcher.n_slots and (task := next(tasks, None)):
            running[dispatcher.submit(task.pickled, *task.limits)] = task.cell
        for future in wait(running, _SECONDS_BETWEEN_UPDATES, FIRST_COMPLETED).done:
            cell, measures = running.pop(future), future.result()
            journal.add(cell.key, cell.as_run(measures))
            n_done += 1
            if failure := measures.get("failure"):
                display.say(f"{cell.contender} failed on {cell.table}, seed {cell.seed}: {failure}")
        left = (
            f", about {clock.seconds_spent * (n_tasks / n_done - 1):.0f} s left" if n_done else ""
        )
        now = "".join(f"; {cell.contender} on {cell.table}" for cell in list(running.values())[:2])
        display.update(f"{n_done} of {n_tasks} runs{left}{now}", n_done / n_tasks)
