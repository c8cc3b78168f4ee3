"""Which charts the report has, from its tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from automl.report.charts import Axis, Chart, Series
from automl.report.leaderboard import number_text

Tables = dict[str, pd.DataFrame]
Namer = Callable[[Any], str]  # of a class

_COLOURS = ("first", "second", "third")
_DIAGONAL = Series("line", [0, 1], [0, 1], "guide")


def _share(label: str) -> Axis:
    return Axis(label, (0, 1))


def search_charts(board: pd.DataFrame, metric: str, *, greater_is_better: bool) -> list[Chart]:
    scored = board.dropna(subset="score")
    # The worst trials would squeeze the good ones into a line.
    if len(scored) > 8:
        usual = scored["score"].iloc[int(0.75 * (len(scored) - 1))]
        scored = scored[scored["score"] >= usual if greater_is_better else scored["score"] <= usual]
    is_trial = scored["model"] != scored["algorithm"]
    trials = scored[is_trial].sort_values("finished_at")
    ensembles = scored[~is_trial & ~scored["selected"]]

    def dots(models: pd.DataFrame, across: str, style: str, name: str, size: float = 3.5) -> Series:
        scores, legend = models["score"], name if len(models) else ""
        notes = list(map("{}: {}".format, models["model"], map(number_text, scores)))
        return Series("dots", models[across], scores, style, legend, notes, size)

    def all_dots(across: str) -> list[Series]:
        others = dots(ensembles, across, "third", "other ensemble")
        selected = dots(scored[scored["selected"]], across, "second", "selected", 5.5)
        return [dots(trials, across, "faint", "trial"), others, selected]

    best = trials["score"].cummax() if greater_is_better else trials["score"].cummin()
    times = [*trials["finished_at"], scored["finished_at"].max()] if len(trials) else []
    progress = Series("steps", times, [*best, *best[-1:]], name="best trial so far")
    direction = "Higher" if greater_is_better else "Lower"
    return [
        Chart(
            "Score over time",
            f"{direction} is better. The worst trials are off the chart.",
            Axis("seconds"),
            Axis(metric),
            [progress, *all_dots("finished_at")],
        ),
        Chart(
            "Score against prediction time",
            "A quicker model may be good enough: see select and max_latency_ms.",
            Axis("milliseconds per 1,000 rows", is_log=True),
            Axis(metric),
            all_dots("predict_ms"),
        ),
    ]


def class_charts(tables: Tables, name_of: Namer, threshold: float) -> list[Chart]:
    curves = dict(list(tables["curves"].groupby("class", sort=False)))
    areas = {
        label: np.trapezoid(curve["precision"], curve["recall"]) for label, curve in curves.items()
    }
    is_binary = "thresholds" in tables
    hardest = dict(zip(sorted(areas, key=areas.__getitem__), _COLOURS, strict=False))

    def lines(across: str, up: str, start: list[float]) -> list[Series]:
        found = []
        for label in sorted(curves, key=hardest.__contains__):
            points = [*start, *curves[label][across]], [*start, *curves[label][up]]
            legend = name_of(label) if label in hardest and not is_binary else ""
            found.append(Series("line", *points, hardest.get(label, "faint"), legend))
        return found

    which = "" if is_binary else " Each class against the rest; the hardest are named."
    roc = Chart(
        "ROC curve",
        "Guessing follows the diagonal." + which,
        _share("false positive rate"),
        _share("recall"),
        [_DIAGONAL, *lines("false_positive_rate", "recall", [0])],
    )
    precision = Chart(
        "Precision and recall",
        "Finding more of a class costs precision." + which,
        _share("recall"),
        _share("precision"),
        lines("recall", "precision", []),
    )
    charts = [roc, precision, _calibration_chart(tables["calibration"], is_binary=is_binary)]
    return [*charts, _threshold_chart(tables["thresholds"], threshold)] if is_binary else charts


def gain_charts(gains: pd.DataFrame) -> list[Chart]:
    shares, tenth = gains["share_of_rows"], gains[gains["share_of_rows"] == 0.1].iloc[0]
    best, across = (
        gains.iloc[gains["separation"].fillna(0).argmax()],
        "share of rows, likeliest first",
    )
    gap = [best["share_of_rows"]] * 2, [best["gain"] - best["separation"], best["gain"]]
    return [
        Chart(
            "Gains",
            f"The top 10% of the rows hold {tenth['gain']:.0%} of the positives. "
            f"The KS statistic, the widest gap between the curves, is {best['separation']:.2f}.",
            _share(across),
            _share("share reached"),
            [
                Series("line", [0, *shares], [0, *gains["gain"]], name="of the positives"),
                Series(
                    "line",
                    [0, *shares],
                    [0, *gains["gain"] - gains["separation"]],
                    "faint",
                    "of the negatives",
                ),
                Series("line", *gap, "second", "KS"),
            ],
        ),
        Chart(
            "Lift",
            f"Positives are {tenth['lift']:.1f} times as common in the top 10% as in all rows.",
            _share(across),
            Axis("lift"),
            [Series("line", [0, 1], [1, 1], "guide"), Series("line", shares, gains["lift"])],
        ),
    ]


def _calibration_chart(table: pd.DataFrame, *, is_binary: bool) -> Chart:
    points = table["predicted"], table["observed"]
    reach = 0.0, min(1.0, 1.1 * float(np.max(points)) + 1e-6)
    which = "" if is_binary else " For the likeliest class."
    return Chart(
        "Calibration",
        "On the diagonal, a probability means what it says." + which,
        Axis("predicted probability", reach),
        Axis("observed share", reach),
        [Series("line", reach, reach, "guide"), Series("line", *points), Series("dots", *points)],
    )


def _threshold_chart(table: pd.DataFrame, threshold: float) -> Chart:
    rates = [
        Series("line", table["threshold"], table[name], colour, name)
        for name, colour in zip(("f1", "precision", "recall"), _COLOURS, strict=True)
    ]
    return Chart(
        "The threshold",
        f"The model uses {threshold:.3g}; with_threshold changes it.",
        _share("threshold"),
        _share("score"),
        [Series("line", [threshold, threshold], [0, 1], "guide"), *rates],
    )


def value_charts(tables: Tables) -> list[Chart]:
    cells, residuals = tables["predicted_against_actual"], tables["residuals"]
    bands, places = tables["residuals_by_prediction"], cells[["predicted", "actual"]]
    ends = [places.min(axis=None), places.max(axis=None)]
    sizes = (0.9 + 4 * (cells["rows"] / cells["rows"].max()) ** 0.4).round(1)
    span = [bands["predicted"].min(), bands["predicted"].max()]
    return [
        Chart(
            "Predicted against actual",
            "A larger dot holds more rows. Perfect predictions lie on the diagonal.",
            Axis("predicted"),
            Axis("actual"),
            [
                Series("dots", cells["predicted"], cells["actual"], "first soft", sizes=sizes),
                Series("line", ends, ends, "guide"),
            ],
        ),
        Chart(
            "Residuals",
            "Actual minus predicted, without the most extreme 1%.",
            Axis("residual"),
            Axis("rows", (0, 1.05 * residuals["rows"].max() or 1)),
            [Series("bars", residuals["residual"], residuals["rows"])],
        ),
        Chart(
            "Residuals by prediction",
            "Where the outer lines part, the model is less sure.",
            Axis("predicted"),
            Axis("residual"),
            [
                Series("line", span, [0, 0], "guide"),
                Series("line", bands["predicted"], bands["median"], name="median"),
                Series("line", bands["predicted"], bands["low"], "second", "5% and 95%"),
                Series("line", bands["predicted"], bands["high"], "second"),
            ],
        ),
    ]


def rate_charts(tables: Tables) -> list[Chart]:
    deciles, lorenz = tables["actual_against_expected"], tables["lorenz_curve"]
    series = []
    for name, colour in (("expected", "first"), ("actual", "second")):
        points = deciles["decile"], deciles[f"{name}_rate"]
        series += [Series("line", *points, colour, name), Series("dots", *points, colour)]
    balance = deciles["actual"].sum() / (deciles["expected"].sum() or np.nan)
    curve = lorenz["share_of_exposure"], lorenz["share_of_actual"]
    return [
        Chart(
            "Actual against expected",
            f"Each decile has a tenth of the exposure. Actual is {balance:.1%} of expected.",
            Axis("decile of predicted rate"),
            Axis("rate"),
            series,
        ),
        Chart(
            "Lorenz curve",
            "The further below the diagonal, the better the risks are told apart. "
            f"The Gini index is {1 - 2 * np.trapezoid(curve[1], curve[0]):.3f}.",
            _share("share of exposure, lowest predicted rate first"),
            _share("share of the actual total"),
            [_DIAGONAL, Series("line", *curve)],
        ),
    ]


def effect_chart(name: str, effect: pd.DataFrame, name_of: Namer, outcome: str) -> Chart:
    """For a number or a date."""
    is_date, series = isinstance(effect["value"].iloc[0], pd.Timestamp), []
    by_class = effect.groupby("class", sort=False, dropna=False)
    for (label, own), colour in zip(by_class, _COLOURS, strict=False):
        across = [value.timestamp() if is_date else value for value in own["value"]]
        legend = name_of(label) if effect["class"].nunique() > 1 else ""
        series.append(Series("line", across, own["prediction"], colour, legend))
        series.append(Series("dots", across, own["prediction"], colour, sizes=2.5))
    return Chart(name, "", Axis("", is_date=is_date), Axis(outcome), series)


def learning_chart(curve: pd.DataFrame) -> Chart:
    series = []
    for name, colour in (("validation", "first"), ("training", "second")):
        points = curve["rows"], curve[f"{name}_error"]
        legend = "new rows" if name == "validation" else "its training rows"
        series += [Series("line", *points, colour, legend), Series("dots", *points, colour)]
    top = 1.1 * float(curve[["training_error", "validation_error"]].to_numpy().max()) or 1.0
    caption = f"{curve['model'].iloc[0]}, fitted on more and more rows. Guessing has an error of 1."
    across, up = Axis("training rows", is_log=True), Axis("squared error", (0, top))
    return Chart("Learning curve", caption, across, up, series)
