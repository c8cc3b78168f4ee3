"""Features and their bins in the user's words and units."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Flags, Floats
from automl.data.column import Column
from automl.data.schema import Schema
from automl.features.binning import MISSING
from automl.features.crosses import PRODUCT, SUM, Crosses
from automl.features.matrix import DATE_PARTS, date_parts_of, feature_owners
from automl.features.shared import Encoder
from automl.features.term_scores import TermScores


class Feature(NamedTuple):
    name: str
    column: Column | None = None  # if it comes from one alone
    # A "rank" is a category's code taken as a number.
    holds: Literal["number", "level", "rank", "place", "moment"] = "number"

    def value(self, number: float) -> object:
        """What this stands for in the user's column."""
        column = self.column
        if column is None or not np.isfinite(number):
            return number
        if self.holds == "moment":
            moment = pd.Timestamp(number, unit="s", tz="UTC").round("s")
            return moment.tz_convert(column.spelling.zone or None)
        return number + column.origin

    def levels(self, codes: Flags, edges: Floats) -> list[str]:
        """The categories that fall in these bins."""
        assert self.column is not None
        if self.holds == "place":
            labels, values = (
                [*self.column.order, "missing"],
                np.arange(len(self.column.order) + 1.0),
            )
            values[-1] = np.nan
        else:
            labels = ["missing", *self.column.levels, "any other"]
            values = np.arange(len(labels), dtype=float)
        bins = np.where(np.isnan(values), MISSING, 1 + np.searchsorted(edges, values))
        if self.holds == "level":
            bins = np.where(values < len(codes), values, MISSING).astype(np.intp)
        return [label for label, own in zip(labels, bins, strict=True) if codes[own]]

    def span(self, codes: Flags, edges: Floats) -> tuple[float, float]:
        """Of these bins of a number: above the first, and up to the second."""
        known, limits = np.flatnonzero(codes[1:]), np.concatenate([[-np.inf], edges, [np.inf]])
        return (limits[known[0]], limits[known[-1] + 1]) if len(known) else (np.nan, np.nan)

    def condition(self, codes: Flags, edges: Floats, *, may_be_missing: bool = True) -> str:
        """That a row is in these bins."""
        if self.holds in ("level", "rank", "place") and self.column:
            within, without = self.levels(codes, edges), self.levels(~codes, edges)
            is_negated = len(without) < len(within)
            labels = ", ".join(without if is_negated else within)
            return f"{self.column.name} {'is not' if is_negated else 'is'} {labels}"
        low, high = self.span(codes, edges)
        if np.isnan(low) or (low, high) == (-np.inf, np.inf):
            return f"{self.name} is {'' if np.isnan(low) else 'not '}missing"
        lower, upper = (
            f"{each:.10g}" if isinstance(each, float) else str(each)
            for each in map(self.value, (low, high))
        )
        text = f"{self.name} > {lower}" if high == np.inf else f"{self.name} <= {upper}"
        text = f"{lower} < {text}" if np.isfinite(low + high) else text
        return f"({text} or missing)" if codes[MISSING] and may_be_missing else text


def table_features(schema: Schema) -> list[Feature]:
    """Those of `numeric_columns`."""
    dated = [
        Feature(
            f"{each.name} ({part})" if part else each.name, each, "number" if part else "moment"
        )
        for each in schema.dates
        for part in DATE_PARTS[date_parts_of(each)]
    ]
    numbers = [
        Feature(
            each.name + " (length)" * (each.kind == "text"),
            each,
            "place" if each.order else "number",
        )
        for each in schema.numbers
    ]
    owners, n_levels = feature_owners(schema), sum(bool(each.levels) for each in schema.categories)
    ranks = owners[n_levels : len(owners) - len(numbers) - len(dated)]
    levels = [Feature(each.name, each, "level") for each in owners[:n_levels]]
    return [
        *levels,
        *(Feature(f"{each.name} (rarity)", each, "rank") for each in ranks),
        *numbers,
        *dated,
    ]


def encoded_features(encoder: Encoder, table: list[Feature]) -> list[Feature]:
    n_features, names = len(encoder.binner.n_codes), list[str]()
    if isinstance(encoder, TermScores):
        names = [f"score {at + 1} of the words" for at in range(n_features)]
    elif isinstance(encoder, Crosses):
        for (first, second), operation, factor in zip(
            encoder.sources, encoder.operations, encoder.factors, strict=True
        ):
            sign = (
                f"{'+' if factor > 0 else '-'} {abs(factor):.6g} *"
                if operation == SUM
                else "*"
                if operation == PRODUCT
                else "/"
            )
            left = table[first].name if first >= 0 else f"({names[-1 - first]})"
            names.append(f"{left} {sign} {table[second].name}")
    else:
        n_means = n_features // len(encoder.sources) - 1
        for pair in encoder.sources:
            of = " and ".join(dict.fromkeys(table[at].name for at in pair))
            numbers = [f" {at + 1}" if n_means > 1 else "" for at in range(n_means)]
            names += [
                *(f"target statistic{each} of {of}" for each in numbers),
                f"log count of {of}",
            ]
    return list(map(Feature, names))
