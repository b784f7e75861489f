"""The exceptions that end a conversation with a student's code."""

from autograder.execution.outcomes import Fault


class Stopped(BaseException):
    """The student's code had to be stopped, or died, during the call with this index."""

    def __init__(self, fault: Fault, index: int = 0) -> None:
        self.fault = fault
        self.index = index


class Hangup(BaseException):
    """The other side is gone or broke the rules. No `except Exception` may swallow this."""
