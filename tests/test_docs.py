import inspect
import re
from pathlib import Path

import pytest

import automl
from automl.learners.registry import ALGORITHMS

DOCS = Path(__file__).parents[1] / "docs"
PAGES = sorted(DOCS.glob("*.md"))
LINK = re.compile(r"\]\(([\w./-]*)(?:#([\w-]+))?\)")
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch, short_lessons):
    monkeypatch.chdir(tmp_path)
    try:
        exec("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), {})
    finally:
        ALGORITHMS.pop("lda", None)


def test_every_hyperparameter_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {name for algorithm in ALGORITHMS.values() for name in algorithm.allowed}
    assert not {name for name in names if f"`{name}" not in text}


@pytest.mark.parametrize("owner", ["", "Model", "Forecaster", "Explanation", "Comparison"])
def test_the_api_reference_has_every_public_name_with_its_parameters(owner):
    text = " ".join((DOCS / "api.md").read_text("utf-8").split())
    home = getattr(automl, owner, automl)
    for name in (each for each in (vars(home) if owner else automl.__all__) if each[0] != "_"):
        listed = f"{name}`"
        if inspect.isfunction(value := getattr(home, name)) or name == "Metric":
            parameters = list(inspect.signature(value).parameters.values())[bool(owner) :]
            plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            listed = f"{name}{plain}".replace("'", '"')
        assert listed in text


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*PAGES, *DOCS.parent.glob("*.md")]:
        for path, heading in LINK.findall(page.read_text("utf-8")):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
                assert heading in anchors, (page.name, path, heading)
