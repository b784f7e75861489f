"""Recognises an exception that comes from the sandbox refusing something."""

import errno
import socket
from collections.abc import Iterator

MAX_CAUSES = 10


def is_refusal(error: BaseException) -> bool:
    """Tell whether the system refused a file, a process or the network on the way to this error."""
    return any(
        (isinstance(cause, PermissionError) and cause.errno in (errno.EPERM, errno.EACCES))
        or isinstance(cause, socket.gaierror)  # without a network, no host name is found
        for cause in causes_of(error)
    )


def causes_of(error: BaseException) -> Iterator[BaseException]:
    """Yield an error and those that led to it: libraries wrap the system's errors in their own."""
    cause: BaseException | None = error
    for _ in range(MAX_CAUSES):
        if cause is None:
            break
        yield cause
        cause = cause.__cause__ or cause.__context__
