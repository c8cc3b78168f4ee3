import numpy as np
import pandas as pd
import pytest

import ablations
from protocol import Table
from tables import mixed
from variants import VARIANTS


@pytest.fixture
def folder(tmp_path):
    X, y = mixed("regression")
    X.assign(y=y).to_parquet(tmp_path / "shops.parquet")
    (tmp_path / "manifest.csv").write_text("name,task,target\nshops,regression,y\n")
    return tmp_path


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_no_tuning_split_has_a_test_row(folder, seed):
    about = "shops", folder / "shops.parquet", "regression", "y"
    tuning, test_rows = Table(*about, for_tuning=True).split(seed), Table(*about).split().X_test
    assert not len(np.intersect1d([*tuning.X_train.index, *tuning.X_test.index], test_rows.index))


def test_all_that_the_variants_replace_exists():
    for variant in VARIANTS.values():
        with variant.in_force():  # which raises for a name that is gone
            pass


def test_a_variant_holds_for_its_own_fit_and_predictions(folder, monkeypatch):
    variants = "default no_date_parts no_ngrams"
    options = f"{folder} --trials 1 --variants {variants} --out {folder}/study --cores 1"
    monkeypatch.setattr("sys.argv", ["ablations.py", *options.split()])
    ablations.main()
    errors = pd.read_csv(folder / "study/ablations.csv", index_col="contender")["error"]
    assert list(errors.index) == ["default", "no_date_parts"]  # the table has no text
    # Weekends matter, but far less than the columns that a model would mix up without the variant.
    assert 1.02 < errors["no_date_parts"] / errors["default"] < 1.5
