"""Compare the kinds of ensemble, and what each feature adds, on a library of stored predictions.

    python experiments/ensemble_rules.py LIBRARY

Every figure is an error on the inner holdout, as a geometric mean over the tasks.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl.arrays import all_rows
from automl.ensemble.selection import Pool, build_ensemble, choose_ensemble, kinds_to_build
from automl.stopping import Deadline
from library import read_library
from portfolio import Case, is_informative
from protocol import markdown, parser_for

POOL_SIZE = 30
FEATURES: dict[str, Callable[[dict[str, Any]], object]] = {
    "numeric crosses": lambda params: params.get("crosses"),
    "pairs of categories": lambda params: params.get("category_pairs"),
    "integer codes as categories": lambda params: params.get("integer_codes"),
    "a transformed target": lambda params: params.get("target_transform"),
    "the MLP": lambda params: params["algorithm"] == "mlp",
    "the MLP's embeddings": lambda params: params.get("n_knots"),
    "the forests": lambda params: "bootstrap" in params,
}


def errors_by_kind(case: Case) -> dict[str, float]:
    stored, measure, rng = case.stored, case.judges[0].measure, np.random.default_rng(0)
    drawn = rng.permutation(len(stored.seconds))[:POOL_SIZE]
    drawn = drawn[np.argsort(case.judges[0].loss(case.evidence[0][drawn]))]
    predictions = {str(at): stored.out_of_fold[at].astype(float) for at in drawn}
    pool = Pool(predictions, stored.truth, measure, np.ones(len(drawn)))
    rows = all_rows(len(stored.truth.values))
    folds = stored.truth.structure.deal(rows, stored.truth.strata, 5, rng)
    kinds = kinds_to_build("auto", measure, len(stored.truth.classes))
    built = {kind: build_ensemble(kind, pool, rows, folds, Deadline()) for kind in kinds}
    built["auto"] = choose_ensemble(list(built.values()), stored.truth, measure)
    errors = {}
    for kind, ensemble in built.items():
        combined = ensemble.recipe.combine(
            stored.holdout[int(at)].astype(float) for at in ensemble.recipe.members
        )
        errors[kind] = case.error_of(combined)
    return errors


def gain_from(
    has: Callable[[dict[str, Any]], object], configurations: list[dict[str, Any]], case: Case
) -> float:
    """The log of the error with the feature, over that of as many configurations without it."""
    lacking = [at for at, params in enumerate(configurations) if not has(params)]
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(len(configurations))[: len(lacking)].tolist() for _ in range(6)]
    return float(
        np.mean([np.log(case.error(some)) for some in drawn]) - np.log(case.error(lacking))
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("library", type=Path, help="the folder that library.py wrote")
    configurations, stored = read_library(parser.parse_args().library)
    cases = list(filter(is_informative, map(Case.of, stored)))
    tasks = [case.stored.task for case in cases]

    def summary(logs: pd.DataFrame) -> str:
        by_task = (
            logs.groupby(tasks).mean().T.assign(all=logs.mean(), best=logs.min(), worst=logs.max())
        )
        return markdown(np.exp(by_task).round(3).reset_index(names=""))

    with threadpool_limits(1):
        logs = np.log(pd.DataFrame(map(errors_by_kind, cases)))
        print(
            "Each kind, over the best single model:\n\n"
            + summary(logs.sub(logs.pop("none"), axis=0))
        )
        without = {
            name: [gain_from(has, configurations, case) for case in cases]
            for name, has in FEATURES.items()
        }
    print(
        "\nWith a feature, over as many configurations without it:\n\n"
        + summary(pd.DataFrame(without))
    )


if __name__ == "__main__":
    main()
