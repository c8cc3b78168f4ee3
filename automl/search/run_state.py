"""What a fit leaves in memory beside the model: its rows, its study and its predictions."""

from dataclasses import dataclass

import optuna

from automl._core.arrays import Floats, Rows
from automl.data.dataset import Dataset
from automl.metrics.scorers import Scorer
from automl.search.problem import Problem
from automl.search.space.config import Config


@dataclass(frozen=True, eq=False)
class Run:
    scorer: Scorer
    study: optuna.Study
    oof_predictions: dict[str, Floats]  # for each row of `data`
    configs: dict[str, Config]
    data: Dataset
    rows: Rows  # of the user's table, if `data` is a sample of it
    n_rows: int
    problem: Problem
