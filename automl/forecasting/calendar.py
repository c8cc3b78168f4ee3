"""The regular grid that a table's times lie on. It numbers them as consecutive periods.

A time is a plain number, or a date as seconds since 1970 in UTC.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from automl._core.arrays import Flags, Floats, Integers
from automl._core.stored import stored
from automl.parsing.dates import in_zone

Unit: TypeAlias = Literal["number", "second", "day", "month"]
Anchor: TypeAlias = Literal["day", "end", "first_weekday", "last_weekday"]

HOUR, DAY, _DAYS_PER_YEAR = 3600, 86_400, 365.25
_MOST_JITTER = 0.3  # of a time around its place on the grid, in steps
_LEAST_FILLED = 0.1  # of the periods
_LONGEST_SEASON = 2100
_MOST_DAYS_OFF = 4  # of the day that stands for a month
_NEAR_MIDNIGHT = 4 * HOUR
_WEEKEND = [2, 3]  # in days after a Thursday, as the first of January 1970 was


@stored("Calendar")
class Calendar:
    unit: Unit
    step: float = 1.0  # these two are in that unit
    origin: float = 0.0  # the first time on the grid that is not below 0
    zone: str = ""
    is_local: bool = True  # it follows the clocks of that zone when they change
    open_slots: Integers | None = None  # the steps of a week that occur, if not all do
    time_of_day: float = 0.0  # in seconds, for days and months
    anchor: Anchor = "day"  # which day stands for a month
    day_of_month: int = 0  # counted from 0

    @property
    def is_dated(self) -> bool:
        return self.unit != "number"

    @property
    def seasons(self) -> list[float]:
        """Their lengths in periods, shortest first."""
        lengths = [12 / self.step] if self.unit == "month" else []
        if self.unit in ("second", "day"):
            per_week = self._steps_per_week if self.open_slots is None else len(self.open_slots)
            lengths = [per_week, per_week * _DAYS_PER_YEAR / 7]
            if self.unit == "second":
                slots = (
                    np.arange(7) * DAY / self.step if self.open_slots is None else self.open_slots
                )
                n_days = len(np.unique((slots * self.step + self.origin) // DAY))
                lengths = [HOUR / self.step if self.step <= 60 else 0, per_week / n_days, per_week]
        return sorted({float(each) for each in lengths if 2 <= each <= _LONGEST_SEASON})

    @property
    def period_name(self) -> str:
        if self.unit == "number":
            return "step" if self.step == 1 else f"step of {self.step:.6g}"
        units = {
            "month": {"year": 12, "quarter": 3, "month": 1},
            "day": {"week": 7, "day": 1},
            "second": {"hour": HOUR, "minute": 60, "second": 1},
        }[self.unit]
        name = next((name for name, size in units.items() if self.step % size == 0), "second")
        count = self.step / units.get(name, 1)
        name = name if count == 1 else f"{count:g} {name}s"
        return name if self.open_slots is None else f"business {name}"

    def periods(self, times: Floats) -> tuple[Integers, Flags]:
        """The nearest period of each, and whether it is near enough."""
        places = (self._ticks(times) - self.origin) / self.step
        steps = np.rint(places).astype(np.int64)
        is_on_grid = np.abs(places - steps) <= _MOST_JITTER
        if self.unit == "month":
            misses = self._days(times) - self._days_of_months(self._ticks(times))
            is_on_grid &= np.abs(misses) <= _MOST_DAYS_OFF
        if self.open_slots is None:
            return steps, is_on_grid
        weeks, slots = np.divmod(steps, round(self._steps_per_week))
        periods = weeks * len(self.open_slots) + np.searchsorted(self.open_slots, slots)
        return periods, is_on_grid & np.isin(slots, self.open_slots)

    def times(self, periods: Integers) -> Floats:
        ticks = self._ticks_of(periods)
        if self.unit == "number" or not self.is_local:
            return ticks
        return in_zone(self.local_times(periods), self.zone)

    def local_times(self, periods: Integers) -> Floats:
        """What the clocks show."""
        ticks = self._ticks_of(periods)
        if self.unit in ("day", "month"):
            days = self._days_of_months(ticks) if self.unit == "month" else ticks
            return days * DAY + self.time_of_day
        return ticks if self.is_local else _on_the_clock(ticks, self.zone)

    def labels(self, times: Floats) -> Any:
        """As a user's column would hold them."""
        if self.is_dated:
            moments = pd.DatetimeIndex(np.rint(times * 1e6).astype(np.int64).view("M8[us]"))
            return moments.tz_localize("UTC").tz_convert(self.zone) if self.zone else moments
        return times if (times % 1).any() else times.astype(np.int64)

    @property
    def _steps_per_week(self) -> float:
        return (7 * DAY if self.unit == "second" else 7) / self.step

    def _ticks(self, times: Floats) -> Floats:
        """In the unit."""
        if self.unit in ("number", "second"):
            return _on_the_clock(times, self.zone) if self.is_local else times
        days = self._days(times)
        if self.unit == "day":
            return days
        return days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.float64)

    def _days(self, times: Floats) -> Floats:
        """Another zone's midnights fall on either side of ours as its clocks change."""
        is_midnight = abs(self.time_of_day) <= _NEAR_MIDNIGHT
        return (_on_the_clock(times, self.zone) + _NEAR_MIDNIGHT * is_midnight) // DAY

    def _ticks_of(self, periods: Integers) -> Floats:
        if self.open_slots is not None:
            weeks, places = np.divmod(periods, len(self.open_slots))
            periods = weeks * round(self._steps_per_week) + self.open_slots[places]
        return np.asarray(self.origin + self.step * periods, np.float64)

    def _days_of_months(self, months: Floats) -> Floats:
        first, after = (
            (months.astype(np.int64) + n).astype("M8[M]").astype("M8[D]") for n in (0, 1)
        )
        days = {
            "day": np.minimum(first + self.day_of_month, after - 1),
            "end": after - 1,
            "first_weekday": np.busday_offset(first, 0, "forward"),
            "last_weekday": np.busday_offset(after - 1, 0, "backward"),
        }
        return np.asarray(days[self.anchor]).astype(np.float64)


def infer_calendar(
    times: Floats, series: Integers, *, is_dated: bool, zone: str
) -> Calendar | None:
    """From times in order within each series. None if they follow no regular step."""
    if not is_dated:
        return _on_a_grid(Calendar("number"), times, series)
    gaps = _gaps(times, series)
    if len(gaps) and np.quantile(gaps, 0.2) < DAY / 2 + 1:
        # Opening hours keep to the clock. Hours around the clock do not, as one comes twice.
        local = _on_a_grid(Calendar("second", zone=zone), times, series)
        if not zone or (local and (local.open_slots is not None or local.step > HOUR)):
            return local
        return _on_a_grid(Calendar("second", zone=zone, is_local=False), times, series)
    hours = (_on_the_clock(times, zone) + _NEAR_MIDNIGHT) % DAY - _NEAR_MIDNIGHT
    is_midnight = hours.max() <= _NEAR_MIDNIGHT
    daily = Calendar("day", zone=zone, time_of_day=float(hours[-1] if is_midnight else hours.max()))
    days = daily._days(times)
    monthly = _monthly(daily, times, days) if _gaps(days, series).min(initial=99) > 26 else None
    return _on_a_grid(monthly or daily, times, series)


def _monthly(daily: Calendar, times: Floats, days: Floats) -> Calendar | None:
    """If all times are within a few days of the same day of their month."""
    monthly = replace(daily, unit="month")
    months = monthly._ticks(times)
    monthly = replace(monthly, day_of_month=int((days - monthly._days_of_months(months)).max()))
    options = [replace(monthly, anchor=anchor) for anchor in get_args(Anchor)]
    misses = [np.abs(each._days_of_months(months) - days) for each in options]
    best = int(np.argmin(np.sum(misses, axis=1)))
    return options[best] if misses[best].max() <= _MOST_DAYS_OFF else None


def _on_a_grid(calendar: Calendar, times: Floats, series: Integers) -> Calendar | None:
    """With the usual gap as its step or, if some times then fall between, a shorter one."""
    ticks = calendar._ticks(times)
    if not len(gaps := _gaps(ticks, series)):
        return None
    lengths = np.quantile(gaps, [0.5, 0.1, 0], method="lower")
    for rough in lengths if (gaps % 1).any() else [*lengths, np.gcd.reduce(gaps.astype(np.int64))]:
        n_steps = np.rint(gaps / rough).sum()
        step = float(gaps.sum() / n_steps)
        if (calendar.is_dated and rough >= 1) or not (gaps % 1).any():
            step = float(round(step))
        phase = np.angle(np.exp(2j * np.pi * (ticks[-1000:] % step) / step).mean()) / (2 * np.pi)
        most_typical = ticks[np.abs((ticks / step - phase + 0.5) % 1 - 0.5).argmin()]
        grid = replace(calendar, step=step, origin=float(most_typical % step))
        periods, is_on_grid = grid.periods(times)
        if is_on_grid.all():
            grid = replace(grid, open_slots=_open_slots(grid, np.unique(periods)))
            gaps = _gaps(grid.periods(times)[0], series)
            return grid if len(gaps) >= _LEAST_FILLED * gaps.sum() else None
    return None


def _open_slots(grid: Calendar, periods: Integers) -> Integers | None:
    """A step of the week is closed if it is missing every time, beyond what gaps would explain."""
    per_week = grid._steps_per_week
    is_weekly = grid.unit in ("second", "day") and per_week % 1 == 0
    if not is_weekly or not 1 < per_week <= 7 * 24 * 60:
        return None
    seen = np.bincount(periods % int(per_week), minlength=int(per_week))
    slots = np.arange(int(per_week))
    chances = (periods[-1] - slots) // int(per_week) - (periods[0] - 1 - slots) // int(per_week)
    is_closed = (seen == 0) & (chances > 0)
    if not is_closed.any():
        return None
    missing_share = 1 - seen.sum() / chances[~is_closed].sum()
    is_weekend = grid.unit == "day" and slots[is_closed].tolist() == _WEEKEND
    n_chances = chances[is_closed].min()
    is_regular = n_chances > 1 and per_week * missing_share**n_chances < 0.05
    return slots[~is_closed] if is_regular or (is_weekend and missing_share < 0.2) else None


def _gaps(ticks: Any, series: Integers) -> Floats:
    gaps = np.diff(ticks)[np.diff(series) == 0]
    return np.asarray(gaps[gaps > 0], np.float64)


def _on_the_clock(times: Floats, zone: str) -> Floats:
    if not zone:
        return times
    local = Calendar("second", zone=zone).labels(times).tz_localize(None)
    return np.asarray(local.to_numpy("M8[us]").astype(np.int64) / 1e6)
