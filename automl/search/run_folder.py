"""The folder that keeps a run, so that the same call can resume it.

run.json       what the run is of, and what it decided before the first trial
trials.jsonl   a line per finished trial, appended after its model is safe; the latest counts
models/        the models that are still of use, with their predictions
study.log      the Optuna study, for optuna-dashboard; made again from the lines on every start
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import optuna
from optuna.storages.journal import JournalFileBackend

from automl._core.errors import InputError, warn
from automl.io.json_lines import append_line, read_lines
from automl.io.locking import locking
from automl.io.writing import check_writable, replacing
from automl.model import archive
from automl.model.migrations import FORMAT_VERSION
from automl.model.results import Entry
from automl.search.evaluation import Outcome
from automl.search.problem import Problem
from automl.search.study import create_study

MANIFEST = "run.json"
_TRIALS, _MODELS, _STUDY, _LOCK = "trials.jsonl", "models", "study.log", "run.lock"
# From the identity of a format 2 run and the parameters of its trials to its identity now.
Upgrade: TypeAlias = Callable[[dict[str, Any], list[dict[str, Any]]], dict[str, Any]]


@dataclass(frozen=True)
class Record:
    """A finished trial."""

    number: int
    entry: Entry
    asked: dict[str, Any]  # its parameters in the study
    state: str  # the name of an Optuna state
    value: float | None  # what the sampler is told
    is_evicted: bool = False  # its model is gone on purpose


class _AlreadyLocked:
    """Optuna's own lock is a file that would outlive a killed run. The folder's lock serves."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


@contextmanager
def open_run_folder(
    path: Path, identity: dict[str, Any], upgrade: Upgrade, *, overwrite: bool
) -> Iterator[RunFolder]:
    """Lock the folder and check that it is this run's. The lock dies with the process."""
    check_writable(path / MANIFEST)
    with locking(path / _LOCK, "run"):
        yield RunFolder(path, identity, upgrade, overwrite=overwrite)


class RunFolder:
    def __init__(
        self, path: Path, identity: dict[str, Any], upgrade: Upgrade, *, overwrite: bool
    ) -> None:
        self._path = path
        self._identity = json.loads(json.dumps(identity))
        self._overwrite = overwrite
        self._study: optuna.Study | None = None
        self._has_warned = False
        self.decided: dict[str, Any] = {} if overwrite else self._read_manifest(upgrade)
        self.records: dict[int, Record] = self._read_records() if self.decided else {}

    @property
    def seconds_spent(self) -> float:
        return max((record.entry.finished_at for record in self.records.values()), default=0.0)

    def begin(self, problem: Problem, decided: dict[str, Any]) -> None:
        """Called once all input has been checked: only now is an earlier run replaced."""
        with self._surviving_a_full_disk():
            if self._overwrite:
                (self._path / _TRIALS).unlink(missing_ok=True)
                for model in (self._path / _MODELS).glob(_model_name("*")):
                    model.unlink()
            manifest = {"format_version": FORMAT_VERSION, "identity": self._identity}
            manifest["decided"] = decided
            with replacing(self._path / MANIFEST) as file:
                file.write(json.dumps(manifest, indent=1).encode())
            (self._path / _MODELS).mkdir(exist_ok=True)
            for leftover in (self._path / _MODELS).glob(".*.partial"):
                leftover.unlink()
            (self._path / _STUDY).unlink(missing_ok=True)
            journal = JournalFileBackend(str(self._path / _STUDY), _AlreadyLocked())  # type: ignore[arg-type]
            self._study = create_study(problem, storage=optuna.storages.JournalStorage(journal))

    def save(self, record: Record, outcome: Outcome | None) -> None:
        if outcome and outcome.member.is_external:
            return  # its model is code, so a resumed run fits it again
        with self._surviving_a_full_disk():
            if outcome:
                archive.write(outcome, self._model_path(record.number))
            self._append(record)

    def load(self, number: int) -> Outcome | None:
        """None if the file is gone or damaged."""
        with suppress(Exception):
            outcome: Outcome = archive.read(self._model_path(number))
            return outcome
        return None

    def evict(self, number: int) -> None:
        with self._surviving_a_full_disk():
            self._model_path(number).unlink(missing_ok=True)
            if number in self.records:
                self._append(replace(self.records[number], is_evicted=True))

    def show(self, trial: optuna.trial.FrozenTrial) -> None:
        study, self._study = self._study, None  # after a failed write, the log is left as it is
        with self._surviving_a_full_disk():
            if study:
                study.add_trial(trial)
                self._study = study

    def _append(self, record: Record) -> None:
        append_line(self._path / _TRIALS, asdict(record))
        self.records[record.number] = record

    def _model_path(self, number: int) -> Path:
        return self._path / _MODELS / _model_name(number)

    def _read_manifest(self, upgrade: Upgrade) -> dict[str, Any]:
        remedy = "Choose another folder, or pass --overwrite (overwrite=True) to replace it."
        if not (self._path / MANIFEST).exists():
            if taken := [name for name in (_TRIALS, _STUDY) if (self._path / name).exists()]:
                raise InputError(
                    f"{self._path / taken[0]} is in the way, and is no run's. {remedy}"
                )
            return {}
        try:
            manifest = json.loads((self._path / MANIFEST).read_text("utf-8"))
            identity, decided = manifest["identity"], dict(manifest["decided"])
            if manifest["format_version"] < FORMAT_VERSION:
                identity = upgrade(identity, [each.asked for each in self._read_records().values()])
            own = self._identity
            differing = [name for name in own | identity if identity.get(name) != own.get(name)]
            if manifest["format_version"] > FORMAT_VERSION:
                differing = ["version of automl"]
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{self._path / MANIFEST} is damaged, or is no run's. {remedy}"
            ) from None
        if differing:
            raise InputError(
                f"{self._path} holds a run that differs in its {', '.join(differing)}. {remedy}"
            )
        return decided

    def _read_records(self) -> dict[int, Record]:
        return {each.number: each for each in read_lines(self._path / _TRIALS, _as_record)}

    @contextmanager
    def _surviving_a_full_disk(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as cause:
            if not self._has_warned:
                warn("Not every trial could be saved; resuming fits some again.", str(cause))
            self._has_warned = True


def _as_record(fields: Any) -> Record:
    return Record(**fields | {"entry": Entry(**fields["entry"])})


def _model_name(number: int | str) -> str:
    return f"trial-{number}.automl"
