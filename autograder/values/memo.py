"""The results that a pure function has given to students, as they crossed.

Right answers call a function that they are handed at the same points, so a class asks the same
questions again and again.
"""

from autograder.values.kinds.objects import CALLBACK

MAX_RESULTS = 256
MAX_BYTES = 1024  # of the arguments and the result together


class Memo(dict[bytes, bytes]):
    """Encoded results, by their encoded arguments."""

    def keep(self, arguments: bytes, result: bytes) -> None:
        """Keep a small result, unless a callable is involved: that belongs to one process."""
        both = arguments + result
        if len(self) < MAX_RESULTS and len(both) <= MAX_BYTES and CALLBACK not in both:
            self[arguments] = result


class MayBePure:
    """Base class of a callable that has a memo if equal arguments give equal results."""

    memo: Memo | None = None
