"""Fits the student's memory limit into the container.

Gradescope gives 768 MB by default, and our default limit is 1,024. Left at that, a greedy function
would get the whole container killed, and nobody would learn why.
"""

from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from autograder.course.result import Result
from autograder.course.settings import Limits
from autograder.diagnosis.faults import FOR_MEMORY
from autograder.errors import UserError

CGROUP_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
GRADER_MB = 384  # for the script, the worker and the warm parent
LEAST_STUDENT_MB = 128


def container_mb() -> int:
    """Find how much memory this container may use."""
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # missing, or "max"
            limits.append(int(path.read_text()))
    return min(limits) // 2**20


def fitted(limits: Limits, available_mb: int) -> Limits:
    """Lower the memory limit, if need be, to what the container has left for student code."""
    room = available_mb - GRADER_MB
    if room < min(LEAST_STUDENT_MB, limits.memory_mb):
        raise UserError(
            f"The container's {available_mb} MB are too few to grade in. "
            "Raise the container's size in the assignment's settings."
        )
    return replace(limits, memory_mb=min(limits.memory_mb, room))


def ran_out(result: Result) -> bool:
    """Tell whether a call or a statement was stopped at the memory limit."""
    findings = (finding for each in result.exercises.values() for finding in each.findings)
    return any(FOR_MEMORY in text for text in (*result.notes, *(each.message for each in findings)))
