"""Compare the rules of the ensembles, and what each feature adds, on stored predictions.

    python experiments/ensemble_rules.py LIBRARY

Every figure is an error on the inner holdout, as a geometric mean over the tasks.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automl._core.arrays import all_rows
from automl._core.deadline import Deadline
from automl.ensemble.decision import Decision
from automl.ensemble.selection import (
    Combination,
    Pool,
    build_ensemble,
    choose_ensemble,
    kinds_to_build,
)
from automl.metrics.scorers import SCORERS, Scorer
from library import read_library
from portfolio import Case, is_informative
from protocol import add_out_option, geometric_mean, parser_for, save_rows, summarise_ratios

POOL_SIZE = 30
FEATURES: dict[str, Callable[[dict[str, Any]], object]] = {
    "numeric crosses": lambda params: params.get("crosses"),
    "pairs of categories": lambda params: params.get("category_pairs"),
    "integer codes as categories": lambda params: params.get("integer_codes"),
    "a transformed target": lambda params: params.get("target_transform"),
    "the MLP": lambda params: params["algorithm"] == "mlp",
    "the MLP's embeddings": lambda params: params.get("n_knots"),
    "the Gaussian process": lambda params: params["algorithm"] == "gaussian_process",
    "the forests": lambda params: "bootstrap" in params,
}


def combinations_for(case: Case, scorer: Scorer, ensemble: str = "auto") -> dict[str, Combination]:
    """Of every kind that the `ensemble` option stands for, and under its name the one it takes."""
    stored, rng = case.stored, np.random.default_rng(0)
    drawn = rng.permutation(len(stored.seconds))[:POOL_SIZE]
    drawn = drawn[np.argsort(case.surrogates[0].loss(case.row_statistics[0][drawn]))]
    predictions = {str(at): stored.out_of_fold[at].astype(float) for at in drawn}
    pool = Pool(predictions, stored.targets, scorer, np.ones(len(drawn)))
    rows = all_rows(len(stored.targets.values))
    folds = stored.targets.structure.deal(rows, stored.targets.strata, 5, rng)
    kinds = kinds_to_build(ensemble, scorer, stored.targets)
    built = {kind: build_ensemble(kind, pool, rows, folds, Deadline()) for kind in kinds}
    built[ensemble] = choose_ensemble(list(built.values()), stored.targets, scorer)
    return {kind: each.combination for kind, each in built.items()}


def on_holdout(combination: Combination, case: Case) -> np.ndarray:
    return combination.combine(
        case.stored.holdout[int(at)].astype(float) for at in combination.members
    )


def label_error(combination: Combination, case: Case, scorer: Scorer) -> float:
    """With one more row's worth of error, so that a ratio survives a faultless holdout."""
    targets = case.stored.holdout_truth
    score = combination.decision.score(scorer, targets, on_holdout(combination, case))
    return 1 - score + 1 / len(targets.values)


def kinds_over_single(case: Case, label_metric: str | None = None) -> dict[str, float]:
    scorer = SCORERS[label_metric] if label_metric else case.surrogates[0].scorer
    errors = {
        kind: label_error(combination, case, scorer)
        if label_metric
        else case.error_of(on_holdout(combination, case))
        for kind, combination in combinations_for(case, scorer).items()
    }
    return {kind: error / errors["none"] for kind, error in errors.items() if kind != "none"}


def tuned_over_likeliest(case: Case) -> dict[str, float]:
    ratios = {}
    for name in "f1" if case.stored.task == "binary" else "f1_macro", "balanced_accuracy":
        scorer = SCORERS[name]
        tuned = combinations_for(case, scorer, "weighted")["weighted"]
        plain = replace(tuned, decision=Decision(case.stored.targets.positive))
        ratio = label_error(tuned, case, scorer) / label_error(plain, case, scorer)
        ratios[name.removesuffix("_macro")] = ratio
    return ratios


def pruned_over_whole(case: Case) -> dict[str, float]:
    pruned = combinations_for(case, case.surrogates[0].scorer, "weighted")["weighted"]
    with patch("automl.ensemble.selection.prune_ensemble", lambda combiner, *_: combiner):
        whole = combinations_for(case, case.surrogates[0].scorer, "weighted")["weighted"]
    return {
        "error": case.error_of(on_holdout(pruned, case)) / case.error_of(on_holdout(whole, case)),
        "members": len(pruned.members) / len(whole.members),
    }


def with_over_without(configurations: list[dict[str, Any]], case: Case) -> dict[str, float]:
    ratios = {}
    for name, has in FEATURES.items():
        lacking = [at for at, params in enumerate(configurations) if not has(params)]
        rng = np.random.default_rng(0)
        drawn = [rng.permutation(len(configurations))[: len(lacking)].tolist() for _ in range(6)]
        ratios[name] = geometric_mean(pd.Series(map(case.error, drawn))) / case.error(lacking)
    return ratios


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("library", type=Path, help="the folder that library.py wrote")
    options = parser.parse_args()
    configurations, stored = read_library(options.library)
    cases = list(filter(is_informative, map(Case.of, stored)))
    labelled = [case for case in cases if case.stored.task != "regression"]
    in_accuracy = partial(kinds_over_single, label_metric="accuracy")
    comparisons = {
        "kinds_over_single": (kinds_over_single, cases),
        "kinds_over_single_in_accuracy": (in_accuracy, labelled),
        "tuned_over_likeliest": (tuned_over_likeliest, labelled),
        "pruned_over_whole": (pruned_over_whole, cases),
        "with_over_without": (partial(with_over_without, configurations), cases),
    }
    with threadpool_limits(1):
        for name, (compare, some) in comparisons.items():
            ratios = pd.DataFrame(map(compare, some))
            tasks = pd.DataFrame(case.names for case in some)
            save_rows(tasks.join(ratios), options.out, name)
            summary = summarise_ratios(np.log(ratios), list(tasks["task"]))
            print(f"{name.replace('_', ' ').capitalize()}:\n\n{summary}\n", flush=True)


if __name__ == "__main__":
    main()
