"""Keeping a helper process from outliving the one that started it."""

import os
import threading
import time
from contextlib import suppress

import psutil

_SECONDS_BETWEEN_POLLS = 0.2


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def end_with(parent: int) -> None:
    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while is_alive(process):
                time.sleep(_SECONDS_BETWEEN_POLLS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
