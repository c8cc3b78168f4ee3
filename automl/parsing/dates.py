"""Dates as people write them: 2024-03-05, 5/3/24 2:30 PM, 5 March 2024, 2024-W10, 2024年3月5日."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.arrays import Flags, Floats
from automl.parsing.cells import Cells, Fields, cast_or_none

ORDERS = ("dmy", "mdy", "ymd")
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_LONG_YEAR = r"(?P<y>(?:19|20)\d\d)"
_ZONE = r" ?(?:(?P<utc>z|utc|gmt)|(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
_TIME = (
    r"(?:(?:,? |t)(?P<hour>\d\d?)[:时時](?P<minute>\d\d)分?(?::?(?P<second>\d\d(?:\.\d+)?)秒?)?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)?{_ZONE})?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = [
    *(
        _WEEKDAY + form + _TIME
        for form in (
            r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
            rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)[-/.]{_YEAR}",
            r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월](?: ?(?P<d>\d\d?) ?[日号일]?)?",
            rf"{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
            rf"{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
            rf"{_LONG_YEAR}(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        )
    ),
    rf"{_LONG_YEAR}(?P<m>\d\d)(?P<d>\d\d)[t_ -]?"
    rf"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d(?:\.\d+)?)?{_ZONE}",
    rf"{_MONTH},?[-/ ]?(?P<y>\d{{4}})",
    rf"{_MONTH}(?:[-/]| ?')(?P<y>\d\d)",
    rf"{_LONG_YEAR}[- ]{_MONTH}",
    rf"{_LONG_YEAR}(?:[-/]| ?m)(?P<m>\d\d)",
    rf"(?P<m>\d\d?)[-/]{_LONG_YEAR}",
    rf"{_LONG_YEAR}[- ]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]{_LONG_YEAR}",
    rf"{_LONG_YEAR}[- ]?w(?P<week>\d\d?)(?:-?(?P<weekday>[1-7]))?",
]
_SECONDS_PER_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A column's short years start no earlier than the first of these, and end no later than the second.
_EARLIEST_START, _LATEST_END, _LATEST_BIRTH = 1930, 2069, 2030
_BIRTH = re.compile(r"(?i)birth|born|\bdob\b|_dob|dob_|geburt|naiss|nacim")


class Dates:
    """Distinct cells, taken apart once and then read in any order of day, month and year."""

    def __init__(self, text: pa.Array, name: str = "") -> None:
        self._name, self._parts = name, defaultdict[str, Floats](lambda: np.full(len(text), np.nan))
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"日(\d)", r"日 \1")
        self._text = text = pc.ascii_lower(text)
        if pc.any(pc.match_substring(text, "  ")).as_py():
            text = pc.replace_substring_regex(text, " +", " ")
        rows = np.flatnonzero(np.asarray(pc.binary_length(text)))
        for form in _FORMS:
            if len(rows):
                fields = Fields(text.take(rows), f"^{form}$")
                if fields.is_found.any():
                    for part, values in _parts_of(fields).items():
                        self._parts[part][rows[fields.is_found]] = values[fields.is_found]
                    rows = rows[~fields.is_found]

    @cached_property
    def readings(self) -> dict[str, Floats]:
        """By the orders that leave the fewest cells unread."""
        if not (marks := {chr(int(each)) for each in np.unique(self._parts["mark"]) if each > 0}):
            return {"": self.read("")}
        readings = {order: self.read(order) for order in ORDERS}
        unread = {order: np.isnan(values).sum() for order, values in readings.items()}
        best = [order for order in readings if unread[order] == min(unread.values())]
        if best[0] != "ymd" and marks != {
            "-"
        }:  # a year is hardly first, nor a month before a point
            best = best[:1] if marks == {"."} else [order for order in best if order != "ymd"]
        return {order: readings[order] for order in best}

    @property
    def zone(self) -> str:
        """That of the last cell that names one."""
        offsets = self._parts["offset"][~np.isnan(self._parts["offset"])]
        return _zone_at(offsets[-1]) if len(offsets) else ""

    @property
    def are_seasons(self) -> bool:
        """As 2009-10 and 2010-11 are."""
        parts, is_read = self._parts, ~np.isnan(self._parts["y"])
        follows = (parts["m"] == (parts["y"] + 1) % 100) & np.isnan(parts["d"])
        return bool(is_read.sum() > 1 and follows[is_read].all())

    @property
    def may_be_versions(self) -> bool:
        """As 1.2.10 may: short parts with points, whose first are not spread over a month."""
        parts = self._parts
        is_dotted = (parts["mark"] == ord(".")) & (parts["y"] < 100) & np.isnan(parts["hour"])
        is_padded = pc.any(pc.match_substring_regex(self._text, r"(?:^|\.)0\d\.")).as_py()
        if not is_dotted.any() or is_padded:
            return False
        days = np.unique(parts["first"][is_dotted])
        return bool(
            days.max() <= 12
            or len(days) < min(is_dotted.sum() / 4, 8)
            or days.min() == 0
            or parts["middle"][is_dotted].min() == 0
        )

    def first_year(self, order: str) -> int:
        """Of the hundred that short years are in. The column's own are in their middle."""
        years = self._in_order(order)[0][self._parts["is_padded"] != 1]
        if not len(short := np.unique(years[years < 100])) or (years >= 100).any():
            return century_around(years[years >= 100])
        missing = np.diff(short, prepend=short[-1] - 100)
        start = (short[missing.argmax()] - _EARLIEST_START) % 100 + _EARLIEST_START
        end = start + 100 - missing.max()
        latest = _LATEST_BIRTH if _BIRTH.search(self._name) else _LATEST_END
        if missing.max() <= 3:  # all years are there, so the cut cannot be seen
            return _EARLIEST_START
        return century_around(np.array([start, end]) - 100 * (end > latest))

    def read(self, order: str, zone: str = "", first_year: int = 0) -> Floats:
        """Seconds since 1970 in UTC, with NaN for a cell that is no date in this order."""
        parts, (year, month, day) = self._parts, self._in_order(order)
        if (is_short := (year < 100) & (parts["is_padded"] != 1)).any():
            first_year = first_year or self.first_year(order)
            year = np.where(is_short, (year - first_year) % 100 + first_year, year)
        month = np.where(np.isnan(parts["week"]), month, 1)
        day = np.where(np.isnan(day), 1, day)
        start, end = (_first_day(year, month + later) for later in (0, 1))
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (start + day <= end)
        days = np.where(exists, start + day - 1, np.nan)
        if (is_week := (parts["week"] >= 1) & (parts["week"] <= 53)).any():
            monday = start + 3 - (start + 6) % 7  # of the week that has the fourth of January
            in_week = monday + 7 * (parts["week"] - 1) + np.fmax(parts["weekday"], 1) - 1
            days = np.where(np.isnan(parts["week"]), days, np.where(is_week, in_week, np.nan))
        hour, minute, second = (np.nan_to_num(parts[each]) for each in ("hour", "minute", "second"))
        hour = np.where(np.isnan(parts["half"]), hour, hour % 12 + parts["half"])
        is_time = (hour < 24) & (minute < 60) & (second < 61)
        seconds = np.where(
            is_time, days * _SECONDS_PER_DAY + 3600 * hour + 60 * minute + second, np.nan
        )
        is_local = np.isnan(parts["offset"])
        return np.where(
            is_local, in_zone(seconds, zone) if is_local.any() else 0, seconds - parts["offset"]
        )

    def _in_order(self, order: str) -> tuple[Floats, Floats, Floats]:
        parts, is_open = self._parts, ~np.isnan(self._parts["first"])
        named = dict(
            zip(order or "dmy", [parts["first"], parts["middle"], parts["y"]], strict=True)
        )
        year, month, day = (np.where(is_open, named[each], parts[each]) for each in "ymd")
        return year, month, day


def _parts_of(fields: Fields) -> dict[str, Floats]:
    words = {"name", "mark", "half", "utc"}
    parts = {name: fields.numbers(name) for name in fields.names if name not in words}
    if "name" in fields.names:
        starts = pc.utf8_slice_codeunits(fields.text("name"), 0, 3)
        parts["m"] = 1 + np.asarray(pc.index_in(starts, pa.array(_MONTHS, starts.type)), float)
    if "y" in parts:  # as 0001 is, which databases write for no date
        parts["is_padded"] = np.asarray(pc.match_substring_regex(fields.text("y"), r"^00\d"), float)
    if "quarter" in parts:
        parts["m"] = 3 * parts["quarter"] - 2
    if "mark" in fields.names:
        parts["mark"] = np.sum([ord(mark) * fields.has("mark", mark) for mark in "-/."], axis=0)
    if "half" in fields.names:
        parts["half"] = np.where(fields.has("half", ""), np.nan, 12 * fields.has("half", "p"))
    if "utc" in fields.names:
        hours, minutes = parts.pop("zone_hours"), np.nan_to_num(parts.pop("zone_minutes"))
        offset = 3600 * hours + np.copysign(60 * minutes, hours)
        parts["offset"] = np.where(fields.has("utc", ""), offset, 0.0)
    return parts


def _first_day(year: Floats, month: Floats) -> Floats:
    months = 12 * (year - 1970) + month - 1
    is_known: Flags = ~np.isnan(months)
    days = np.where(is_known, months, 0).astype(np.int64).astype("M8[M]").astype("M8[D]")
    return np.where(is_known, days.astype(np.int64), np.nan)


def century_around(years: Floats) -> int:
    return int(np.nanmin(years) + np.nanmax(years) + 1) // 2 - 50 if np.isfinite(years).any() else 0


def iso_seconds(text: pa.ChunkedArray) -> Floats | None:
    """The quick way, if every cell is empty or an ISO date without a zone."""
    stamps = cast_or_none(text, pa.timestamp("us"))
    return None if stamps is None else np.asarray(stamps.cast(pa.int64())) / 1e6


def plain_seconds(cell: object, zone: str) -> float | None:
    """Of one moment, or of ISO text. None if it needs more, such as the rules of a zone."""
    if isinstance(cell, str) and ISO.fullmatch(cell):
        with suppress(ValueError):
            cell = datetime.fromisoformat(cell)
    elif type(cell) is date:
        cell = datetime(cell.year, cell.month, cell.day)
    if not isinstance(cell, datetime) or (cell.tzinfo is None and zone not in ("", "UTC")):
        return None
    if isinstance(cell, pd.Timestamp):
        return int(cell.as_unit("us").asm8.view("i8")) / 1e6
    return (cell.replace(tzinfo=cell.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) / 1e6


def seconds_of(moments: Cells, zone: str) -> Floats:
    since_1970 = moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    seconds: Floats = since_1970 / np.timedelta64(1, "s")
    return seconds if moments.dt.tz else in_zone(seconds, zone)


def in_zone(seconds: Floats, zone: str) -> Floats:
    """From what the clocks of a zone show to UTC."""
    if zone in ("", "UTC"):
        return seconds
    microseconds = np.where(np.isnan(seconds), np.iinfo(np.int64).min, np.rint(seconds * 1e6))
    local = pd.Series(microseconds.astype(np.int64).view("M8[us]"))
    is_summer = np.ones(len(local), bool)  # in the hour that comes twice
    return seconds_of(
        local.dt.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward"), ""
    )


def zone_of(moments: Cells) -> str:
    """A name that pandas knows, whichever library the zone is from."""
    if (zone := moments.dt.tz) is None:
        return ""
    if (offset := zone.utcoffset(None)) is not None:
        return _zone_at(offset.total_seconds())
    # zoneinfo and pytz have the name, and dateutil the path of its file.
    path = str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]
    return str(
        getattr(zone, "key", None) or getattr(zone, "zone", None) or path * (path[:1] != "/")
    )


def _zone_at(offset: float) -> str:
    hours, minutes = divmod(abs(int(offset)) // 60, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
