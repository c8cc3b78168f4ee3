import subprocess
import sys
from pathlib import Path

import pytest

import automl

MODEL = Path(__file__).parent / "stored" / "format2_regression.automl"
PREDICT = f"m = automl.load({str(MODEL)!r}); m.predict(dict.fromkeys(m.column_types))"


@pytest.mark.parametrize(
    ("program", "spared"),
    [
        ("import automl.cli; automl.fit", "numpy pandas numba rich"),
        (PREDICT, "optuna sklearn joblib scipy.optimize rich.console jinja2 onnx"),
    ],
)
def test_a_program_imports_only_what_it_needs(program, spared):
    check = f"print([each for each in {spared.split()} if each in sys.modules])"
    command = [sys.executable, "-c", f"import sys, automl; {program}; {check}"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("package", [automl, automl.learners, automl.ensemble, automl.features])
def test_every_public_name_is_listed_and_found(package):
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, name) for name in package.__all__)
    assert not hasattr(package, "no_such_name")
