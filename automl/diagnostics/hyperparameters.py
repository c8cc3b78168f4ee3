"""Which hyperparameters mattered, from the trials on the leaderboard."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl._core.settings import is_number

_FEWEST_TRIALS = 8
_N_SHUFFLES, _SIGNIFICANCE = 200, 0.95


def hyperparameter_importance(board: pd.DataFrame) -> pd.DataFrame:
    """The share of the variance in an algorithm's ranking of trials that each one explains.

    Each gets only what the more important ones leave, so an algorithm's shares add up to at most 1.
    One that explains no more than the best of them would by chance gets 0.
    """
    found = []
    for algorithm, trials in board.dropna(subset="score").groupby("algorithm", sort=False):
        if len(trials) < _FEWEST_TRIALS or trials["score"].nunique() < 2:
            continue
        params = pd.DataFrame(trials["params"].tolist(), dtype=object)
        levels = {name: _levels(values) for name, values in params.items()}
        varied = {
            str(name): own for name, own in levels.items() if 1 < own.shape[1] < len(trials) - 1
        }
        shares = dict(_shares(np.asarray(trials["score"].rank(), np.float64), varied))
        found += [
            (algorithm, name, shares.get(name, 0.0), params[name].iloc[0], len(trials))
            for name in varied
        ]
    table = pd.DataFrame(
        found, columns=["algorithm", "parameter", "importance", "best_value", "trials"]
    )
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _levels(values: pd.Series) -> Floats:
    """(trials, levels) indicators of unit length. A range counts as its thirds."""
    groups = values.map(str)
    if values.map(is_number).all() and values.nunique() > 3:
        groups = pd.qcut(values.astype(float), 3, labels=False, duplicates="drop")
    indicators = pd.get_dummies(groups).to_numpy(np.float64)
    return np.asarray(indicators / np.sqrt(indicators.sum(axis=0)))


def _shares(ranks: Floats, candidates: dict[str, Floats]) -> Iterator[tuple[str, float]]:
    residuals, rng, candidates = ranks - ranks.mean(), np.random.default_rng(0), dict(candidates)
    total = residuals @ residuals
    while candidates and residuals @ residuals > 1e-9 * total:
        # The first row is the real order, and the others show what chance gives.
        orders = np.vstack([residuals, rng.permuted(np.tile(residuals, (_N_SHUFFLES, 1)), axis=1)])
        explained = np.array([np.square(orders @ each).sum(axis=1) for each in candidates.values()])
        explained -= explained[:, 1:].mean(axis=1, keepdims=True)
        best = int(explained[:, 0].argmax())
        if explained[best, 0] <= np.quantile(explained[:, 1:].max(axis=0), _SIGNIFICANCE):
            return
        yield (name := list(candidates)[best]), float(explained[best, 0] / total)
        levels = candidates.pop(name)
        residuals = residuals - levels @ (residuals @ levels)
