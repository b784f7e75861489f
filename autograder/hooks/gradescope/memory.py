"""Fits the student's memory limit into the container.

Gradescope gives 768 MB by default, and our default limit is 1,024. Left at that, a greedy function
would get the whole container killed, and nobody would learn why.
"""

import psutil
from msgspec.structs import replace

from autograder.course.result import Result
from autograder.course.settings import Limits
from autograder.diagnosis.faults import FOR_MEMORY
from autograder.errors import UserError
from autograder.workers.container import GRADER_MB, memory_quota_mb

LEAST_STUDENT_MB = 128


def container_mb() -> int:
    """Find how much memory this container may use."""
    installed: int = psutil.virtual_memory().total // 2**20
    return min(installed, memory_quota_mb() or installed)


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
