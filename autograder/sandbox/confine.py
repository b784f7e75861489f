"""Decides how this system can confine student code, and what that code may read.

Confinement has two halves. seccomp limits the system calls (syscalls.py). Landlock limits the
files (landlock.py), or failing that an unprivileged user does (unprivileged.py). Those modules
import only on Linux, so they are imported when they are used.
"""

import ctypes
import os
import signal
import site
import sys
import sysconfig
from pathlib import Path
from typing import Protocol

# Set this variable to 1 to allow the unprivileged user. It must be asked for, because it changes
# the modes of the course's files and hides nothing outside the course.
USER_FALLBACK = "AUTOGRADER_CONFINE_AS_USER"

# System files that ordinary libraries read. None says anything about a course or a person.
_SYSTEM_PATHS = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib
    /usr/share/fonts /usr/share/zoneinfo /usr/share/locale
    /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release
    /dev/urandom /dev/random /dev/zero /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu
    /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us /sys/fs/cgroup/cpu/cpu.cfs_period_us
"""
_PR_SET_PDEATHSIG = 1


def obstacle() -> str | None:
    """Say why this system cannot confine, or return None when it can."""
    if sys.platform != "linux":
        return "confinement needs Linux"
    import seccompy

    if not _has_landlock() and not needs_user():
        reason = "this kernel or container has no Landlock (Linux 5.13 or later has)"
        if os.geteuid() == 0:
            reason += f". In a container that holds nothing else, set {USER_FALLBACK}=1"
        return reason
    return None if seccompy.supported() else "this kernel or processor has no usable seccomp"


def needs_user() -> bool:
    """Tell whether an unprivileged user is to take the place of Landlock."""
    return os.environ.get(USER_FALLBACK) == "1" and os.geteuid() == 0 and not _has_landlock()


def _has_landlock() -> bool:
    import landlockpy

    try:
        landlockpy.Ruleset().close()
    except OSError:
        return False
    return True


def library_paths() -> list[Path]:
    """Find the folders of Python and of its installed packages."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    paths += [*site.getsitepackages(), site.getusersitepackages()]
    paths += [os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
    return [Path(path) for path in paths if os.path.exists(path)]


def readable_paths(secrets: list[Path]) -> list[str]:
    """List Python, its libraries and the system's, less any secret that lies among them."""
    system = [Path(path) for path in _SYSTEM_PATHS.split() if os.path.exists(path)]
    resolved = {path.resolve() for path in (*library_paths(), *system)}
    return sorted({str(part) for path in resolved for part in _without(path, secrets)})


def _without(path: Path, secrets: list[Path]) -> list[Path]:
    """Split a folder into the largest parts that hold no secret."""
    if path in secrets:
        return []
    if not any(secret.is_relative_to(path) for secret in secrets):
        return [path]
    children = (child for child in path.iterdir() if not child.is_symlink())
    return [part for child in children for part in _without(child, secrets)]


class FileGuard(Protocol):
    """A way to limit which files a child reaches."""

    def prepare(self, scratch: str) -> None:
        """In the warm parent: get ready for a child that may write in `scratch`."""

    def enter(self) -> None:
        """In the child: take on the limits, for good."""


class Confinement:
    """Both halves together. The warm parent builds this once, and each child enters it."""

    def __init__(self, readable: list[str], *, as_user: bool) -> None:
        import seccompy

        from autograder.sandbox.landlock import LandlockGuard
        from autograder.sandbox.syscalls import build_filter
        from autograder.sandbox.unprivileged import UserGuard

        self._files: FileGuard = UserGuard() if as_user else LandlockGuard(readable)
        self._syscalls = build_filter()
        # Loading the filter needs this type, which ctypes would build anew in every child.
        self._program_type = ctypes.c_char * len(self._syscalls.program)
        self._prctl = ctypes.CDLL(None).prctl
        seccompy.supported()  # finds libc now, which takes a subprocess

    def prepare(self, scratch: str) -> None:
        """Get ready for a child that may write in `scratch`. Call this before the fork."""
        self._files.prepare(scratch)

    def enter(self) -> None:
        """Confine this process for good."""
        self._files.enter()
        # Never outlive the warm parent. A change of user would clear this, so it comes after.
        self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        self._syscalls.load()
