"""Stops a student's code that runs too long on their own machine, on any operating system.

It is interrupted as by Ctrl-C, since Windows has no timer signals. A real Ctrl-C still ends all.
"""

import _thread
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from autograder.execution.outcomes import Fault


class TimeIsUp(Exception):
    """The time was up, and the interruption left the block."""


class TimeLimit:
    """The limit on one block of code, which knows whether it has been reached."""

    def __init__(self) -> None:
        self.expired = False

    def expire(self) -> None:
        self.expired = True
        _thread.interrupt_main()

    def stopped(self, fault: Fault | None) -> bool:
        """Whether this limit caused a fault. If the student's own Ctrl-C did, pass that on."""
        interrupted = fault is not None and fault.type_name == KeyboardInterrupt.__name__
        if interrupted and not self.expired:
            raise KeyboardInterrupt
        return interrupted


@contextmanager
def time_limit(seconds: float) -> Iterator[TimeLimit]:
    """Interrupt the block once, after this many seconds."""
    limit = TimeLimit()
    timer = threading.Timer(seconds, limit.expire)
    timer.start()
    try:
        yield limit
    except KeyboardInterrupt:
        if limit.expired:
            raise TimeIsUp from None
        raise
    finally:
        timer.cancel()
