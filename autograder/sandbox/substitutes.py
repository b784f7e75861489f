"""Harmless substitutes for what ordinary code uses and confinement must refuse.

These are conveniences and no part of the protection: code that goes round them is still refused.
"""

import _multiprocessing  # type: ignore[import-not-found]
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

_RECURSIVE_MUTEX = 0  # multiprocessing's number for an RLock


def install_substitutes() -> None:
    """Put the substitutes in place. The warm parent does this, and every child inherits them."""
    _multiprocessing.SemLock = ThreadSemLock
    for name in ("chmod", "fchmod", "utime"):
        setattr(os, name, _skipped_in_scratch(getattr(os, name)))


def _skipped_in_scratch(change: Callable[..., None]) -> Callable[..., None]:
    """Make a change of mode or time do nothing, rather than fail, on a file of the student's own.

    `shutil.copy` ends with such a change. seccomp cannot see paths and Landlock does not cover
    these calls, so the kernel has to refuse all of them.
    """

    @functools.wraps(change)
    def change_or_skip(path: Any, *args: Any, **kwargs: Any) -> None:
        try:
            change(path, *args, **kwargs)
        except PermissionError:
            real = os.path.realpath(f"/proc/self/fd/{path}" if isinstance(path, int) else path)
            scratch = os.environ.get("TMPDIR", "")
            if not scratch or not f"{os.fsdecode(real)}/".startswith(f"{scratch}/"):
                raise
            os.stat(real)  # a missing file is still an error

    return change_or_skip


class ThreadSemLock:
    """The semaphore behind multiprocessing's locks, queues and `ThreadPool`, for threads only.

    The real one lives in /dev/shm, which all students would share. A confined process starts no
    other, so its threads are all that a lock has to keep apart.
    """

    SEM_VALUE_MAX = _multiprocessing.SemLock.SEM_VALUE_MAX
    name = None  # so that multiprocessing has nothing to unlink
    handle = 0

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind = kind
        self.maxvalue = maxvalue
        self._value = value
        self._changed = threading.Condition()
        self._owner = 0
        self._held = 0  # acquisitions less releases

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == _RECURSIVE_MUTEX and self._is_mine()):
                if not self._changed.wait_for(lambda: self._value > 0, timeout if block else 0):
                    return False
                self._value -= 1
                self._owner = threading.get_ident()
            self._held += 1
            return True

    def release(self) -> None:
        with self._changed:
            if self.kind == _RECURSIVE_MUTEX and not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self._value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self._held -= 1
            if self.kind != _RECURSIVE_MUTEX or self._held == 0:
                self._value += 1
                self._changed.notify()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    # multiprocessing.synchronize calls the rest by these names.

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._owner == threading.get_ident()

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return self._value == 0

    def _after_fork(self) -> None:
        self._held = 0
