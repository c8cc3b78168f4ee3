"""The folder that keeps a study, so that the same call can resume it.

runs.jsonl     a line per finished run, under a digest of all that its result depends on
runs.csv, standings.csv, report.html
               the results of the latest call that came to its end
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from automl._core.errors import InputError
from automl.io.json_lines import append_line, read_lines
from automl.io.locking import locking
from automl.io.writing import check_writable

RUNS, STANDINGS, REPORT = RESULTS = "runs.csv", "standings.csv", "report.html"
_JOURNAL, _LOCK = "runs.jsonl", "study.lock"


class Journal:
    """The finished runs by their digests. Without a folder it only remembers them."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / _JOURNAL
        self.runs: dict[str, dict[str, Any]] = {}
        if self._path:
            self.runs.update(read_lines(self._path, lambda line: (line["key"], dict(line["run"]))))

    def add(self, key: str, run: dict[str, Any]) -> None:
        self.runs[key] = run
        if not self._path:
            return
        try:
            append_line(self._path, {"key": key, "run": run})
        except OSError as cause:
            raise InputError(f"Cannot write {self._path}: {cause.strerror}") from cause


def check_folder(folder: Path) -> None:
    for name in (_JOURNAL, *RESULTS):
        check_writable(folder / name)
        if (folder / name).exists() and not (folder / _JOURNAL).exists():
            raise InputError(
                f"{folder / name} is in the way, and is no study's. Choose another folder."
            )


@contextmanager
def open_journal(folder: Path | None) -> Iterator[Journal]:
    if folder is None:
        yield Journal(None)
        return
    with locking(folder / _LOCK, "study"):
        (folder / _JOURNAL).touch()
        yield Journal(folder)
