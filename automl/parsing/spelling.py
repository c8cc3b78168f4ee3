"""How a column writes its numbers or dates, and what a file says about that."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any

import pandas as pd

from automl._core.errors import InputError, unknown_name
from automl._core.stored import stored

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_ATTRIBUTE = "automl"


class AmbiguousError(InputError):
    """The cells can be read in two ways."""


@stored("Spelling", eq=True)
class Spelling:
    """An empty field means that no cell has shown it."""

    decimal: str = ""
    unit: str = ""  # a currency, a percent sign or a word such as kg
    date_order: str = ""
    zone: str = ""  # that of moments which name none
    first_year: int = 0  # of the hundred that a year of two digits is in


UNKNOWN = Spelling()


@dataclass(frozen=True)
class Origin:
    """What is known of the file that a frame came from. It travels in the frame's `attrs`."""

    is_untyped: bool = False  # the cells are still as the file has them
    decimal: str = ""  # these two are the user's word
    date_order: str = ""
    may_group_by_points: bool = False  # semicolons suggest a country where 1.234 is over a thousand
    spellings: dict[str, Spelling] = field(default_factory=dict)  # of the columns typed since

    def __post_init__(self) -> None:
        if self.decimal not in ("", *DECIMAL_MARKS):
            raise unknown_name("decimal mark", self.decimal, DECIMAL_MARKS)
        if self.date_order not in ("", *DATE_ORDERS):
            raise unknown_name("date_order", self.date_order, DATE_ORDERS)

    @staticmethod
    def of(frame: pd.DataFrame) -> Origin:
        return Origin._from_json(frame.attrs[_ATTRIBUTE]) if _ATTRIBUTE in frame.attrs else Origin()

    @staticmethod
    @lru_cache(8)
    def _from_json(text: str) -> Origin:
        fields: dict[str, Any] = json.loads(text)
        spellings = {name: Spelling(**each) for name, each in fields.pop("spellings").items()}
        return Origin(**fields, spellings=spellings)

    def mark(self, frame: pd.DataFrame) -> pd.DataFrame:
        spellings = {
            name: {key: value for key, value in vars(each).items() if value}
            for name, each in self.spellings.items()
        }
        # As text, because pandas copies attributes at every step and Parquet stores them as JSON.
        frame.attrs[_ATTRIBUTE] = json.dumps(
            asdict(replace(self, spellings={})) | {"spellings": spellings}
        )
        return frame
