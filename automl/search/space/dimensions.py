"""One hyperparameter's entry in a search space: a value, a list of choices, or a range."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, get_args

import numpy as np
from optuna import Trial

from automl._core.errors import InputError, unknown_name
from automl._core.settings import ANYTHING, SWITCH, Allowed, is_number, one_of
from automl.metrics.scorers import Loss

# What a `when` may ask about the table, besides the hyperparameters declared before it.
FACTS = {
    "task": one_of("classification", "regression"),
    "metric_loss": one_of(*get_args(Loss)),
} | dict.fromkeys(
    [
        "has_many_classes",
        "is_imbalanced",
        "has_categories",
        "has_many_levels",
        "has_category_pairs",
        "has_codes",
        "has_number_pairs",
        "is_skewed",
        "may_suit_logarithms",
        "may_have_a_trend",
        "has_negative_target",
        "is_wide",
        "has_few_rows_per_feature",
    ],
    SWITCH,
)
_KEYS = ("low", "high", "log", "choices", "when")


@dataclass(frozen=True, kw_only=True)
class _Conditional:
    when: Mapping[str, tuple[Any, ...]]  # for each name, the values of which it must have one

    def applies(self, known: Mapping[str, object]) -> bool:
        return all(name in known and known[name] in values for name, values in self.when.items())

    def may_apply(self, known: Mapping[str, object]) -> bool:
        """Whether nothing that is known rules it out."""
        return all(known[name] in values for name, values in self.when.items() if name in known)


@dataclass(frozen=True, kw_only=True)
class Choices(_Conditional):
    values: tuple[Any, ...]

    @property
    def _keys(self) -> list[Any]:
        return list(map(storable, self.values))

    def suggest(self, trial: Trial, name: str) -> Any:
        if len(self.values) == 1:
            return self.values[0]
        return self.values[self._keys.index(trial.suggest_categorical(name, self._keys))]

    def in_turn(self, turn: int) -> Any:
        return self._keys[turn % len(self.values)]

    def nearest(self, value: Any) -> list[Any]:
        """What the portfolio takes: its own value if that is among these, or else the first."""
        value = self._keys[0] if value is None else _plain(value)
        return [value if value in self._keys else self._keys[0]] if len(self.values) > 1 else []


@dataclass(frozen=True, kw_only=True)
class Range(_Conditional):
    low: Any
    high: Any
    log: bool

    def suggest(self, trial: Trial, name: str) -> Any:
        if isinstance(self.low, int):
            return trial.suggest_int(name, self.low, self.high, log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)

    def nearest(self, value: Any) -> list[Any]:
        return [type(self.low)(min(max(value, self.low), self.high))] if is_number(value) else []


Dimension = Choices | Range


def read_dimension(
    name: str, entry: Any, allowed: Allowed, conditions: Mapping[str, Allowed]
) -> Dimension:
    if not isinstance(entry, Mapping):
        entry = {"choices": _as_list(entry)}
    for key in entry:
        if key not in _KEYS:
            raise unknown_name(f"key in {name}:", key, _KEYS)
    when = _read_conditions(name, entry.get("when", {}), conditions)

    keys = set(entry) - {"when"}
    if keys == {"choices"}:
        return Choices(when=when, values=_read_choices(name, entry["choices"], allowed))
    if keys - {"log"} != {"low", "high"}:
        raise InputError(f"{name} needs either choices, or both low and high.")
    low, high, log = entry["low"], entry["high"], entry.get("log", False)
    SWITCH.check(f"{name}: log", log)
    if not is_number(low) or not is_number(high):
        raise InputError(f"{name}: low and high must be numbers, not {low!r} and {high!r}.")
    # Whole bounds mean whole values only where a fraction between them would be refused.
    are_whole = isinstance(low, Integral) and isinstance(high, Integral)
    convert = (
        int if are_whole and (allowed is ANYTHING or not allowed.accepts(low + 0.5)) else float
    )
    for end in ("low", "high"):
        allowed.check(f"{name}: {end}", entry[end])
        allowed.check(f"{name}: {end}", convert(entry[end]))
    if low > high:
        raise InputError(f"{name}: low ({low}) is above high ({high}).")
    if log and low <= 0:
        raise InputError(f"{name}: a log range must start above 0, not at {low}.")
    return Range(when=when, low=convert(low), high=convert(high), log=bool(log))


def _read_conditions(
    name: str, when: Any, conditions: Mapping[str, Allowed]
) -> dict[str, tuple[Any, ...]]:
    if not isinstance(when, Mapping):
        raise InputError(f'{name}: when must be a table such as {{ task = "regression" }}.')
    for condition in when:
        if condition not in conditions:
            raise unknown_name(f"condition in {name}:", condition, conditions)
    return {
        key: _read_choices(f"{name}: when.{key}", _as_list(given), conditions[key])
        for key, given in when.items()
    }


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _read_choices(name: str, choices: Any, allowed: Allowed) -> tuple[Any, ...]:
    if not isinstance(choices, list | tuple) or not choices:
        raise InputError(f"{name}: choices must be a list of at least one value.")
    values = tuple(map(_plain, choices))
    for value in values:
        allowed.check(name, value)
    return values


def storable(value: Any) -> Any:
    """Optuna and the model file hold plain values; a registered learner's others go as text."""
    return value if isinstance(value, str | int | float | None) else repr(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return None if isinstance(value, str) and value == "none" else value  # TOML has no null
