import runpy
from functools import partial
from pathlib import Path

import pytest

import automl
from tables import QUICK

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "churn": "whose risk is above 1",  # the costs call for 13%
    "demand": "north",
    "demo": "unseen rows: 9",
    "pricing": "premium",
    "serving": "ONNX:",
    "study": "Too few tables to tell",
}


def briefly(call, *arguments, time_budget, more, **options):
    return call(*arguments, **options | more, max_trials=1)


def on_two_tables(compare, tables, *arguments, **options):
    return compare(
        dict(list(tables.items())[1:3]), *arguments, **options | {"seeds": 1, "n_jobs": 1}
    )


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path, monkeypatch, capsys, short_lessons):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(automl, "fit", partial(briefly, automl.fit, more={"search_space": QUICK}))
    monkeypatch.setattr(automl, "forecast", partial(briefly, automl.forecast, more={}))
    compare = partial(briefly, automl.compare, more={})
    monkeypatch.setattr(automl, "compare", partial(on_two_tables, compare))
    runpy.run_path(str(path))
    assert PRINTS[path.stem] in capsys.readouterr().out
