"""The classes that a file may hold. A file knows each by a tag, which outlives a rename."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[_Class], _Class]:
    """For a dataclass or named tuple. Changing its fields needs a step in model/migrations.py."""

    def register(cls: _Class) -> _Class:
        assert tag not in TAGS.values(), f"the tag {tag} is taken"
        TAGS[cls] = tag
        return cls

    return register


def require(is_sound: object, otherwise: str) -> None:
    """For what is read from a file."""
    if not is_sound:
        raise ValueError(otherwise)
