"""A limit on the CPU time of the author's code, which runs in the grader's own process.

A student's values reach the solution, and the diagnosis runs altered copies of it. Either can
make a loop endless.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from autograder.execution.stops import Hangup

_REPEAT_SECONDS = 0.01  # the code may catch the first interruption with a bare `except`


class OutOfTime(Hangup):
    """The code inside `cpu_limit` used up its time."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block once it has used this much CPU time.

    Limits may be nested. Signals reach only the main thread on Unix, which is where workers
    judge. Anywhere else the block runs without a limit.
    """
    if not hasattr(signal, "SIGPROF") or threading.current_thread() is not threading.main_thread():
        yield
        return
    if signal.getsignal(signal.SIGPROF) is not _interrupt:
        signal.signal(signal.SIGPROF, _interrupt)
    outer = signal.setitimer(signal.ITIMER_PROF, seconds, _REPEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *outer)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise OutOfTime
