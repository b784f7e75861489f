"""Recognises an exception that comes from the sandbox refusing something."""

import errno
import socket

MAX_CAUSES = 10


def is_refusal(error: BaseException) -> bool:
    """Tell whether the system refused a file, a process or the network on the way to this error.

    Libraries wrap the refusal in errors of their own, so the chain of causes is followed.
    """
    cause: BaseException | None = error
    for _ in range(MAX_CAUSES):
        if cause is None:
            break
        if isinstance(cause, PermissionError) and cause.errno in (errno.EPERM, errno.EACCES):
            return True
        if isinstance(cause, socket.gaierror):  # without a network, no host name is found
            return True
        cause = cause.__cause__ or cause.__context__
    return False
