"""What a fit leaves in memory beside the model: its rows, its study and its predictions."""

from dataclasses import dataclass

import optuna

from automl._core.arrays import Floats, Rows
from automl.data.dataset import Dataset
from automl.ensemble.member import Member
from automl.metrics.scorers import Scorer
from automl.search.problem import Problem
from automl.search.space.config import Config


@dataclass(frozen=True, eq=False)
class Run:
    scorer: Scorer
    study: optuna.Study
    oof_predictions: dict[str, Floats]  # for each row of `data`
    members: dict[str, Member]  # as they were scored, before some were fitted on all rows
    configs: dict[str, Config]
    data: Dataset
    rows: Rows  # of the user's table, if `data` is a sample of it
    n_rows: int
    problem: Problem
