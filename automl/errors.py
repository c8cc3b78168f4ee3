"""How mistakes and doubts reach the user."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_SHOWN = 20


class InputError(ValueError):
    """The data or an option is wrong. The message names the cause."""


class DataWarning(UserWarning):
    """The run goes on, but something about the data deserves a look."""


def listed(names: Iterable[object]) -> str:
    """The names, quoted and cut short if there are many."""
    quoted = [repr(name) for name in names]
    hidden = len(quoted) - _MOST_NAMES_SHOWN
    return ", ".join(quoted[:_MOST_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if any is near."""
    known = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from {listed(known)}.")
