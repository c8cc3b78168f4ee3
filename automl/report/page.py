"""The HTML report and a notebook's summary, from a fitted model and its tables."""

from __future__ import annotations

import io
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from automl.diagnostics.learning_curve import verdict_on
from automl.diagnostics.profile import FEWEST_ROWS_TO_NAME
from automl.io.writing import write_csv
from automl.metrics.scorers import built_in_scorer
from automl.model.fitted import FittedModel
from automl.report import figures
from automl.report.leaderboard import as_markdown, for_export, number_text
from automl.report.summary import value_text

if TYPE_CHECKING:
    import jinja2

_MOST_CLASSES_IN_MATRIX = 30
_NAMES = {
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "poisson_deviance": "Poisson deviance",
    "adjusted_r2": "adjusted R²",
    "f1_macro": "macro F1",
    "hist_booster": "histogram booster",
    "gbdt": "gradient boosting",
    "gbdt_linear": "linear model on boosted leaves",
    "additive": "additive model",
    "mlp": "neural network",
    "gaussian_process": "Gaussian process",
    "linear": "linear model",
    "svm": "support vector machine",
    "knn": "nearest neighbours",
    "adaboost": "AdaBoost",
    "theta": "Theta",
    "tree": "decision tree",
    "weighted": "a weighted mean",
    "stacking": "a stack",
    "blending": "a blend",
    "soft_voting": "the plain mean",
    "hard_voting": "the majority vote",
    "multilayer": "a two-layer stack",
} | {name: name.upper() for name in ("rmse", "mse", "rmsle", "mae", "mape", "f1")}
_EXAMPLE_COST_OF_A_MISS = 5  # in false alarms


def render_page(fitted: FittedModel, tables: figures.Tables, *, on_test_rows: bool) -> str:
    board, results = tables["leaderboard"], fitted.results
    context = _answer(fitted, board)
    context.update(tables=tables, on_test_rows=on_test_rows)
    name_of, metric = context["name_of"], context["metric"]
    spreadsheet = io.StringIO()
    write_csv([for_export(board)], spreadsheet)
    context |= {
        "search_charts": figures.search_charts(
            board, metric, greater_is_better=fitted.greater_is_better
        ),
        "csv_link": _link("csv", "\ufeff" + spreadsheet.getvalue()),
        "markdown_link": _link("markdown", as_markdown(board)),
    }
    if "metrics" in tables:
        if fitted.target.task.is_regression:
            context["performance_charts"] = figures.value_charts(tables)
            if "lorenz_curve" in tables:
                context["rate_charts"] = figures.rate_charts(tables)
        else:
            threshold = results.selected_combination.decision.threshold
            context["performance_charts"] = figures.class_charts(tables, name_of, threshold)
            context["confusion"] = _commonest_classes(tables["confusion"])
            if "gains" in tables:
                context["gain_charts"] = figures.gain_charts(tables["gains"])
            has_costs = fitted.metadata.has_costs and threshold > 0
            context["cost_of_a_miss"] = 1 / threshold - 1 if has_costs else _EXAMPLE_COST_OF_A_MISS
        scorer = built_in_scorer(fitted.metric)
        is_own = scorer.needs != "label" if scorer else False
        context["importance_metric"] = metric if is_own else "error"
        context["segment_metric"] = metric if scorer or not on_test_rows else "score"
        context["effects"] = _effects(fitted, tables["effects"], name_of)
    if "learning_curve" in tables:
        context["learning_chart"] = figures.learning_chart(tables["learning_curve"])
        context["verdict"] = verdict_on(tables["learning_curve"])
    return templates().get_template("report.html").render(context)


def render_card(fitted: FittedModel, board: pd.DataFrame) -> str:
    return templates().get_template("card.html").render(_answer(fitted, board))


def _answer(fitted: FittedModel, board: pd.DataFrame) -> dict[str, Any]:
    results = fitted.results
    about = fitted.metadata
    classes = fitted.target.classes.tolist()
    counts = dict(zip(classes, [*about.class_counts, *[0] * len(classes)], strict=False))
    names = {
        label: str(label) if count >= FEWEST_ROWS_TO_NAME else f"rare class {at + 1}"
        for at, (label, count) in enumerate(counts.items())
    }
    expected = results.assessments[results.selected].expected_score
    members = board[board["weight"] > 0]
    weights = members.groupby("algorithm")["weight"]
    makeup = weights.agg(["sum", "size"]).sort_values("sum", ascending=False)
    marks = np.array([about.baseline, expected.low, expected.value, expected.high])
    finite = marks[np.isfinite(marks)]
    shares = (marks.clip(finite.min(), finite.max()) - finite.min()) / (np.ptp(finite) or 1)
    places = 4 + 92 * shares
    # Skill is shown row by row on a smooth loss. A metric of labels must show its own.
    sign, scorer = 1 if fitted.greater_is_better else -1, built_in_scorer(fitted.metric)
    is_smooth = scorer is not None and scorer.needs != "label"
    least = sign * expected.value if is_smooth else min(sign * expected.low, sign * expected.high)
    is_clear = about.has_skill and least > sign * about.baseline
    return {
        "fitted": fitted,
        "about": about,
        "target": fitted.target,
        "metric": _plain(fitted.metric),
        "expected": expected,
        "places": places.round(1),
        "beats_guessing": is_clear,
        "board": board,
        "n_members": len(results.members_of([results.selected])),
        "makeup": makeup,
        "class_counts": counts,
        "constraints": {
            column.name: (column.direction > 0) == bool(fitted.target.positive)
            for column in fitted.schema.constrained
        },
        "name_of": lambda label: names.get(label, ""),
        "threshold": results.selected_combination.decision.threshold,
    }


def _link(kind: str, text: str) -> str:
    return f"data:text/{kind};charset=utf-8,{quote(text, errors='replace')}"


def _commonest_classes(confusion: pd.DataFrame) -> pd.DataFrame:
    by_size = np.argsort(-confusion.sum(axis=1).to_numpy(), kind="stable")
    kept = np.sort(by_size[:_MOST_CLASSES_IN_MATRIX])
    return confusion.iloc[kept, kept]


def _effects(fitted: FittedModel, effects: pd.DataFrame, name_of: figures.Namer) -> list[Any]:
    """A chart for each number, and a list of bars for each category or switch."""
    categories, found = {column.name for column in fitted.schema.categories}, list[Any]()
    for name, effect in effects.groupby("column", sort=False):
        first = effect["class"].iloc[0]
        outcome = "mean rate" if fitted.target.exposure else "mean prediction"
        outcome = outcome if first is None else f"probability of class {name_of(first)}"
        if name in categories or effect["value"].nunique() <= 2:
            own = effect.drop_duplicates("value").sort_values("prediction", ascending=False)
            bars = list(zip(own["value"], own["prediction"], strict=True))
            found.append({"title": name, "outcome": outcome, "bars": bars})
        else:
            outcome = "probability" if effect["class"].nunique() > 1 else outcome
            found.append(figures.effect_chart(str(name), effect, name_of, outcome))
    return found


def _plain(name: str) -> str:
    name = name.replace("tweedie(", "Tweedie deviance (").replace("pinball(", "pinball loss (")
    return _NAMES.get(name, name.replace("_", " "))


@cache
def templates() -> jinja2.Environment:
    import jinja2  # only reports need it, and a prediction should start quickly

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("automl.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "plain": _plain,
        "value": value_text,
        "score": lambda score: "" if pd.isna(score) else number_text(score, 4),
        "percent": lambda share: (
            "" if pd.isna(share) else "<1%" if 0 < share < 0.005 else f"{share:.0%}"
        ),
        "count": lambda count: "" if pd.isna(count) else f"{count:,.0f}",
    }
    environment.tests["known"] = pd.notna
    return environment
