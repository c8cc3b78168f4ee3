import shutil
from pathlib import Path

import numba
import pytest

from automl._core import kernel_cache
from automl._core.jit import kernel


@pytest.mark.parametrize(
    ("edited", "is_compiled"),
    [("learners/trees/histograms.py", True), ("_core/simd.py", True), ("cli/options.py", False)],
)
def test_the_cache_follows_every_compiled_source(tmp_path, monkeypatch, edited, is_compiled):
    before = kernel_cache.cache_folder()
    copy = shutil.copytree(Path(kernel_cache.__file__).parents[1], tmp_path / "automl")
    monkeypatch.setattr(kernel_cache, "__file__", str(copy / "_core/kernel_cache.py"))
    with (copy / edited).open("a") as source:
        source.write("# edited\n")
    assert (kernel_cache.cache_folder.__wrapped__() != before) == is_compiled


def double(value):
    return 2 * value


def was_compiled():
    fresh = kernel(double)
    assert fresh(21) == 42
    return not fresh.stats.cache_hits


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "cache_folder", lambda: tmp_path / "kernels")
    assert was_compiled()
    return tmp_path / "kernels"


def test_a_cache_that_cannot_be_written_is_still_read(folder, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)
    assert not was_compiled()
    shutil.rmtree(folder)
    assert [was_compiled(), was_compiled()] == [True, True]


def test_a_damaged_kernel_is_compiled_again(folder):
    [file] = folder.iterdir()
    file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    assert [was_compiled(), was_compiled()] == [True, False]


@pytest.mark.usefixtures("folder")
def test_a_kernel_for_another_processor_is_not_used(monkeypatch):
    monkeypatch.setattr(numba.core.codegen.JITCPUCodegen, "magic_tuple", lambda _: ("other",))
    assert was_compiled()
