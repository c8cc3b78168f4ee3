"""What a running fit shows: one live line in a terminal or notebook, plain lines in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.text import Text

from automl.report.leaderboard import number_text

if TYPE_CHECKING:
    from automl.search.history import History

_BAR_WIDTH = 12
_SECONDS_BETWEEN_LOG_LINES = 10.0
_SECONDS_BETWEEN_REDRAWS = 0.2


class Display:
    """Shows nothing. Subclasses keep what is said, and replace each status with the next."""

    seconds_between_updates = math.inf

    def __init__(self) -> None:
        self._updated_at = -math.inf

    def say(self, line: str) -> None:
        pass

    def update(self, status: str, share_done: float) -> None:
        if time.monotonic() - self._updated_at >= self.seconds_between_updates:
            self._updated_at = time.monotonic()
            self._show(status, share_done)

    def close(self) -> None:
        pass

    def _show(self, status: str, share_done: float) -> None:
        pass


class StatusOnly(Display):
    """For a search within a larger job, which has its own things to say."""

    def __init__(self, display: Display) -> None:
        self._display = display

    def update(self, status: str, share_done: float) -> None:
        self._display.update(status, share_done)


class _Log(Display):
    seconds_between_updates = _SECONDS_BETWEEN_LOG_LINES

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def _show(self, status: str, share_done: float) -> None:
        self.say(status)


class _Terminal(Display):
    seconds_between_updates = _SECONDS_BETWEEN_REDRAWS

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._live.start()

    def say(self, line: str) -> None:
        self._live.console.print(Text(line), soft_wrap=True)

    def _show(self, status: str, share_done: float) -> None:
        line = Text(f"{_bar(share_done)} {status}", no_wrap=True, overflow="ellipsis")
        self._live.update(line, refresh=True)

    def close(self) -> None:
        self._live.stop()


class _Notebook(Display):
    """One output that is rewritten in place, which needs no widget extension."""

    seconds_between_updates = _SECONDS_BETWEEN_REDRAWS

    def __init__(self) -> None:
        from IPython.display import display  # present wherever there is a notebook

        super().__init__()
        self._lines: list[str] = []
        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def say(self, line: str) -> None:
        self._lines.append(line)
        self._draw(self._lines)

    def _show(self, status: str, share_done: float) -> None:
        self._draw([*self._lines, f"{_bar(share_done)} {status}"])

    def _draw(self, lines: list[str]) -> None:
        self._output.update({"text/plain": "\n".join(lines)}, raw=True)


@contextmanager
def open_display(*, verbose: bool) -> Iterator[Display]:
    console = Console(stderr=True)
    if not verbose:
        display = Display()
    elif console.is_jupyter:
        display = _Notebook()
    else:
        display = _Terminal(console) if console.is_interactive else _Log()
    try:
        yield display
    finally:
        display.close()


def search_status(
    history: "History", metric: str, seconds_left: float, budget: float, max_trials: int | None
) -> tuple[str, float]:
    """A line on time left, trials and the best so far; and the share of the search that is done."""
    parts, shares = [], []
    if budget < math.inf:
        parts.append(f"{max(seconds_left, 0):.0f} s left")
        shares.append(1 - seconds_left / budget)
    if max_trials:
        shares.append(history.n_trials / max_trials)
    of_all = f" of {max_trials}" if max_trials else ""
    parts.append(
        f"{history.n_trials}{of_all} trial{'' if history.n_trials == 1 and not of_all else 's'}"
    )
    for best, _ in history.kept()[:1]:
        parts.append(f"best {metric} {number_text(best.score)} ({best.model})")
    return ", ".join(parts), max(shares)


def _bar(share: float) -> str:
    return f"[{'#' * round(min(share, 1) * _BAR_WIDTH):-<{_BAR_WIDTH}}]"
