"""The values that hyperparameters may take.

A learner's settings are a dataclass whose fields are annotated with these types. The estimators
and the search space both check against them, so a limit is stated once.
"""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, TypeAlias, TypeVar, dataclass_transform, get_type_hints

import numpy as np

from automl._core.errors import InputError

_Class = TypeVar("_Class")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[_Class]) -> type[_Class]:
    """A dataclass of keywords that compares and prints as scikit-learn's estimators do."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@dataclass(frozen=True)
class Allowed:
    description: str
    accepts: Callable[[Any], bool]

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise InputError(f"{name} must be {self.description}, not {value!r}.")

    def or_else(self, other: "Allowed") -> "Allowed":
        either = f"{self.description}, or {other.description}"
        return Allowed(either, lambda value: self.accepts(value) or other.accepts(value))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(least: int, most: float = math.inf) -> Allowed:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return Allowed(
        f"a whole number {span}",
        lambda value: is_number(value) and least <= value <= most and isinstance(value, Integral),
    )


def one_of(*choices: str | None) -> Allowed:
    description = " or ".join(map(repr, choices))
    return Allowed(description, lambda value: isinstance(value, str | None) and value in choices)


ANYTHING = Allowed("anything", lambda _: True)
SHARE = Allowed("a share above 0 and up to 1", lambda value: is_number(value) and 0 < value <= 1)
PROPORTION = Allowed("a number from 0 to 1", lambda value: is_number(value) and 0 <= value <= 1)
POSITIVE = Allowed("a number above 0", lambda value: is_number(value) and value > 0)
_NOT_NEGATIVE = Allowed("a number of at least 0", lambda value: is_number(value) and value >= 0)
SWITCH = Allowed("true or false", lambda value: isinstance(value, bool | np.bool_))

Count: TypeAlias = Annotated[int, whole(1)]
CountFromTwo: TypeAlias = Annotated[int, whole(2)]
OptionalCount: TypeAlias = Annotated[int | None, whole(1).or_else(one_of(None))]
LeafCount: TypeAlias = Annotated[int | None, whole(2).or_else(one_of(None))]
Share: TypeAlias = Annotated[float, SHARE]
Proportion: TypeAlias = Annotated[float, PROPORTION]
Positive: TypeAlias = Annotated[float, POSITIVE]
NotNegative: TypeAlias = Annotated[float, _NOT_NEGATIVE]
Switch: TypeAlias = Annotated[bool, SWITCH]
FeatureCount: TypeAlias = Annotated[
    float | str | None, SHARE.or_else(whole(1)).or_else(one_of("sqrt", "log2", None))
]


@cache
def allowed_values(settings_type: type) -> dict[str, Allowed]:
    """What each annotated field of a settings class accepts."""
    hints = get_type_hints(settings_type, include_extras=True)
    return {
        name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")
    }


def check_settings(settings: Any) -> None:
    for name, allowed in allowed_values(settings.__class__).items():
        allowed.check(name, getattr(settings, name))


def seed_from(random_state: Any) -> int:
    """A seed from what scikit-learn accepts as `random_state`; None gives a fresh one."""
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    whole(0).or_else(one_of(None)).check("random_state", random_state)
    return secrets.randbits(32) if random_state is None else int(random_state)


def count_features(max_features: float | str | None, n_features: int) -> int:
    """How many of the features a `FeatureCount` stands for. An integer counts; a float shares."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        count = math.sqrt(n_features) if max_features == "sqrt" else math.log2(n_features)
    else:
        count = max_features if isinstance(max_features, Integral) else max_features * n_features
    return min(max(int(count), 1), n_features)
