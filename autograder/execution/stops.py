"""The exceptions that end a conversation with a student's code.

They derive from BaseException, so that no `except Exception` in a check or an answer hides them.
"""

from autograder.execution.outcomes import Fault


class Stopped(BaseException):
    """The code had to be stopped, or died, during the call with this index."""

    def __init__(self, fault: Fault, index: int = 0) -> None:
        self.fault = fault
        self.index = index


class Hangup(BaseException):
    """The other side of the channel is gone, or broke the rules."""


class Shortage(Hangup):
    """The machine could not give the code what it is allowed, so the run says nothing about it."""

    @classmethod
    def of(cls, resource: str, evidence: str) -> "Shortage":
        return cls(f"The machine ran short of {resource} ({evidence.rstrip(': ')}).")
