"""What fit understood and what it chose, in words."""

from collections.abc import Iterator

from automl.data.dataset import Dataset
from automl.data.schema import Kind
from automl.data.splits import SplitPlan
from automl.errors import listed
from automl.metrics import Measure
from automl.report.leaderboard import number_text
from automl.search.finale import Results

COMPILING = "Compiling the kernels. This happens once per install, outside the time budget."
_KINDS: tuple[Kind, ...] = ("number", "category", "date")


def describe_problem(dataset: Dataset, measure: Measure, plan: SplitPlan) -> Iterator[str]:
    target, schema = dataset.target, dataset.schema
    if target.task == "binary":
        task = f"binary, positive class {target.classes.tolist()[target.positive]!r}"
    elif target.task == "multiclass":
        task = f"multiclass, {len(target.classes)} classes: {listed(target.classes.tolist())}"
    else:
        task = "regression"
    yield f"Predicting {target.name!r}: {task}."
    counts = [f"{len(found)} {kind}" for kind in _KINDS if (found := schema.of_kind(kind))]
    yield f"{len(dataset.rows):,} rows; columns: {', '.join(counts)}."
    ignored = schema.of_kind("ignore")
    for reason in dict.fromkeys(column.why_ignored for column in ignored):
        names = (column.name for column in ignored if column.why_ignored == reason)
        yield f"Set aside ({reason}): {listed(names)}."
    direction = "higher" if measure.greater_is_better else "lower"
    holdout = f", and {len(plan.holdout):,} rows held out" if len(plan.holdout) else ""
    yield f"Metric: {measure.name}, {direction} is better; {len(plan.folds)} folds{holdout}."


def describe_choice(results: Results, metric: str) -> str:
    entry = next(entry for entry in results.entries if entry.model == results.selected)
    n_members = len(results.recipes[entry.model].members)
    members = (
        "" if entry.model in results.members else f" of {n_members} model{'s' * (n_members > 1)}"
    )
    return f"{entry.model}{members}, {metric} {number_text(entry.score)} ({entry.validated_by})"
