"""From runs to standings. The unit is the table: seeds only steady each table's error.

The procedure is that of Demšar (2006), with the pairwise tests that Benavoli, Corani and Mangili
(2016) advise in place of Nemenyi's, whose verdict on two contenders depends on the others.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count

import numpy as np
import pandas as pd
from scipy import stats

from automl._core.arrays import Floats

LEVEL = 0.05
_N_RESAMPLES = 4000
_DIGITS = 12  # of a log ratio, past which a difference is rounding


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """Each frame has a row per table and a column per contender."""

    errors: pd.DataFrame  # means over the seeds, with a stand-in for each failed run
    n_failures: pd.DataFrame

    @staticmethod
    def of(runs: pd.DataFrame) -> "Scoreboard":
        """A failed run counts as the worst on its split, or as a constant guess if worse."""
        worst = runs.groupby(["table", "seed"])["error"].transform("max")
        stand_in = pd.concat([worst, runs["baseline_error"].fillna(2 * worst)], axis=1).max(axis=1)
        cells = runs.assign(error=runs["error"].fillna(stand_in), failed=runs["error"].isna())
        # Sorted, so that the order in which runs finished leaves no trace in the sums.
        by_cell = cells.sort_values("seed").groupby(["table", "contender"])
        return Scoreboard(by_cell["error"].mean().unstack(), by_cell["failed"].sum().unstack())

    @cached_property
    def log_ratios(self) -> pd.DataFrame:
        """To the best on each table. An error of 0 counts as half the table's smallest other."""
        floors = self.errors.where(self.errors > 0).min(axis=1).fillna(1) / 2
        logs = self.errors.fillna(0).clip(lower=floors, axis=0).apply(np.log)
        return logs.sub(logs.min(axis=1), axis=0)

    @cached_property
    def shortfalls(self) -> pd.DataFrame:
        """The log ratios, where one failure outweighs any difference in error."""
        penalty = 2 * self.log_ratios.to_numpy().max() + 1
        return self.log_ratios.add(self.n_failures * float(penalty)).round(_DIGITS)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return self.shortfalls.rank(axis=1)

    @cached_property
    def order(self) -> list[str]:
        keys = pd.DataFrame({"rank": self.ranks.mean(), "ratio": self.log_ratios.mean()})
        return keys.round(_DIGITS).sort_values(["rank", "ratio"], kind="stable").index.tolist()

    @cached_property
    def p_values(self) -> pd.DataFrame:
        """Corrected for all pairs, since which contender leads is itself a result."""
        pairs = list(combinations(self.order, 2))
        adjusted = holm(np.array([signed_rank_p(self.differences(*pair)) for pair in pairs]))
        matrix = pd.DataFrame(np.nan, self.order, self.order)
        for (first, second), p_value in zip(pairs, adjusted, strict=True):
            matrix.loc[first, second] = matrix.loc[second, first] = p_value
        return matrix

    @property
    def tables_needed(self) -> int:
        """With fewer, not even a win on every table would be significant."""
        n_pairs = math.comb(len(self.order), 2)
        return next(n for n in count(1) if n_pairs * 2 / 2**n <= LEVEL)

    @property
    def has_too_few_tables(self) -> bool:
        return len(self.errors) < self.tables_needed

    def differences(self, first: str, second: str) -> Floats:
        """Above zero on the tables where the first is better."""
        return (self.shortfalls[second] - self.shortfalls[first]).round(_DIGITS).to_numpy()

    def intervals(self) -> pd.DataFrame:
        """For the error ratios, at 95%, from resampling the tables."""
        bounds = np.full((2, len(self.errors.columns)), np.nan)
        if (n_tables := len(self.errors)) > 1:
            rng = np.random.default_rng(0)
            counts = rng.multinomial(n_tables, np.full(n_tables, 1 / n_tables), _N_RESAMPLES)
            means = counts @ self.log_ratios.to_numpy() / n_tables
            bounds = np.exp(np.quantile(means, [LEVEL / 2, 1 - LEVEL / 2], axis=0))
        return pd.DataFrame(bounds.T, self.errors.columns, ["ratio_low", "ratio_high"])

    def versus_first(self, contender: str) -> str:
        first = self.order[0]
        if contender == first:
            return ""
        if self.has_too_few_tables:
            return "too few tables to tell"
        if self.p_values[first][contender] > LEVEL:
            return "no clear difference"
        differences = self.differences(first, contender)
        return "worse" if np.sign(differences) @ stats.rankdata(abs(differences)) > 0 else "better"

    def cliques(self) -> list[list[str]]:
        """The longest stretches of the order within which no two contenders differ."""
        differs, cliques, reach = self.p_values.to_numpy() <= LEVEL, [], 0
        for start in range(len(self.order)):
            stops = range(start + 1, len(self.order) + 1)
            stop = max(each for each in stops if not differs[start:each, start:each].any())
            if stop > max(reach, start + 1):
                cliques.append(self.order[start:stop])
            reach = stop
        return cliques


def signed_rank_p(differences: Floats) -> float:
    """Wilcoxon's two-sided test. As in Demšar, the ranks of ties are split between the sides."""
    if len(differences) < 2 or not differences.any():
        return 1.0
    p_value = float(stats.wilcoxon(differences, zero_method="zsplit").pvalue)
    # With ties SciPy may turn to the normal curve, which can go below what the signs can give.
    return max(p_value, 2.0 ** (1 - int(np.count_nonzero(differences))))


def holm(p_values: Floats) -> Floats:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return adjusted.clip(max=1)
