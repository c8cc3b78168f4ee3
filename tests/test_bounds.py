"""The kernels' own tests once more, compiled with a check on every index."""

import os
import subprocess
import sys
from pathlib import Path

LEARNERS = ("adaboost", "additive", "boosting", "forest", "knn", "mlp", "tree")
PATHS = [
    "features/test_binning.py",
    "features/test_cross_screening.py",
    "features/test_target_statistics.py",
    "forecasting/test_statistical.py",
    "learners/trees",
    "model/test_file.py::test_a_forged_file_is_refused_or_predicts_within_its_arrays",
    *(f"learners/algorithms/test_{name}.py" for name in LEARNERS),
]


def test_no_kernel_leaves_its_arrays():
    options = ["-q", "-n0", "--tb=short", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, *PATHS]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    subprocess.run(command, cwd=Path(__file__).parent, env=environment, check=True)
