"""Learn the portfolio from a library of stored predictions, and check it on tables it left out.

    python experiments/portfolio.py LIBRARY [--write search_spaces/portfolio.toml]

For each task and size of table, configurations are added one at a time: the one whose blend with
the ensemble so far lowers the loss most per second. Blends are weighted on the out-of-fold
predictions, and their gain is the mean of that on those rows and that on the inner holdout. Tasks
of another kind or size count too, but for less.
"""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl.comparison.tables import METRICS
from automl.metrics.scorers import SCORERS
from automl.metrics.surrogate import SurrogateLoss
from library import Stored, read_library
from protocol import add_out_option, geometric_mean, markdown, parser_for, save_rows

LARGE_FROM_ROWS = 2000  # that one fold trains on
N_LEARNED = 24
N_BEFORE_REVIEW = 12  # then those that later ones have made needless lose their place
TASKS, SIZES = list(METRICS), ["small", "large"]
STEPS = np.array([0.0, 0.1, 0.25, 0.5, 0.9], np.float32)[:, None, None]
OTHER_TASK, OTHER_SIZE = 0.3, 0.4
# No single task is to decide a step, as one with a few far values or rare rows could.
LARGEST_GAIN = 0.04
FIXED_COST = 1.0  # of any trial, in those of a typical one: its slot in the ensemble and the file
ROWS = 4000
TIME = "time, in typical trials"


@dataclass
class Case:
    stored: Stored
    surrogates: list[SurrogateLoss]  # out of fold, and on the holdout
    row_statistics: list[np.ndarray]

    @staticmethod
    def of(stored: Stored) -> "Case":
        scorer, surrogates, row_statistics = SCORERS[METRICS[stored.task]], [], []
        for targets, predictions in [
            (stored.targets, stored.out_of_fold),
            (stored.holdout_truth, stored.holdout),
        ]:
            rows = np.arange(min(len(targets.values), ROWS))
            surrogates.append(SurrogateLoss(targets.take(rows), scorer))
            row_statistics.append(
                surrogates[-1].row_statistics(predictions[:, rows]).astype(np.float32)
            )
        return Case(stored, surrogates, row_statistics)

    @property
    def size(self) -> str:
        return SIZES[len(self.stored.targets.values) >= LARGE_FROM_ROWS / 0.8]

    @property
    def names(self) -> dict[str, str]:
        return {"table": self.stored.table, "kind": self.stored.kind, "task": self.stored.task}

    def weights(self, chosen: list[int]) -> np.ndarray:
        counts = self.surrogates[0].greedy_counts(self.row_statistics[0][chosen], 25)
        return (counts / counts.sum()).astype(np.float32)

    def gains(self, chosen: list[int]) -> np.ndarray:
        """For every configuration, the share of the loss that adding it would save."""
        weights, saved = self.weights(chosen), []
        for surrogate, row_statistics in zip(self.surrogates, self.row_statistics, strict=True):
            blend = weights @ row_statistics[chosen]
            losses = surrogate.losses(blend + STEPS * (row_statistics - blend)).mean(axis=2)
            saved.append(1 - losses / losses[0])
        best = saved[0].argmax(axis=0), np.arange(saved[0].shape[1])
        return ((saved[0][best] + saved[1][best]) / 2).clip(-LARGEST_GAIN, LARGEST_GAIN)

    def error(self, chosen: list[int]) -> float:
        """Of their blend on the whole holdout."""
        blend = np.tensordot(self.weights(chosen), self.stored.holdout[chosen], 1)
        return self.error_of(blend.astype(float))

    def error_of(self, predictions: np.ndarray) -> float:
        """RMSE or log loss. On a small holdout, ratios of 1 - AUC are mostly noise."""
        scorer = SCORERS["rmse" if self.stored.task == "regression" else "log_loss"]
        return scorer.score(self.stored.holdout_truth, predictions)


def is_informative(case: Case) -> bool:
    """A target that follows from another column exactly has losses that are only rounding."""
    surrogate = case.surrogates[0]
    guess = np.tile(surrogate.targets.best_guess(), (len(surrogate.targets.values), 1))
    return surrogate.loss(case.row_statistics[0]).min() > 0.005 * surrogate.loss(
        surrogate.row_statistics(guess)
    )


def learn(cases: list[Case], task: str, size: str, n_configurations: int = N_LEARNED) -> list[int]:
    weights = np.array(
        [
            (1 if case.stored.task == task else OTHER_TASK)
            * (1 if case.size == size else OTHER_SIZE)
            for case in cases
        ]
    )
    costs = np.average(
        [case.stored.seconds / np.median(case.stored.seconds) for case in cases], 0, weights
    )
    # A small table has time for the whole portfolio, and there only the order matters.
    costs = costs + FIXED_COST * (1 if size == "large" else 2)

    def worth_beside(others: list[int]) -> np.ndarray:
        return np.average([case.gains(others) for case in cases], 0, weights) / costs

    chosen = [0]  # the pilot
    for step in count(2):
        worth = worth_beside(chosen)
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        for at in chosen[1:-1] if step == N_BEFORE_REVIEW else ():
            if worth_beside([other for other in chosen if other != at])[at] < worth.max() / 4:
                chosen.remove(at)
        if len(chosen) == n_configurations:
            break
    return chosen


def check(cases: list[Case]) -> pd.DataFrame:
    """Each third of the tables gets portfolios from the other two, against random orders."""
    tables, rng, found = sorted({case.stored.table for case in cases}), np.random.default_rng(0), []
    for third in range(3):
        left_out = [case for case in cases if case.stored.table in tables[third::3]]
        others = [case for case in cases if case.stored.table not in tables[third::3]]
        orders = {
            key: learn(others, *key, 16)
            for key in {(case.stored.task, case.size) for case in left_out}
        }
        for case in left_out:
            seconds = case.stored.seconds / np.median(case.stored.seconds)
            random = [[0, *1 + rng.permutation(len(seconds) - 1)] for _ in range(8)]
            for allowed in (4, 8, 16):
                learned, *drawn = (
                    np.log(
                        case.error(
                            order[: max(np.searchsorted(seconds[order].cumsum(), allowed), 1)]
                        )
                    )
                    for order in [orders[case.stored.task, case.size], *random]
                )
                ratios = {
                    "to a random order": np.exp(learned - np.mean(drawn)),
                    "to the pilot alone": np.exp(learned) / case.error([0]),
                }
                found.append(case.names | {TIME: allowed} | ratios)
    return pd.DataFrame(found)


def summary(ratios: pd.DataFrame) -> pd.DataFrame:
    groups = ratios.groupby(TIME)[["to a random order", "to the pilot alone"]]
    wins = ratios.groupby(TIME)["to a random order"].agg(
        lambda each: f"{(each < 1).sum()} of {len(each)}"
    )
    return groups.agg(geometric_mean).round(3).assign(**{"tasks won": wins}).reset_index()


def as_toml(configurations: list[dict[str, Any]], cases: list[Case]) -> str:
    names = [f"{each['algorithm']}_{at}" for at, each in enumerate(configurations)]
    mean_loss = np.mean(
        [np.log(case.surrogates[0].loss(case.row_statistics[0])) for case in cases], axis=0
    )
    leaders = {configurations[at]["algorithm"]: int(at) for at in np.argsort(-mean_loss)}
    lines = [
        "# The configurations that open a search, as experiments/portfolio.py learned them.",
        "# The first is quick, so that there is always a model. Last come the algorithms",
        "# that earned no place. A hyperparameter that is left out takes its first choice.",
        f"large_from_rows = {LARGE_FROM_ROWS}",
    ]
    used: set[int] = set()
    for task in TASKS:
        lines += ["", f"[order.{task}]"]
        for size in SIZES:
            order = learn(cases, task, size)
            present = {configurations[at]["algorithm"] for at in order}
            order += [at for algorithm, at in sorted(leaders.items()) if algorithm not in present]
            used.update(order)
            rows = [
                ", ".join(json.dumps(names[at]) for at in order[first : first + 4])
                for first in range(0, len(order), 4)
            ]
            lines += [f"{size} = [", *(f"    {row}," for row in rows), "]"]
    for at in sorted(used):
        lines += ["", f"[config.{names[at]}]"]
        lines += [
            f"{key} = {json.dumps('none' if value is None else value)}"
            for key, value in configurations[at].items()
        ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("library", type=Path, help="the folder that library.py wrote")
    parser.add_argument(
        "--write", type=Path, help="learn from all tables and write it, in place of the check"
    )
    options = parser.parse_args()
    configurations, stored = read_library(options.library)
    cases = list(filter(is_informative, map(Case.of, stored)))
    print(f"{len(configurations)} configurations, {len(cases)} tasks")
    with threadpool_limits(1):
        if options.write:
            options.write.write_text(as_toml(configurations, cases), encoding="utf-8")
        else:
            ratios = check(cases)
            save_rows(ratios, options.out, "portfolio")
            print(markdown(summary(ratios)))


if __name__ == "__main__":
    main()
