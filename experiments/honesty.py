"""Whether the expected score can be trusted, on simulated tables.

    python experiments/honesty.py [--seeds 20]

The true score of a model is its score on 30,000 new rows from the same source. With shuffled
labels it is an AUC of 0.5. Fits have the default options, but for the budget of the larger tables.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import automl
from protocol import add_out_option, markdown, parser_for, save_rows


class Source(NamedTuple):
    metric: str
    n_rows: int
    kind: str
    structure: str = ""


SOURCES = {
    "two classes": Source("roc_auc", 300, "binary"),
    "about 15 positives": Source("roc_auc", 400, "rare"),
    "F1": Source("f1", 500, "binary"),
    "four classes": Source("log_loss", 500, "multiclass"),
    "skewed values": Source("rmse", 400, "values"),
    "5,000 rows": Source("log_loss", 5000, "binary"),
    "40 groups": Source("rmse", 800, "values", "groups"),
    "a time series": Source("mae", 800, "values", "time_order"),
}


def simulate(
    source: Source, n_rows: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Any, dict[str, Any]]:
    X, options = pd.DataFrame(rng.normal(size=(n_rows, 8)), columns=list("abcdefgh")), {}
    signal = X.a + 0.7 * X.b * X.c + np.sin(2 * X.d)
    if source.structure:  # runs of 20 rows share an effect, and a trace of it in a column
        run = np.arange(n_rows) // 20
        signal, X["h"] = signal + rng.normal(size=n_rows)[run], rng.normal(size=n_rows)[run]
        options[source.structure] = run if source.structure == "groups" else np.arange(n_rows)
    if source.kind == "values":
        return X, signal + rng.gamma(2, 0.6, n_rows), options
    cuts = {"binary": [0.7], "rare": [4.6], "multiclass": [-1.5, 0, 1.5]}[source.kind]
    return X, np.digitize(1.3 * signal + rng.logistic(size=n_rows), cuts), options


def with_shuffled_labels(seed: int) -> float:
    X, y, _ = simulate(SOURCES["two classes"], 300, rng := np.random.default_rng(seed))
    model = automl.fit(X, rng.permutation(y), metric="roc_auc", random_state=seed, verbose=False)
    return model.expected_score.value


def against_the_truth(source: Source, seed: int, budget: float) -> dict[str, float]:
    X, y, options = simulate(source, source.n_rows, rng := np.random.default_rng(seed))
    options |= {"metric": source.metric, "time_budget": budget, "random_state": seed}
    model = automl.fit(X, y, **options, verbose=False)
    X_new, y_new, _ = simulate(source, 30_000, rng)
    true, expected = model.evaluate(X_new, y_new)[source.metric], model.expected_score
    return {
        "covered": expected.low <= true <= expected.high,
        "expected": expected.value,
        "true": true,
        "width": expected.high - expected.low,
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--budget", type=float, default=2, help="seconds, for the coverage runs")
    parser.add_argument("--only", choices=["shuffled", "coverage"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.only != "coverage":
        values = pd.Series(map(with_shuffled_labels, range(options.seeds)))
        save_rows(
            values.rename_axis("seed").reset_index(name="expected"), options.out, "shuffled_labels"
        )
        print(f"Shuffled labels: mean expected AUC {values.mean():.3f} ± {values.sem():.3f}\n")
    if options.only != "shuffled":
        runs = pd.DataFrame(
            {"table": name, "seed": seed} | against_the_truth(source, seed, options.budget)
            for name, source in SOURCES.items()
            for seed in range(options.seeds)
        )
        save_rows(runs, options.out, "honesty")
        means = runs.drop(columns="seed").groupby("table", sort=False).mean()
        print(markdown(means.round(3).reset_index()))
        print(f"\nCovered {runs['covered'].sum()} of {len(runs)}.")


if __name__ == "__main__":
    main()
