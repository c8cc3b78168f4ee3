"""Which hyperparameters mattered, from the trials on the leaderboard."""

import numpy as np
import pandas as pd

from automl.settings import is_number

_FEWEST_TRIALS = 8


def hyperparameter_importance(board: pd.DataFrame) -> pd.DataFrame:
    """The share of the variance in an algorithm's ranking of trials that each one explains.

    It is adjusted for what its number of values would explain by chance. Trials are no designed
    experiment, so two hyperparameters that the sampler moved together share the credit.
    """
    found = []
    for algorithm, trials in board.dropna(subset="score").groupby("algorithm", sort=False):
        if len(trials) < _FEWEST_TRIALS or trials["score"].nunique() < 2:
            continue
        ranks = pd.Series(np.arange(len(trials), dtype=float))  # the board is best first
        for name, values in pd.DataFrame(trials["params"].tolist(), dtype=object).items():
            groups = values.astype(str).fillna("None")
            if values.map(is_number).all() and values.nunique() > 3:
                groups = pd.qcut(values.astype(float), 3, labels=False, duplicates="drop")
            if 1 < (n_groups := groups.nunique()) < len(ranks) - 1:
                residuals = ranks - ranks.groupby(groups).transform("mean")
                within = np.square(residuals).sum() / (len(ranks) - n_groups)
                importance = max(1 - within / ranks.var(), 0.0)
                found.append((algorithm, name, importance, values.iloc[0], len(trials)))
    table = pd.DataFrame(
        found, columns=["algorithm", "parameter", "importance", "best_value", "trials"]
    )
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
