"""Starting a helper process, and keeping it from outliving the one that started it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psutil

_SECONDS_BETWEEN_POLLS = 0.2


def start_python(
    program: str, variables: Mapping[str, str] = {}, **options: Any
) -> subprocess.Popen[bytes]:
    """It imports from where this process does. The options are those of `Popen`."""
    path = os.pathsep.join(each or os.curdir for each in sys.path)
    environment = {**os.environ, **variables, "PYTHONPATH": path}
    return subprocess.Popen([sys.executable, "-P", "-c", program], env=environment, **options)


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
