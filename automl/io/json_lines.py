"""Files that grow by a record at a time, and that a kill may leave with half a line."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

_Record = TypeVar("_Record")


def append_line(path: Path, fields: dict[str, Any]) -> None:
    """Returns once it is on the disk."""
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{json.dumps(fields)}")  # on its own line, even after half of one
        file.flush()
        os.fsync(file.fileno())


def read_lines(path: Path, as_record: Callable[[Any], _Record]) -> Iterator[_Record]:
    """Skips a line that is cut short or is no record, so that its work is done again."""
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError, TypeError, LookupError):
            yield as_record(json.loads(line))
