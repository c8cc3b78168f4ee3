import numpy as np
import pandas as pd
import pytest

from automl.features.binning import Bins
from tables import quick_fit

RNG, N_ROWS = np.random.default_rng(0), 300
TABLE = pd.DataFrame(
    {
        "size": RNG.normal(size=N_ROWS),
        "price": np.where(RNG.random(N_ROWS) < 0.2, np.nan, RNG.normal(size=N_ROWS)),
        "shop": RNG.choice(list("abcdefghijkl"), N_ROWS),
        "colour": RNG.choice(["red", "green", "blue"], N_ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(400, size=N_ROWS), "D"),
        "note": [
            " ".join(RNG.choice(["good", "bad", "very", "late", "box", "fine"], 6))
            for _ in range(N_ROWS)
        ],
    }
)
Y = TABLE["size"] * TABLE["price"].fillna(1) + ((TABLE["shop"] < "f") ^ (TABLE["colour"] == "red"))
ENCODERS = {"target_statistics": True, "category_pairs": True, "crosses": True}


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
@pytest.mark.parametrize(
    ("algorithm", "steps"),
    [("tree", {}), ("linear", {"drop_collinear": 0.9, "pca": "none"}), ("linear", {"pca": 3})],
)
def test_a_column_changes_only_the_features_that_name_it(algorithm, steps):
    space = {algorithm: ENCODERS | steps}
    fitted = quick_fit(TABLE, Y, max_trials=1, algorithms=algorithm, search_space=space)._fitted
    [(name, member)] = fitted.results.members.items()
    lineage = fitted.lineage(name, pipeline := member.pipelines[0])

    def inputs(table):
        made = pipeline.preparation.transform(fitted.features(fitted.schema.read(table)))
        return made.codes.T if isinstance(made, Bins) else made

    assert max(map(len, lineage)) > 1
    for column in TABLE:
        shuffled = TABLE.assign(**{column: TABLE[column].to_numpy()[::-1]})
        changed = (inputs(shuffled) != inputs(TABLE)).any(axis=0)
        assert changed.any()
        assert all(column in each for each, moved in zip(lineage, changed, strict=True) if moved)
        assert "pca" in steps or not all(column in each for each in lineage)
