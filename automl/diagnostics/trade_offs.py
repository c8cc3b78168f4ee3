"""What accuracy a readable model or the constraints cost, as far as that is known."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automl._core.deadline import Deadline
from automl._core.machine import one_blas_thread
from automl.diagnostics.description import READABLE
from automl.features.shared import Features
from automl.search.fitting import fit_split, oof_predictions
from automl.search.problem import Problem
from automl.search.space.config import Config

FIELDS = ["choice", "model", "score", "score_otherwise"]


def of_readable_models(board: pd.DataFrame) -> pd.DataFrame:
    """The best trial of each readable algorithm, against the selected model."""
    selected = board[board["selected"]].iloc[0]
    is_rival = board["algorithm"].isin(READABLE) & (board["algorithm"] != selected["algorithm"])
    best = board[is_rival].dropna(subset="score").drop_duplicates("algorithm")
    best = best.assign(choice=best["algorithm"], score_otherwise=selected["score"])
    return pd.DataFrame(best, columns=FIELDS)


def of_constraints(problem: Problem, name: str, config: Config, seconds: float) -> pd.DataFrame:
    """One member on one fold, with them and without."""
    columns, fold, scores = problem.features.columns, problem.plan.folds[-1], []
    free = Features(columns._replace(directions=None), problem.features.binner)
    for each in (problem, replace(problem, features=free)):
        with one_blas_thread():
            fit = fit_split(
                each, config, fold, (len(problem.plan.folds) - 1, 0), Deadline(seconds / 2)
            )
        predictions = np.empty((len(problem.targets.values), problem.task.n_outputs))
        rows, own = oof_predictions(fit, fold, problem.best_guess)
        predictions[rows] = own.clip(*problem.targets.bounds)
        scores.append(problem.score(predictions, rows, problem.decide(predictions, rows)))
    return pd.DataFrame([("monotone", name, *scores)], columns=FIELDS)
