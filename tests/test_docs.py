import re
from pathlib import Path

import pytest

from automl.learners.registry import ALGORITHMS

PAGES = sorted(Path(__file__).parents[1].glob("docs/*.md"))
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        exec("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), {})
    finally:
        ALGORITHMS.pop("lda", None)


def test_every_hyperparameter_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {name for algorithm in ALGORITHMS.values() for name in algorithm.allowed}
    assert not {name for name in names if f"`{name}" not in text}
