"""How well predictions match the targets, as tables of summaries."""

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl.ensemble.decision import Decision
from automl.metrics.scorers import positives_by_threshold, scorers_for
from automl.validation.targets import Targets

_POINTS_PER_CURVE = 120
_N_CALIBRATION_BINS = 10
_N_CELLS = 36


def performance_tables(
    predictions: Floats, targets: Targets, decision: Decision
) -> dict[str, pd.DataFrame]:
    scorers = scorers_for(targets.task)
    scores = [(scorer.name, decision.score(scorer, targets, predictions)) for scorer in scorers]
    tables = {"metrics": pd.DataFrame(scores, columns=["metric", "score"])}
    if targets.task.is_regression:
        return tables | _of_values(predictions[:, 0], targets)
    tables |= _of_labels(decision.labels(predictions), targets)
    tables |= {
        "curves": _curves(predictions, targets),
        "calibration": _calibration(predictions, targets),
    }
    if targets.task.is_binary:
        tables["thresholds"] = _thresholds(predictions, targets, decision)
    return tables


def _of_labels(labels: np.ndarray, targets: Targets) -> dict[str, pd.DataFrame]:
    n_classes = len(targets.classes)
    counts = np.bincount(
        targets.labels * n_classes + labels, targets.weights, n_classes**2
    ).reshape(n_classes, -1)
    hits, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    rates = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    per_class = {name: hits / np.where(base > 0, base, np.nan) for name, base in rates.items()}
    return {
        "confusion": pd.DataFrame(
            counts,
            pd.Index(targets.classes, name="actual"),
            pd.Index(targets.classes, name="predicted"),
        ),
        "classes": pd.DataFrame(
            {
                "class": targets.classes,
                **per_class,
                "rows": np.bincount(targets.labels, minlength=n_classes),
            }
        ),
    }


def _curves(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """ROC and precision against recall, for the positive class or for each against the rest."""
    parts = []
    for label, (hits, misses) in positives_by_threshold(targets, probabilities).items():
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
                {"class": targets.classes[label]}
                | {name: each[kept] for name, each in curve.items()}
            )
        )
    return pd.concat(parts, ignore_index=True)


def _calibration(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """Of the positive class or, with more classes, of the likeliest one."""
    called = (
        np.full(len(probabilities), targets.positive)
        if targets.task.is_binary
        else probabilities.argmax(axis=1)
    )
    chances = probabilities[np.arange(len(called)), called]
    return _means_by_quantile(
        chances, {"predicted": chances, "observed": 1.0 * (targets.values == called)}, targets
    )


def _thresholds(probabilities: Floats, targets: Targets, decision: Decision) -> pd.DataFrame:
    is_positive, found = targets.values == targets.positive, []
    for threshold in np.union1d(np.arange(1, 100) / 100, decision.threshold):
        is_called = probabilities[:, targets.positive] >= threshold
        hits, called, actual = (
            targets.mean(each) for each in (is_called & is_positive, is_called, is_positive)
        )
        found.append(
            (
                threshold,
                *(hits / (base or np.nan) for base in (called, actual, (called + actual) / 2)),
                called,
            )
        )
    return pd.DataFrame(found, columns=["threshold", "precision", "recall", "f1", "share_called"])


def _of_values(predicted: Floats, targets: Targets) -> dict[str, pd.DataFrame]:
    residuals = targets.values - predicted
    low, high = np.quantile(np.append(predicted, targets.values), [0.002, 0.998])
    edges = np.linspace(low, high if high > low else low + 1, _N_CELLS + 1)
    counts = np.histogram2d(predicted, targets.values, [edges, edges])[0]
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


def _means_by_quantile(keys: Floats, columns: dict[str, Floats], targets: Targets) -> pd.DataFrame:
    _, bins, counts = np.unique(_quantile_bins(keys), return_inverse=True, return_counts=True)
    means = {
        name: np.bincount(bins, values * targets.weights) / np.bincount(bins, targets.weights)
        for name, values in columns.items()
    }
    return pd.DataFrame(means | {"rows": counts})
