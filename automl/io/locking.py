"""Keeping a folder to one process at a time."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from automl._core.errors import InputError


def locking(lock: Path, user: str) -> AbstractContextManager[object]:
    """Makes the lock's folder if need be. The lock dies with the process."""
    folder = lock.parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise InputError(
            f"Another {user} is using {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as cause:
        raise InputError(f"Cannot write {folder}: {cause.strerror}") from None
