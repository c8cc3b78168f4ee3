"""The geometry of the report's charts. The templates draw it, so all text stays escaped text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from automl._core.arrays import Floats

Kind: TypeAlias = Literal["line", "steps", "dots", "bars"]

_MOST_TICKS = 5
_MULTIPLES = {1e12: "T", 1e9: "B", 1e6: "M", 1e3: "k"}


class Series(NamedTuple):
    """`style` is a class of the style sheet, such as a colour."""

    kind: Kind
    x: Any
    y: Any
    style: str = "first"
    name: str = ""  # for the legend
    notes: Sequence[str] = ()  # shown for the dot under the pointer
    sizes: Any = 3.5


@dataclass
class Axis:
    label: str
    limits: tuple[float, float] | None = None  # else those of the data
    is_log: bool = False
    is_date: bool = False  # in seconds since 1970

    def fit(self, values: Floats) -> None:
        if self.limits is None:
            known = self._scaled(values)[np.isfinite(self._scaled(values))]
            low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
            margin = 0.05 * (high - low) or 0.05 * abs(high) or 0.5
            self.limits = low - margin, high + margin

    def place(self, values: Any) -> Floats:
        """From 0 to 100 along the axis."""
        assert self.limits is not None
        places: Floats = (
            100 * (self._scaled(values) - self.limits[0]) / (self.limits[1] - self.limits[0])
        )
        return places.round(2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        assert self.limits is not None
        low, high = self.limits
        if self.is_date:
            values = np.linspace(low, high, 7)[1::2]
            labels = [pd.Timestamp(value, unit="s").date().isoformat() for value in values]
            return list(zip(self.place(values), labels, strict=True))
        values = _round_values(low, high)
        if self.is_log:
            factors = [1] if high - low > 2.2 else [1, 3] if high - low > 1.2 else [1, 2, 5]
            values = np.ravel(10.0 ** np.arange(math.floor(low), high + 1)[:, None] * factors)
            values = values[(values >= 10**low) & (values <= 10**high)]
        return list(zip(self.place(values), map(_tick_text, values), strict=True))

    def _scaled(self, values: Any) -> Floats:
        floats: Floats = np.asarray(values, np.float64)
        return np.log10(floats.clip(min=1e-9)) if self.is_log else floats


@dataclass
class Chart:
    title: str
    caption: str
    across: Axis
    up: Axis
    series: list[Series] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.across.fit(np.concatenate([np.asarray(each.x, float) for each in self.series]))
        self.up.fit(np.concatenate([np.asarray(each.y, float) for each in self.series]))

    def points(self, series: Series) -> Iterable[tuple[float, float, float, str]]:
        """Across, down, size and note of each point that is on the chart."""
        across, down = self.across.place(series.x), 100 - self.up.place(series.y)
        sizes = np.broadcast_to(series.sizes, len(across))
        notes = series.notes or [""] * len(across)
        points = zip(across, down.round(2), sizes, notes, strict=True)
        return [
            point for point in points if -0.5 <= point[0] <= 100.5 and -0.5 <= point[1] <= 100.5
        ]

    def path(self, series: Series) -> str:
        move = " H{} V{}" if series.kind == "steps" else " L{} {}"
        points = enumerate(self.points(series))
        return "".join((move if at else "M{} {}").format(*point[:2]) for at, point in points)


def _round_values(low: float, high: float) -> Floats:
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    steps = (unit * factor for factor in (1, 2, 2.5, 5, 10, 20))
    step = next(each for each in steps if (high - low) / each <= _MOST_TICKS)
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step + 0.0


def _tick_text(value: float) -> str:
    for multiple, letter in _MULTIPLES.items():
        if max(multiple, 1e4) <= abs(value) < 1e15:
            return f"{value / multiple:.6g}{letter}"
    return f"{value:.6g}"
