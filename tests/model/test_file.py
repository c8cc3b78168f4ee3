import hashlib
import json
import os
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import automl
from automl.model.migrations import FORMAT_VERSION
from automl.model.new_rows import read_rows
from tables import QUICK, mixed, numeric

STORED = Path(__file__).parents[1] / "stored"
N_FORGERIES = int(os.environ.get("AUTOML_FORGERIES", 40))


def forge(path, document, entries):
    """A file with all checksums right, as someone who means it would make."""
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (
            entries | {"model.json": (text := json.dumps(document).encode())}
        ).items():
            file.writestr(name, content)
        file.comment = hashlib.sha256(text).hexdigest().encode()


def taken_apart(path):
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    return json.loads(entries.pop("model.json")), entries


def places_in(value):
    """Every (container, key) in a document."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


@pytest.fixture
def saved(tmp_path):
    metric = automl.Metric(lambda y, predicted: abs(y - predicted).mean())
    model = automl.fit(
        *numeric("binary"), metric=metric, max_trials=2, search_space=QUICK, verbose=False
    )
    model.save(tmp_path / "model.automl")
    return tmp_path / "model.automl"


def test_a_loaded_model_is_the_saved_one(fitted, tmp_path):
    task, model = fitted
    model.save(tmp_path / "model.automl")
    loaded = automl.load(tmp_path / "model.automl")
    X, y = mixed(task, seed=1)
    pd.testing.assert_frame_equal(
        loaded.leaderboard(X, y), model.leaderboard(X, y), check_exact=True
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.automl"]


def test_a_file_needs_neither_the_users_metric_nor_the_study(saved):
    model = automl.load(saved)
    assert model.evaluate(*numeric("binary"))["accuracy"] > 0.8
    with pytest.raises(automl.InputError, match="your own function"):
        model.leaderboard(*numeric("binary"))
    with pytest.raises(automl.InputError, match="does not hold the study"):
        _ = model.study


def test_a_new_process_predicts_without_compiling_or_scikit_learn(saved):
    program = f"""
import sys, automl
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    automl.load({str(saved)!r}).predict([[0, 0, 0, 0, 0]])
print(len(compiled.buffer), "sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 False\n"


def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    for damaged in (b"", whole[:-30], whole[:200] + bytes(20) + whole[220:]):
        saved.write_bytes(damaged)
        with pytest.raises(automl.InputError, match="damaged"):
            automl.load(saved)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format_version": 99}, "newer automl"),
        (
            {"format_version": FORMAT_VERSION, "contents": {"Popen": {"args": "true"}}},
            "damaged",
        ),
    ],
)
def test_a_foreign_document_is_refused(tmp_path, document, message):
    forge(tmp_path / "other", document, {})
    with pytest.raises(automl.InputError, match=message):
        automl.load(tmp_path / "other")


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), automl.load(saved)
    monkeypatch.setattr(pa, "compress", full_disk)
    with pytest.raises(automl.InputError, match="No space left"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.automl")), ids=lambda path: path.stem)
def test_a_model_of_a_released_format_predicts_as_it_did(path):
    model, expected = automl.load(path), pd.read_csv(path.with_suffix(".csv"))
    kept = model.leaderboard().query("kept")["model"]
    assert len(kept) > (12 if model.task == "multiclass" else 3)
    for name in kept:
        chosen = model.select(name)
        predicted = (
            chosen.predict(expected)
            if model.task == "regression"
            else chosen.predict_proba(expected)[:, 0]
        )
        np.testing.assert_allclose(predicted, expected[name], rtol=1e-4, atol=1e-6, err_msg=name)


def test_an_edited_file_is_refused(saved):
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved) as file:
        entries, comment = {name: file.read(name) for name in file.namelist()}, file.comment
    for change in [
        {"model.json": entries["model.json"].replace(b"0.5", b"0.6")},
        {"2.zst": entries["1.zst"]},
    ]:
        with zipfile.ZipFile(saved, "w") as file:
            for name, content in (entries | change).items():
                file.writestr(name, content)
            file.comment = comment
        with pytest.raises(automl.InputError, match="damaged"):
            automl.load(saved)
    saved.write_bytes(whole)
    assert automl.load(saved).task == "binary"


def test_an_unknown_time_zone_is_refused_on_load(tmp_path):
    document, entries = taken_apart(STORED / "format2_binary.automl")
    for holder, key in places_in(document):
        if key == "zone":
            holder[key] = "Nowhere/Atlantis"
    forge(tmp_path / "forged", document, entries)
    with pytest.raises(automl.InputError, match="Nowhere/Atlantis"):
        automl.load(tmp_path / "forged")


def test_a_declared_size_is_checked_before_memory_is_taken(saved):
    document, entries = taken_apart(saved)
    next(holder[key] for holder, key in places_in(document) if key == "array")["shape"] = [
        2**31,
        2**20,
    ]
    forge(saved, document, entries)
    with pytest.raises(automl.InputError, match="smaller than it says"):
        automl.load(saved)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(STORED.glob("*.automl")), ids=lambda path: path.stem)
def test_a_forged_file_is_refused_or_predicts_within_its_arrays(path, tmp_path):
    """This also runs with bounds checks on, where a kernel that overreads raises IndexError."""
    rng = np.random.default_rng(0)
    rows = pd.concat([pd.read_csv(path.with_suffix(".csv"))] * 11)
    n_refused = 0
    for _ in range(N_FORGERIES):
        document, entries = taken_apart(path)
        places = list(places_in(document["contents"]))
        arrays = [
            holder[key]
            for holder, key in places
            if key == "array" and np.prod(holder[key]["shape"])
        ]
        if rng.random() < 0.7:
            indices = [each for each in arrays if "<f" not in str(each["dtype"])]
            array = indices[rng.integers(len(indices))]
            content = bytearray(
                pa.input_stream(pa.py_buffer(entries[array["entry"]]), "zstd").read()
            )
            content[rng.integers(len(content))] = rng.choice([0, 1, 9, 127, 128, 255])
            entries[array["entry"]] = pa.compress(content, "zstd", asbytes=True)
            array["crc32"] = zlib.crc32(entries[array["entry"]])
        else:
            holder, key = places[rng.integers(len(places))]
            other = {"array": dict(arrays[rng.integers(len(arrays))])}
            holder[key] = [None, -1, 2**40, "x", [], True, other, other][rng.integers(8)]
        forge(tmp_path / "forged", document, entries)
        try:
            model = automl.load(tmp_path / "forged")
            model._fitted.predict(
                read_rows(model._fitted, rows)[0], list(model._fitted.results.combinations)
            )
        except automl.InputError:
            n_refused += 1
    assert N_FORGERIES / 4 < n_refused < N_FORGERIES


def test_loading_and_predicting_import_neither_optuna_nor_the_search():
    program = """
import sys, automl.cli
model, table = sys.argv[1:]
automl.load(model).predict(table)
automl.cli.app(["predict", model, table], standalone_mode=False)
slow = [name for name in sys.modules if name.startswith(("optuna", "automl.search", "sklearn"))]
assert not slow, slow
"""
    files = [STORED / f"format2_multiclass.{suffix}" for suffix in ("automl", "csv")]
    subprocess.run([sys.executable, "-c", program, *files], check=True, stdout=subprocess.DEVNULL)
