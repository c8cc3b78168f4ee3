"""How errors and warnings reach the user."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_MOST_NAMES_SHOWN = 20
_LONGEST_QUOTE = 60
_collected: ContextVar[list[str]] = ContextVar("warnings")
_is_silent: ContextVar[bool] = ContextVar("silence", default=False)


class InputError(ValueError):
    """The data or an option is wrong. The message names the cause."""


class DataWarning(UserWarning):
    """The run goes on, but something about the data deserves a look."""


def warn(message: str, example: str = "") -> None:
    """Draw a `DataWarning` at the caller's line. The `example` is shown, but never kept."""
    _collected.get([]).append(message)
    if _is_silent.get():
        return
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("automl."):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"{message} {example}".strip(), DataWarning, stacklevel=level)


@contextmanager
def collecting_warnings(*, silently: bool = False) -> Iterator[list[str]]:
    """The messages that `warn` is given meanwhile, in this thread."""
    token, silence = _collected.set(messages := list[str]()), _is_silent.set(silently)
    try:
        yield messages
    finally:
        _collected.reset(token)
        _is_silent.reset(silence)


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")


def listed(names: Iterable[object]) -> str:
    """The names, quoted and cut short if there are many."""
    shown = [quoted(name) if isinstance(name, str) else repr(name) for name in names]
    hidden = len(shown) - _MOST_NAMES_SHOWN
    return ", ".join(shown[:_MOST_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    known = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    typed = str(name).lower()
    longer = [each for each in by_lower_case if each.startswith((f"{typed}_", f"{typed}("))]
    nearest = longer or get_close_matches(typed, by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from {listed(known)}.")
