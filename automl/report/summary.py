"""What fit understood and what it chose, in words."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd

from automl._core.errors import listed
from automl.data.column import Kind
from automl.data.dataset import Dataset
from automl.ensemble.expected_score import Estimate
from automl.metrics.scorers import Scorer
from automl.model.results import Results
from automl.report.leaderboard import aligned, number_text, shortened
from automl.validation.splits import SplitPlan

COMPILING = "Compiling Numba code at its first use: up to half a minute, outside the time budget."
_KINDS: tuple[Kind, ...] = ("number", "category", "date", "text")


def describe_problem(dataset: Dataset, scorer: Scorer, plan: SplitPlan) -> Iterator[str]:
    target, schema = dataset.target, dataset.schema
    if target.task.is_binary:
        task = f"binary, positive class {target.classes.tolist()[target.positive]!r}"
        share = np.mean(dataset.targets.values[dataset.rows] == target.positive)
        task += f" (the {'rarer' if share < 0.5 else 'commoner'}, at {share:.1%} of the rows)"
    elif target.task.is_multiclass:
        task = f"multiclass, {len(target.classes)} classes: {listed(target.classes.tolist())}"
    else:
        task = "regression"
        values = dataset.targets.values[dataset.rows]
        if target.exposure:
            task += f" on the rate per unit of {target.exposure.name or 'exposure'!r}"
        elif values.min() == 0 and not (values % 1).any():
            task += f" on counts of 0 to {values.max():,.0f}"
    yield f"Predicting {target.name!r} from {len(dataset.rows):,} rows: {task}."
    for kind in _KINDS:
        if columns := schema.of_kind(kind):
            yield f"Read as {kind}: {listed(column.name for column in columns)}."
    if schema.sparse_width:
        yield f"Those are the commonest of {schema.sparse_width:,} columns; all feed linear scores."
    ignored = schema.of_kind("ignore")
    for reason in dict.fromkeys(column.why_ignored for column in ignored):
        names = (column.name for column in ignored if column.why_ignored == reason)
        yield f"Ignored ({reason}): {listed(names)}."
    direction = "higher" if scorer.greater_is_better else "lower"
    yield f"Metric: {scorer.name}, {direction} is better."
    yield f"Models are validated {describe_validation(dataset, plan)}."


def describe_validation(dataset: Dataset, plan: SplitPlan) -> str:
    if dataset.n_validation:
        return f"on the {dataset.n_validation:,} validation rows"
    how = f"by cross-validation in {len(plan.folds)} folds"
    if plan.validated_by == "holdout":
        how = f"on {len(plan.evaluated):,} held-out rows"
    structure = dataset.targets.structure
    has_groups = structure.groups is not None
    if structure.times is not None:
        return f"{how}, always later than those learned from" + " and of other groups" * has_groups
    return how + ", always of other groups than those learned from" * has_groups


def describe_choice(results: Results, metric: str) -> str:
    name, expected = results.selected, results.assessments[results.selected].expected_score
    n_members = len(results.members_of([name]))
    members = "" if name in results.members else f" of {n_members} model{'s' * (n_members > 1)}"
    return f"{name}{members}, expected {metric} {number_text(expected.value)}"


def describe_distillation(small: Results, teacher: Results, metric: str) -> str:
    own, theirs = (
        each.assessments[each.selected].expected_score.value for each in (small, teacher)
    )
    algorithm = small.entries[0].algorithm
    scores = f"{number_text(own)}, against {number_text(theirs)} before"
    return f"Distilled into one {algorithm}, with an expected {metric} of {scores}."


def describe_expectation(expected: Estimate, metric: str) -> str:
    value, low, high = map(number_text, (expected.value, expected.low, expected.high))
    return textwrap.fill(f"Expected {metric}: {value} (95% interval {low} to {high})", 80)


def profile_as_text(profile: pd.DataFrame) -> str:
    """Within 80 columns."""

    def values(row: pd.Series) -> str:
        if pd.notna(row["median"]):
            quartiles = (value_text(row[name]) for name in ("q25", "median", "q75"))
            return " | ".join(quartiles)
        return row["note"] or ", ".join(
            f"{key} ({count})" for key, count in row["commonest"].items()
        )

    rows, repeats = [["column", "type", "missing", "distinct", "quartiles or commonest"]], []
    for _, row in profile.iterrows():
        counts = f"{row['gaps']:.0%}", f"{row['distinct']:.0f}"
        rows.append(
            [shortened(row["column"], 18), row["type"], *counts, shortened(values(row), 34)]
        )
        if row["repeats"]:
            note = f"{row['column']!r} repeats {listed(row['repeats'])} (VIF {row['vif']:.3g})."
            repeats.append(textwrap.fill(note, 80))
    return "\n".join([*aligned(rows, "<<>><"), *repeats])


def drift_as_text(columns: pd.DataFrame, top: int) -> str:
    """Within 80 columns."""
    rows = [["  column", "distance", "importance", "change"]]
    for name, row in columns.head(top).iterrows():
        change = {
            "missing share": f"missing {row['missing_before']:.0%} to {row['missing_now']:.0%}",
            "new categories": f"new: {row['new_categories']}",
        }.get(
            row["change"],
            f"mean {value_text(row['mean_before'])} to {value_text(row['mean_now'])}"
            if pd.notna(row["mean_now"])
            else "values",
        )
        label = ("* " if row["drifted"] else "  ") + shortened(str(name), 22)
        rows.append(
            [
                label,
                f"{row['distance']:.3f}",
                f"{row['importance']:.0%}",
                shortened(change, 32) * row["drifted"],
            ]
        )
    count = columns["drifted"].sum()
    verdict = f"* {count} of {len(columns)} columns drifted." if count else "No column has drifted."
    return "\n".join([*aligned(rows, "<>><"), verdict])


def value_text(value: object) -> str:
    """A cell's value, to about three digits."""
    if isinstance(value, pd.Timestamp):
        return value.date().isoformat()
    if not isinstance(value, float):
        return str(value)
    if 1000 <= abs(value) < 1e9:
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}"
    return "" if pd.isna(value) else f"{value:.3g}".replace("inf", "∞")
