"""Bias or variance: a configuration's errors as it gets more rows, and what they suggest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, all_rows
from automl._core.deadline import Deadline
from automl.search.budget.costs import Costs
from automl.search.fitting import fit_split, oof_predictions
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.validation.splits import Split
from automl.validation.targets import Targets

_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_FEWEST_ROWS = 10
_ROWS_TO_SCORE = 3000
# As shares of the error of guessing the average.
_WIDE_GAP, _LARGE_ERROR, _NO_BETTER_THAN_GUESSING, _LEAST_FALL = 0.1, 0.2, 0.99, 0.01
_MEMORISED = 0.25  # the training error over the validation error
_STILL_FALLING = 0.97  # the error after doubling the rows, over that before


class Verdict(NamedTuple):
    name: str  # "no signal", "overfit", "underfit" or "balanced"
    finding: str
    advice: list[str]


def learning_curve(problem: Problem, config: Config, seconds: float) -> pd.DataFrame:
    """Squared errors, of probabilities too, as shares of that of guessing the average."""
    deadline, targets, rng = Deadline(seconds), problem.targets, np.random.default_rng(0)
    problem = replace(problem, plan=replace(problem.plan, holdout=problem.plan.holdout[:0]))
    whole = Costs(problem).seconds(config) / len(problem.plan.folds) * sum(_SHARES)
    most_share, found = min(0.6 * seconds / whole, 1.0), []
    for number, split in enumerate(reversed(problem.plan.folds)):
        before = deadline.seconds_left
        for step, share in enumerate(_SHARES):
            size = max(round(share * most_share * len(split.training)), _FEWEST_ROWS)
            rows = targets.structure.sample(split.training, targets.strata, size, rng)
            smaller: Split = split._replace(training=rows)
            numbers = len(problem.plan.folds) + number * len(_SHARES) + step, 0
            fit = fit_split(
                problem, config, smaller, numbers, deadline.share(share / sum(_SHARES[step:]))
            )
            seen = all_rows(min(fit.n_training, _ROWS_TO_SCORE))
            on_seen = fit.predict(seen)
            unseen, on_unseen = oof_predictions(fit, smaller, problem.best_guess)
            training_error = _squared_error(on_seen, targets.take(fit.rows[seen]))
            errors = training_error, _squared_error(on_unseen, targets.take(unseen))
            found.append((step, len(rows), *errors))
        if deadline.seconds_left < 1.2 * (before - deadline.seconds_left):
            break
    curve = pd.DataFrame(found, columns=["step", "rows", "training_error", "validation_error"])
    curve = (
        curve.groupby("step").mean().round({"rows": 0}).astype({"rows": int}).reset_index(drop=True)
    )
    counted = targets.take(problem.plan.scored)
    guessing = (
        _squared_error(np.tile(counted.best_guess(), (len(counted.values), 1)), counted) or 1.0
    )
    return curve.assign(
        **{name: curve[name] / guessing for name in ("training_error", "validation_error")}
    )


def verdict_on(curve: pd.DataFrame) -> Verdict:
    training = curve["training_error"].iloc[-1]
    *_, earlier, before, validation = curve["validation_error"]
    # One step of a curve is noisy, so the one before must agree.
    fall = min(before - validation, (earlier - validation) / 2)
    is_falling = fall > max(_LEAST_FALL, (1 - _STILL_FALLING) * before)
    rows = "More rows of the same kind will change little: the curve has flattened."
    if is_falling:
        rows = f"Get more rows: the last doubling cut the error by {1 - validation / before:.0%}."
    features = "Add columns that say more about the target."
    if validation > _NO_BETTER_THAN_GUESSING and training > _MEMORISED * validation:
        return Verdict("no signal", "On new rows it does no better than guessing.", [features])
    # A gap alone is no fault: a booster at the lowest error there can be has one too.
    has_missing = validation - training > max(_WIDE_GAP, 0.25 * validation)
    if has_missing and (is_falling or training <= _MEMORISED * validation):
        finding = "It fits its training rows much better than new ones: variance limits it."
        simpler = "Try more regularisation: simpler models, stronger penalties or fewer columns."
        return Verdict("overfit", finding, [rows, simpler])
    if validation > _LARGE_ERROR:
        finding = "Much of its error is there on its training rows too: bias or noise limits it."
        richer = "If the target is not simply noisy, try more algorithms or a larger budget."
        return Verdict("underfit", finding, [features, richer, rows])
    return Verdict("balanced", "Its error is small on training rows and new ones alike.", [rows])


def _squared_error(predictions: Floats, targets: Targets) -> float:
    right = targets.task.as_predictions(targets.values)
    return targets.mean(np.square(predictions - right).sum(axis=1))
