import shutil

import numba
import pytest

from automl import jit


@pytest.fixture
def folder_for(tmp_path, monkeypatch):
    """The cache folder of a copy of the package, which the test may edit."""
    shutil.copytree(jit.Path(jit.__file__).parent, tmp_path / "automl")
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "automl" / "jit.py"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return jit.cache_folder.__wrapped__


@pytest.mark.parametrize(
    ("edited", "is_compiled"),
    [("learners/trees/histograms.py", True), ("simd.py", True), ("cli.py", False)],
)
def test_the_cache_follows_every_compiled_source(folder_for, tmp_path, edited, is_compiled):
    before = folder_for()
    with (tmp_path / "automl" / edited).open("a") as source:
        source.write("# edited\n")
    assert (folder_for() != before) == is_compiled


def test_a_cache_that_cannot_be_written_is_not_used(folder_for, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert folder_for() is None
