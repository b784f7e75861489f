"""What this process may use of the machine. In a container, the system reports all of the host's.

Linux keeps a container's quotas in files of its control group. Version 1 has a tree of groups for
each resource, and version 2 has one for all. A group is also held to the quotas of those above it.
"""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
GRADER_MB = 384  # for a worker, its warm parent and a share of the command


def default_workers(student_mb: int) -> int:
    """Count the workers that fit, even if each one's student takes all the memory allowed."""
    cores, quota = available_cores(), memory_quota_mb()
    return cores if quota is None else max(1, min(cores, quota // (student_mb + GRADER_MB)))


def available_cores() -> int:
    """Count the cores that this process can keep busy."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for group in _groups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def memory_quota_mb() -> int | None:
    """Return the memory that the container may use, or None if it has no quota."""
    names = ("memory.max", "memory.limit_in_bytes")
    quotas = (size for group in _groups("memory") for size in _numbers(group, *names))
    return min((size // 2**20 for size in quotas), default=None)


def _groups(resource: str) -> Iterator[Path]:
    """List the folders of our group and those above it. A container may see only the top one."""
    for line in _read(OWN_GROUPS).splitlines():
        _, resources, path = line.split(":", 2)
        if not resources or resource in resources.split(","):
            top, group = GROUPS / resource if resources else GROUPS, Path(path.lstrip("/"))
            yield from (top / each for each in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Read the numbers in a group's files. "max" and -1 stand for no quota, and are left out."""
    return [int(word) for name in names for word in _read(group / name).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
