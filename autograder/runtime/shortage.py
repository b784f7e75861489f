"""Recognises an exception that comes from the machine running short of something.

Such an exception says nothing about the code that met it, so the submission gets an error and no
score. That is also all that a student can gain by forging one.
"""

import dis
import errno
import mmap
import re
import sys
from pathlib import Path
from types import TracebackType

from autograder.runtime.faults import causes_of, clip, text_of
from autograder.runtime.outcomes import Shortage

MAX_THREADS = 64
_MARGIN_BYTES = 16 * 2**20  # more than a thread's stack

_BY_ERRNO = {
    errno.ENOSPC: "disk space",
    errno.EDQUOT: "disk space",
    errno.ENFILE: "open files",
}
# SQLite, NumPy, PyTorch, the dynamic loader and Python's threads give no errno.
_NO_DISK = re.compile(
    r"No space left on device|disk is full|requested and \d+ written|failed writing file"
    r"|inline_container.* unexpected pos"
)
_NO_MEMORY = re.compile(r"(Cannot|can't) allocate memory|bad_alloc|failed to map segment")
_NO_THREAD = "can't start new thread"
_FROM_THE_SYSTEM = (OSError, RuntimeError, MemoryError, ImportError)  # others quote the code's data


def raise_if_shortage(error: BaseException) -> None:
    """Raise `Shortage` if the machine, and no limit of ours, refused something on the way here."""
    for cause in causes_of(error):
        trace = cause.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace and not _is_raise_statement(trace) and (resource := _lacking(cause, trace)):
            raise Shortage.of(resource, f"{type(cause).__name__}: {text_of(cause)}") from None


def raise_if_shown_shortage(name: str, text: str) -> None:
    """The same for an error that a Jupyter kernel has shown, which is under no limit of ours."""
    lacking = {
        "disk space": _NO_DISK.search(text),
        "memory": name.endswith("MemoryError") or _NO_MEMORY.search(text),
        "processes": name == "BlockingIOError" or _NO_THREAD in text,
    }
    for resource in filter(lacking.__getitem__, lacking):
        raise Shortage.of(resource, clip(f"{name}: {text}"))


def _lacking(error: BaseException, origin: TracebackType) -> str | None:
    number = error.errno if isinstance(error, OSError) else None
    text = text_of(error)
    if type(number) is int and number in _BY_ERRNO:
        return _BY_ERRNO[number]
    if not isinstance(error, _FROM_THE_SYSTEM) and type(error).__module__ == "builtins":
        return None
    if _NO_DISK.search(text):
        return "disk space"
    if isinstance(error, MemoryError) or _NO_MEMORY.search(text):
        return None if _can_have_allowance() else "memory"
    if _NO_THREAD in text or (number == errno.EAGAIN and _starts_processes(origin)):
        return "processes" if _may_start_thread() else None
    return None


def _is_raise_statement(origin: TracebackType) -> bool:
    """Tell an exception that code made up, as an exercise on errors does, from the system's."""
    return origin.tb_frame.f_code.co_code[origin.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _starts_processes(origin: TracebackType) -> bool:
    """EAGAIN is also what a non-blocking read gives, so go by what the failing code calls."""
    return any("fork" in name or "spawn" in name for name in origin.tb_frame.f_code.co_names)


def _can_have_allowance() -> bool:
    """Tell whether the machine would give this process all the memory that its limit leaves."""
    wanted = (_memory_left() or 0) - _MARGIN_BYTES
    try:
        if wanted > 0:
            mmap.mmap(-1, wanted, mmap.MAP_PRIVATE).close()
    except OSError:
        return (_memory_left() or 0) < wanted  # another of its threads took it meanwhile
    return True


def _may_start_thread() -> bool:
    """Tell whether our limits leave room for one more thread."""
    left = _memory_left()
    return left is None or (left > _MARGIN_BYTES and _status("Threads") < MAX_THREADS)


def _memory_left() -> int | None:
    """Return the address space that this process may still take, or None if it has no limit."""
    if sys.platform != "linux":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit - _status("VmSize") * 1024


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_bytes().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:".encode()))
