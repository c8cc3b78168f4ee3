"""How well predictions match the truth, as tables of summaries."""

import numpy as np
import pandas as pd

from automl.arrays import Floats
from automl.ensemble.decision import Decision
from automl.metrics import Truth, measures_for, positives_by_threshold

_POINTS_PER_CURVE = 120
_N_CALIBRATION_BINS = 10
_N_CELLS = 36


def performance_tables(
    predictions: Floats, truth: Truth, decision: Decision
) -> dict[str, pd.DataFrame]:
    measures = measures_for(regression=not len(truth.classes))
    scores = [(measure.name, decision.score(measure, truth, predictions)) for measure in measures]
    tables = {"metrics": pd.DataFrame(scores, columns=["metric", "score"])}
    if not len(truth.classes):
        return tables | _of_values(predictions[:, 0], truth)
    tables |= _of_labels(decision.labels(predictions), truth)
    tables |= {
        "curves": _curves(predictions, truth),
        "calibration": _calibration(predictions, truth),
    }
    if len(truth.classes) == 2:
        tables["thresholds"] = _thresholds(predictions, truth, decision)
    return tables


def _of_labels(labels: np.ndarray, truth: Truth) -> dict[str, pd.DataFrame]:
    n_classes = len(truth.classes)
    counts = np.bincount(truth.labels * n_classes + labels, truth.weights, n_classes**2).reshape(
        n_classes, -1
    )
    hits, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    rates = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    per_class = {name: hits / np.where(base > 0, base, np.nan) for name, base in rates.items()}
    return {
        "confusion": pd.DataFrame(
            counts,
            pd.Index(truth.classes, name="actual"),
            pd.Index(truth.classes, name="predicted"),
        ),
        "classes": pd.DataFrame(
            {
                "class": truth.classes,
                **per_class,
                "rows": np.bincount(truth.labels, minlength=n_classes),
            }
        ),
    }


def _curves(probabilities: Floats, truth: Truth) -> pd.DataFrame:
    """ROC and precision against recall, for the positive class or for each against the rest."""
    parts = []
    for label, (hits, misses) in positives_by_threshold(truth, probabilities).items():
        recall, false_alarms = hits / (hits[-1] or np.nan), misses / (misses[-1] or np.nan)
        along = np.nan_to_num(recall) + np.nan_to_num(false_alarms)
        kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _POINTS_PER_CURVE)))
        curve = {
            "false_positive_rate": false_alarms,
            "recall": recall,
            "precision": hits / (hits + misses),
        }
        parts.append(
            pd.DataFrame(
                {"class": truth.classes[label]} | {name: each[kept] for name, each in curve.items()}
            )
        )
    return pd.concat(parts, ignore_index=True)


def _calibration(probabilities: Floats, truth: Truth) -> pd.DataFrame:
    """Of the positive class or, with more classes, of the likeliest one."""
    called = (
        np.full(len(probabilities), truth.positive)
        if len(truth.classes) == 2
        else probabilities.argmax(axis=1)
    )
    chances = probabilities[np.arange(len(called)), called]
    return _means_by_quantile(
        chances, {"predicted": chances, "observed": 1.0 * (truth.values == called)}, truth
    )


def _thresholds(probabilities: Floats, truth: Truth, decision: Decision) -> pd.DataFrame:
    is_positive, found = truth.values == truth.positive, []
    for threshold in np.union1d(np.arange(1, 100) / 100, decision.threshold):
        is_called = probabilities[:, truth.positive] >= threshold
        hits, called, actual = (
            truth.mean(each) for each in (is_called & is_positive, is_called, is_positive)
        )
        found.append(
            (
                threshold,
                *(hits / (base or np.nan) for base in (called, actual, (called + actual) / 2)),
                called,
            )
        )
    return pd.DataFrame(found, columns=["threshold", "precision", "recall", "f1", "share_called"])


def _of_values(predicted: Floats, truth: Truth) -> dict[str, pd.DataFrame]:
    residuals = truth.values - predicted
    low, high = np.quantile(np.append(predicted, truth.values), [0.002, 0.998])
    edges = np.linspace(low, high if high > low else low + 1, _N_CELLS + 1)
    counts = np.histogram2d(predicted, truth.values, [edges, edges])[0]
    middles = (edges[1:] + edges[:-1]) / 2
    across, up = np.nonzero(counts)
    reach = np.quantile(np.abs(residuals), 0.99) or 1.0
    sizes, bounds = np.histogram(residuals, _N_CELLS + 1, (-reach, reach))
    bands = pd.DataFrame({"predicted": predicted, "residual": residuals}).groupby(
        _quantile_bins(predicted)
    )
    spread = {
        name: bands["residual"].quantile(share)
        for name, share in [("low", 0.05), ("median", 0.5), ("high", 0.95)]
    }
    return {
        "predicted_against_actual": pd.DataFrame(
            {
                "predicted": middles[across],
                "actual": middles[up],
                "rows": counts[across, up].astype(int),
            }
        ),
        "residuals": pd.DataFrame({"residual": (bounds[1:] + bounds[:-1]) / 2, "rows": sizes}),
        "residuals_by_prediction": pd.DataFrame(
            {"predicted": bands["predicted"].median(), **spread}
        ).reset_index(drop=True),
    }


def _quantile_bins(values: Floats) -> np.ndarray:
    n_bins = int(np.clip(len(values) // 20, 1, _N_CALIBRATION_BINS))
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)


def _means_by_quantile(keys: Floats, columns: dict[str, Floats], truth: Truth) -> pd.DataFrame:
    _, bins, counts = np.unique(_quantile_bins(keys), return_inverse=True, return_counts=True)
    means = {
        name: np.bincount(bins, values * truth.weights) / np.bincount(bins, truth.weights)
        for name, values in columns.items()
    }
    return pd.DataFrame(means | {"rows": counts})
