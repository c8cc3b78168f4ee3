"""What surrounds every search that a user starts."""

from collections.abc import Iterator
from contextlib import contextmanager

from automl._core.deadline import Deadline, sigterm_as_interrupt
from automl._core.errors import collecting_warnings
from automl.report.progress import Display, open_display


@contextmanager
def running(
    budget: float, clock: Deadline, *, verbose: bool
) -> Iterator[tuple[Deadline, Display, list[str]]]:
    """The deadline, the display and the warnings so far. The budget counts from `clock`'s start."""
    deadline = Deadline(budget)
    deadline.postpone(-clock.seconds_spent)
    with (
        collecting_warnings() as warnings,
        open_display(verbose=verbose) as display,
        sigterm_as_interrupt(),
    ):
        yield deadline, display, warnings
