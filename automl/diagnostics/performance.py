"""How well predictions match the targets, as tables of summaries."""

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl.ensemble.decision import Decision
from automl.metrics.scorers import SCORERS, Scorer, positives_by_threshold, scorers_for
from automl.validation.targets import Targets

_POINTS_PER_CURVE = 120
_N_CALIBRATION_BINS = 10
_N_CELLS = 36
_COSTS = ((1, 3), (1, 1), (3, 1), (10, 1), (30, 1))  # of a miss and of a false alarm


def performance_tables(
    predictions: Floats, targets: Targets, decision: Decision, own: Scorer | None = None
) -> dict[str, pd.DataFrame]:
    """`own` is the model's metric."""
    is_of_rates = bool(targets.exposure or (own and own.power))
    scorers = [each for each in scorers_for(targets.task) if is_of_rates or not each.power]
    if own and own.is_built_in and own.name not in SCORERS:
        scorers.insert(0, own)
    scores = [(scorer.name, decision.score(scorer, targets, predictions)) for scorer in scorers]
    tables = {"metrics": pd.DataFrame(scores, columns=["metric", "score"])}
    if targets.task.is_regression:
        tables |= _of_values(targets.totals(predictions)[:, 0], targets.in_totals())
        return tables | _of_rates(predictions[:, 0], targets) if is_of_rates else tables
    tables |= _of_labels(decision.labels(predictions), targets)
    tables["curves"] = _curves(predictions, targets)
    tables["calibration"] = _calibration(predictions, targets)
    if targets.task.is_binary:
        tables["thresholds"] = _thresholds(predictions, targets, decision)
        tables["gains"], tables["costs"] = (
            _gains(predictions, targets),
            _costs(predictions, targets),
        )
    return tables


def _of_labels(labels: np.ndarray, targets: Targets) -> dict[str, pd.DataFrame]:
    n_classes = len(targets.classes)
    cells = targets.labels * n_classes + labels
    counts = np.bincount(cells, targets.weights, n_classes**2).reshape(n_classes, -1)
    hits, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    rates = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    per_class = {name: hits / np.where(base > 0, base, np.nan) for name, base in rates.items()}
    down, across = (pd.Index(targets.classes, name=name) for name in ("actual", "predicted"))
    classes = pd.DataFrame({"class": targets.classes, **per_class, "rows": targets.class_counts})
    return {"confusion": pd.DataFrame(counts, down, across), "classes": classes}


def _curves(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """ROC and precision against recall, for the positive class or for each against the rest."""
    parts = []
    for label, (hits, misses) in positives_by_threshold(targets, probabilities).items():
        recall, false_alarms = hits / (hits[-1] or np.nan), misses / (misses[-1] or np.nan)
        along = np.nan_to_num(recall) + np.nan_to_num(false_alarms)
        kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _POINTS_PER_CURVE)))
        curve = pd.DataFrame({"class": targets.classes[label], "false_positive_rate": false_alarms})
        parts.append(curve.assign(recall=recall, precision=hits / (hits + misses)).iloc[kept])
    return pd.concat(parts, ignore_index=True)


def _calibration(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """Of the positive class or, with more classes, of the likeliest one."""
    called = probabilities.argmax(axis=1)
    if targets.task.is_binary:
        called.fill(targets.positive)
    chances = probabilities[np.arange(len(called)), called]
    means = {"predicted": chances, "observed": 1.0 * (targets.values == called)}
    return _means_by_quantile(chances, means, targets)


def _thresholds(probabilities: Floats, targets: Targets, decision: Decision) -> pd.DataFrame:
    is_positive, found = targets.values == targets.positive, []
    for threshold in np.union1d(np.arange(1, 100) / 100, decision.threshold):
        is_called = probabilities[:, targets.positive] >= threshold
        hits, called, actual = map(targets.mean, (is_called & is_positive, is_called, is_positive))
        rates = (hits / (base or np.nan) for base in (called, actual, (called + actual) / 2))
        found.append((threshold, *rates, called))
    return pd.DataFrame(found, columns=["threshold", "precision", "recall", "f1", "share_called"])


def _gains(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """From the highest probability down. The greatest `separation` is the KS statistic."""
    hits, misses = (
        np.append(0, each)
        for each in positives_by_threshold(targets, probabilities)[targets.positive]
    )
    shares = (hits + misses) / (hits[-1] + misses[-1])
    found, alarms = hits / (hits[-1] or np.nan), misses / (misses[-1] or np.nan)
    steps = np.union1d(np.arange(1, 51) / 50, shares[np.nan_to_num(found - alarms).argmax()] or 1)
    found, alarms = (np.interp(steps, shares, each) for each in (found, alarms))
    return pd.DataFrame(
        {"share_of_rows": steps, "gain": found, "lift": found / steps, "separation": found - alarms}
    )


def _costs(probabilities: Floats, targets: Targets) -> pd.DataFrame:
    """A call pays where a miss is expected to cost more than a false alarm."""
    is_positive, found = targets.values == targets.positive, []
    positives = targets.mean(is_positive)
    for miss, alarm in _COSTS:
        is_called = probabilities[:, targets.positive] >= (threshold := alarm / (alarm + miss))
        hits, called = targets.mean(is_called & is_positive), targets.mean(is_called)
        cost, blind = (
            miss * (positives - hits) + alarm * (called - hits),
            min(miss * positives, alarm * (1 - positives)),
        )
        found.append(
            (
                miss,
                alarm,
                threshold,
                called,
                hits / (positives or np.nan),
                cost,
                1 - cost / (blind or np.nan),
            )
        )
    return pd.DataFrame(
        found,
        columns=[
            "miss",
            "false_alarm",
            "threshold",
            "share_called",
            "recall",
            "cost_per_row",
            "saving",
        ],
    )


def _of_values(predicted: Floats, targets: Targets) -> dict[str, pd.DataFrame]:
    residuals = targets.values - predicted
    low, high = np.quantile(np.append(predicted, targets.values), [0.002, 0.998])
    edges = np.linspace(low, high if high > low else low + 1, _N_CELLS + 1)
    counts = np.histogram2d(predicted, targets.values, [edges, edges])[0]
    middles = (edges[1:] + edges[:-1]) / 2
    across, up = np.nonzero(counts)
    reach = np.quantile(np.abs(residuals), 0.99) or 1.0
    sizes, bounds = np.histogram(residuals, _N_CELLS + 1, (-reach, reach))
    points = pd.DataFrame({"predicted": predicted, "residual": residuals})
    bands = points.groupby(_quantile_bins(predicted))
    shares = {"low": 0.05, "median": 0.5, "high": 0.95}
    spread = {name: bands["residual"].quantile(share) for name, share in shares.items()}
    by_prediction = pd.DataFrame({"predicted": bands["predicted"].median(), **spread})
    cells = pd.DataFrame({"predicted": middles[across], "actual": middles[up]})
    return {
        "predicted_against_actual": cells.assign(rows=counts[across, up].astype(int)),
        "residuals": pd.DataFrame({"residual": (bounds[1:] + bounds[:-1]) / 2, "rows": sizes}),
        "residuals_by_prediction": by_prediction.reset_index(drop=True),
    }


def _of_rates(rates: Floats, targets: Targets) -> dict[str, pd.DataFrame]:
    """The rows in the order of their predicted rate. Equal rates stay together."""
    totals, amounts = targets.in_totals(), targets.exposure.amounts if targets.exposure else 1.0
    exposure = totals.weights * amounts
    columns = {"exposure": exposure, "actual": totals.weights * totals.values}
    by_rate = (
        pd.DataFrame({"rows": 1, **columns, "expected": exposure * rates}).groupby(rates).sum()
    )
    shares = by_rate.cumsum() / by_rate.sum().replace(0, np.nan)
    middles = shares["exposure"] - by_rate["exposure"] / exposure.sum() / 2
    deciles = by_rate.groupby((1 + 10 * middles).astype(int).rename("decile")).sum()
    for name in ("actual", "expected"):
        deciles[f"{name}_rate"] = deciles[name] / deciles["exposure"]
    steps = np.linspace(0, 1, _POINTS_PER_CURVE + 1)
    reached = np.interp(steps, np.append(0, shares["exposure"]), np.append(0, shares["actual"]))
    lorenz = pd.DataFrame({"share_of_exposure": steps, "share_of_actual": reached})
    return {"actual_against_expected": deciles.reset_index(), "lorenz_curve": lorenz}


def _quantile_bins(values: Floats) -> np.ndarray:
    n_bins = int(np.clip(len(values) // 20, 1, _N_CALIBRATION_BINS))
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)


def _means_by_quantile(keys: Floats, columns: dict[str, Floats], targets: Targets) -> pd.DataFrame:
    _, bins, counts = np.unique(_quantile_bins(keys), return_inverse=True, return_counts=True)
    totals, weights = np.bincount(bins, targets.weights), targets.weights
    means = {name: np.bincount(bins, each * weights) / totals for name, each in columns.items()}
    return pd.DataFrame(means | {"rows": counts})
