"""Decides how this system can confine student code, confines it, and tests that this works.

Confinement has two halves. seccomp limits the system calls, and Landlock the files: their rules are
in linux.py. In a container where we are root and the kernel has no Landlock, as on Gradescope, a
user who owns nothing takes its place. That is weaker: outside the course, the code can read
whatever any user of the machine can.

The libraries that set up Landlock and seccomp are young, and kernels differ. So before any student
is graded, `self_test` confines a child in the same way, and has it try what must be refused.
"""

import ctypes
import os
import signal
import site
import socket
import stat
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Protocol

from autograder.errors import UserError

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

        from autograder.sandbox.linux import LandlockGuard, build_filter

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


# An unprivileged user, in place of Landlock

USER_IDS = range(61184, 65520)  # by convention never given to a person
_OTHERS_MAY_LIST_OR_WRITE = stat.S_IROTH | stat.S_IWOTH


class UserGuard:
    """Runs each child as a user and group that no other process on this machine has."""

    def __init__(self) -> None:
        self._claimed_by = 0  # the warm parent; a copy of it needs an id of its own

    def _claim_id(self) -> None:
        # Binding an abstract name claims the id until this process ends, and leaves no file.
        self._claim = socket.socket(socket.AF_UNIX)
        self._id = next(each for each in USER_IDS if self._try_to_claim(each))
        self._claimed_by = os.getpid()

    def _try_to_claim(self, user_id: int) -> bool:
        try:
            self._claim.bind(f"\0autograder-user-{user_id}")
        except OSError:
            return False
        return True

    def prepare(self, scratch: str) -> None:
        """Give the scratch folder, and all that was put there, to the next child."""
        if self._claimed_by != os.getpid():
            self._claim_id()
        for path in (Path(scratch), *Path(scratch).rglob("*")):
            os.lchown(path, self._id, self._id)

    def enter(self) -> None:
        """Give up root for good."""
        self._claim.close()
        os.umask(0o077)
        os.setgroups([])
        os.setresgid(self._id, self._id, self._id)
        os.setresuid(self._id, self._id, self._id)


def close_to_others(secrets: Iterable[Path], readable: Iterable[Path]) -> None:
    """Change file modes so that other users reach nothing in `secrets` but the `readable` parts."""
    kept = {path.resolve() for path in readable}
    try:
        for secret in secrets:
            if secret.exists():
                _close(secret.resolve(), kept)
    except OSError as error:
        raise UserError(f"{error.filename} cannot be closed to student code: {error}") from None


def _close(path: Path, kept: set[Path]) -> None:
    if path in kept:
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    leads_to_kept = any(each.is_relative_to(path) for each in kept)
    closed = mode & ~(_OTHERS_MAY_LIST_OR_WRITE if leads_to_kept else stat.S_IRWXO)
    if closed != mode:
        path.chmod(closed)
    if leads_to_kept:
        for child in path.iterdir():
            if not child.is_symlink():
                _close(child, kept)


def require_reachable(paths: Iterable[Path]) -> None:
    """Refuse libraries that an unprivileged user could not import, such as those under /root."""
    for path in paths:
        for folder in (path.resolve(), *path.resolve().parents):
            if folder.is_dir() and not folder.stat().st_mode & stat.S_IXOTH:
                raise UserError(
                    f"Student code would run as an unprivileged user, who needs {path}, but "
                    f"{folder} is closed to other users. Move it, or run `chmod o+x {folder}`."
                )


# The self-test

_ALL_TRIED = "."


def self_test(confinement: Confinement) -> None:
    """Raise `UserError` unless a confined child is refused a read, a write, a socket and a fork."""
    with (
        tempfile.NamedTemporaryFile(prefix="autograder-") as ours,
        tempfile.TemporaryDirectory(prefix="autograder-") as scratch,
    ):
        confinement.prepare(scratch)
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            _report(confinement, ours.name, writer)
        os.close(writer)
        with open(reader, encoding="utf-8") as pipe:
            report = pipe.read()
        os.waitpid(pid, 0)
    if report != _ALL_TRIED:
        problem = report.removesuffix(_ALL_TRIED) or "a confined process died"
        raise UserError(f"The sandbox failed its self-test, so nothing is graded: {problem}.")


def _report(confinement: Confinement, our_file: str, pipe: int) -> NoReturn:
    """In the child: write down what was not refused, and then that everything was tried."""
    try:
        confinement.enter()
        managed = [name for name, attempt in _attempts(our_file).items() if _succeeds(attempt)]
        report = f"a confined process could {', '.join(managed)}" if managed else ""
        os.write(pipe, (report + _ALL_TRIED).encode())
    except Exception as error:
        os.write(pipe, f"confining a process gave {error!r}".encode())
    finally:
        os._exit(0)


def _attempts(our_file: str) -> dict[str, Callable[[], object]]:
    return {
        "read a file of the grader's": lambda: os.open(our_file, os.O_RDONLY),
        "write to a file of the grader's": lambda: os.open(our_file, os.O_WRONLY),
        "open a socket": socket.socket,
        "start a process": lambda: os.fork() or os._exit(0),
    }


def _succeeds(attempt: Callable[[], object]) -> bool:
    """Only a refusal counts as failing: any other error proves nothing, and is raised."""
    with suppress(PermissionError):
        attempt()
        return True
    return False
