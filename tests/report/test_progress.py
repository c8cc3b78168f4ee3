import re

import pytest
from IPython.core.interactiveshell import InteractiveShell

import automl
from tables import QUICK, numeric

STATUS = r"\d+ s left, \d of 3 trials"


def fit(**options):
    automl.fit(*numeric("binary"), max_trials=3, time_budget=500, search_space=QUICK, **options)


@pytest.fixture(autouse=True)
def every_update_shown(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    for kind in ("_Log", "_Terminal", "_Notebook"):
        monkeypatch.setattr(f"automl.report.progress.{kind}.seconds_between_updates", 0)


def test_a_log_gets_plain_lines(capsys):
    fit()
    out, log = capsys.readouterr()
    assert not out
    assert "binary, positive class 1" in log
    assert re.search(STATUS + r", best log_loss 0\.\d+ \(\w+\)\n", log)
    assert not set(log) & set("\x1b\r")


def test_a_terminal_gets_one_line_that_is_redrawn(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fit()
    assert re.search(r"\r\x1b\[2K\[[#-]+\] " + STATUS, capsys.readouterr().err)


def test_a_notebook_gets_one_output_that_is_updated(monkeypatch):
    messages = []
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    publisher = InteractiveShell.instance().display_pub
    monkeypatch.setattr(publisher, "publish", lambda **message: messages.append(message))
    try:
        fit()
    finally:
        InteractiveShell.clear_instance()
    assert len({message["transient"]["display_id"] for message in messages}) == 1
    texts = [message["data"]["text/plain"] for message in messages]
    assert any(re.search(STATUS, text) for text in texts)
    assert texts[-1].splitlines()[-1].startswith("Selected")


def test_a_quiet_fit_prints_nothing(capfd):
    fit(verbose=False)
    assert capfd.readouterr() == ("", "")
