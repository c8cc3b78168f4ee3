"""Dates as people write them: 2024-03-05, 5/3/24 2:30 PM, 5 March 2024, 2024年3月5日."""

import re
import unicodedata

import numpy as np
import pandas as pd

from automl.arrays import Floats
from automl.data.cells import Cells, as_text, distinct

_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?: ?(?:Z|[-+]\d\d:?\d\d|[-+]\d\d))?)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:,? +|t|(?<=日))(?P<hour>\d\d?)[:时時](?P<minute>\d\d)分?"
    r"(?::?(?P<second>\d\d(?:\.\d+)?)秒?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<zone>z|utc|gmt|[-+]\d\d:?\d\d)?)?"
)
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}{_TIME}")
    for form in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월](?: ?(?P<d>\d\d?) ?[日号일]?)?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_MONTH}[- ](?P<y>\d{{4}})",
        r"(?P<y>(?:19|20)\d\d)[- ]?q(?P<quarter>[1-4])",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>0[1-9]|1[012])",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
    )
]
_FIRST_YEAR_OF_LAST_CENTURY = 50


def read_dates(cells: Cells, order: str, zone: str = "") -> Floats:
    """Seconds since 1970 in UTC, with NaN for a cell that is no date in this order."""
    if cells.dtype.kind == "M":
        return _seconds(
            pd.to_datetime(cells) if isinstance(cells.dtype, pd.ArrowDtype) else cells, zone
        )
    positions, values = distinct(cells)
    text = as_text(values)
    if (is_spelt := ~text.str.fullmatch(_ISO)).any():
        text[is_spelt] = [_as_iso(cell, order) for cell in text[is_spelt]]
    moments = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    seconds = _seconds(moments, "")
    if zone:
        is_local = ~text.str.contains(r":.*[-+Z]").to_numpy(bool)
        seconds[is_local] = _seconds(moments[is_local].dt.tz_localize(None), zone)
    return np.append(seconds, np.nan)[positions]


def date_readings(cells: Cells) -> dict[str, Floats]:
    """By the orders that leave the fewest cells unread."""
    if cells.dtype.kind == "M":
        return {"": read_dates(cells, "")}
    text = as_text(distinct(cells)[1])
    marks = set(text.str.extract(r"(?:^| )\d\d?([-/.])\d\d?[-/.]\d\d")[0].dropna())
    if not marks:
        return {"": read_dates(cells, "")}
    readings = {order: read_dates(cells, order) for order in ("dmy", "mdy", "ymd")}
    unread = {order: np.isnan(values).sum() for order, values in readings.items()}
    best = [order for order in readings if unread[order] == min(unread.values())]
    if best[0] != "ymd" and marks != {
        "-"
    }:  # else a year is hardly first, nor a month before a point
        best = best[:1] if marks == {"."} else [order for order in best if order != "ymd"]
    return {order: readings[order] for order in best}


def _seconds(moments: Cells, zone: str) -> Floats:
    if zone and moments.dt.tz is None:
        is_summer = np.ones(len(moments), bool)  # in the hour that comes twice
        moments = moments.dt.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward")
    since_1970 = moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    seconds: Floats = since_1970 / np.timedelta64(1, "s")
    return seconds


def _as_iso(cell: str, order: str) -> str:
    cell = " ".join(unicodedata.normalize("NFKC", cell[:80]).lower().split())
    if (found := next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)) is None:
        return ""
    parts = {name: part for name, part in found.groupdict().items() if part}
    if "first" in parts:
        parts |= dict(
            zip(order or "dmy", [parts["first"], parts["middle"], parts["y"]], strict=True)
        )
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        year += 1900 if year >= _FIRST_YEAR_OF_LAST_CENTURY else 2000
    if "quarter" in parts:
        parts["m"] = str(3 * int(parts["quarter"]) - 2)
    month = _MONTHS.index(parts["name"][:3]) + 1 if "name" in parts else int(parts["m"])
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        hour = hour % 12 + 12 * parts["half"].startswith("p")
    zone = "Z" if parts.get("zone", "").isalpha() else parts.get("zone", "")
    time = f"{hour:02}:{parts.get('minute', '00')}:{parts.get('second', '00')}{zone}"
    return f"{year:04}-{month:02}-{int(parts.get('d', 1)):02}T{time}"
