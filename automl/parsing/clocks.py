"""Times of day and durations, as seconds: 9:05, 2:30 PM, 1:02:03.5, 1 day, 2:00:00."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.arrays import Floats
from automl.parsing.cells import Fields

# What a cell of two parts means.
CLOCK_UNITS = HOURS, MINUTES = "h:mm", "m:ss"
CLOCK = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<first>\d{1,4}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)? ?(?:(?P<half>[ap])\.?m\.?)?$"
)


def read_clocks(text: pa.Array, unit: str = "") -> tuple[Floats, str]:
    """NaN for a cell that is none. Also returns the unit, which is found out unless it is given."""
    fields = Fields(text, CLOCK)
    first, second, third = (fields.numbers(name) for name in ("first", "second", "third"))
    is_short, fraction = np.isnan(third), np.nan_to_num(fields.numbers("fraction"))
    unit = unit or (MINUTES if (is_short & ((first > 24) | (fraction > 0))).any() else HOURS)
    half = np.asarray(pc.utf8_lower(fields.text("half")))
    first = np.where(half == "", first, first % 12 + 12 * (half == "p"))
    minutes = 60 * first + second
    seconds = np.where(is_short, minutes * (60 if unit == HOURS else 1), 60 * minutes + third)
    return seconds + fraction + 86_400 * np.nan_to_num(fields.numbers("days")), unit
