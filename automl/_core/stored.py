"""The classes that a file may hold. A file knows each by a tag, which outlives a rename."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

_Class = TypeVar("_Class")

TAGS: dict[type, str] = {}


@dataclass_transform(frozen_default=True, eq_default=False)
def stored(tag: str, *, eq: bool = False) -> Callable[[type[_Class]], type[_Class]]:
    """Makes a frozen dataclass. Changing its fields needs a step in model/migrations.py."""
    return lambda cls: tagged(tag, dataclass(frozen=True, eq=eq)(cls))


def tagged(tag: str, cls: type[_Class]) -> type[_Class]:
    """For a named tuple, which a kernel can take."""
    assert tag not in TAGS.values(), f"the tag {tag} is taken"
    TAGS[cls] = tag
    return cls


def require(is_sound: object, otherwise: str) -> None:
    """For what is read from a file."""
    if not is_sound:
        raise ValueError(otherwise)
