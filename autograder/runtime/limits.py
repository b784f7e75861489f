"""A limit on the CPU time of the author's code, which runs in the grader's own process.

A student's values reach the solution, and the diagnosis runs altered copies of it. Either can
make a loop endless.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from autograder.runtime.outcomes import Aborted

_HAS_TIMERS = hasattr(signal, "setitimer")  # Windows has none, and check() runs there too
if _HAS_TIMERS:
    import resource

GRACE_SECONDS = 10  # past the limit, until the process is ended
_REPEAT_SECONDS = 0.01  # the code may catch the first interruption with a bare `except`


class OutOfTime(Aborted):
    """The code inside `cpu_limit` used up its time."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block once it has used this much CPU time.

    Python cannot interrupt a loop inside C code, such as `sum(range(20**20))`. The kernel then ends
    the process with SIGXCPU, and the pool goes on with a new worker.

    Of nested limits the tighter holds. Signals reach only the main thread on Unix, which is where
    workers judge. Anywhere else the block runs without a limit.
    """
    if not _receives_signals():
        yield
        return
    seconds = min(seconds, signal.getitimer(signal.ITIMER_PROF)[0] or seconds)
    outer_limit, ceiling = resource.getrlimit(resource.RLIMIT_CPU)
    last_resort = int(time.process_time() + seconds + GRACE_SECONDS) + 1
    if ceiling == resource.RLIM_INFINITY or last_resort < ceiling:
        resource.setrlimit(resource.RLIMIT_CPU, (last_resort, ceiling))
    try:
        with interrupt_after(seconds):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_CPU, (outer_limit, ceiling))


@contextmanager
def interrupt_after(seconds: float) -> Iterator[None]:
    """The timer of `cpu_limit` alone, for use in a confined process.

    Such a process may not change its own limits, and its parent ends it if it stalls in C code.
    """
    if not _receives_signals():
        yield
        return
    if signal.getsignal(signal.SIGPROF) is not _interrupt:
        signal.signal(signal.SIGPROF, _interrupt)
    outer_timer = signal.setitimer(signal.ITIMER_PROF, seconds, _REPEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *outer_timer)


def _receives_signals() -> bool:
    return _HAS_TIMERS and threading.current_thread() is threading.main_thread()


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise OutOfTime
