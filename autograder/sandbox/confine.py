"""Decides how this system can confine student code, and what that code may read.

Confinement has two halves. seccomp limits the system calls (syscalls.py). Landlock limits the
files (landlock.py), or failing that an unprivileged user does (unprivileged.py). Those modules
import only on Linux, so they are imported when they are used.
"""

import ctypes
import errno
import fcntl
import os
import signal
import site
import socket
import stat
import sys
import sysconfig
import termios
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from landlockpy import AccessFS, Ruleset
from seccompy import Action, ArgCmp, CmpOp, Filter

from autograder.errors import UserError

# Limits the files that student code can reach, with the kernel's Landlock.


# What a process may learn about itself. scikit-learn finds its BLAS library in `maps`.
OWN_PROC_FILES = ("/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/proc/self/status")

_READ_FOLDER = AccessFS.READ_FILE | AccessFS.READ_DIR
_READ_AND_WRITE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_SCRATCH = (
    _READ_FOLDER
    | _READ_AND_WRITE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER  # moving a file to another folder
)


class LandlockGuard:
    """Lets a child read the given paths and write in its scratch folder, and nothing else."""

    def __init__(self, readable: list[str]) -> None:
        self._rules = [
            (path, _READ_FOLDER if os.path.isdir(path) else AccessFS.READ_FILE) for path in readable
        ]
        self._rules.append((os.devnull, _READ_AND_WRITE))
        self._proc_files = [path for path in OWN_PROC_FILES if os.path.exists(path)]
        self._ruleset = Ruleset()

    def prepare(self, scratch: str) -> None:
        """Build the rules for the next child.

        The parent does this, because a forked child is slow to touch new memory.
        """
        self._ruleset.close()
        self._ruleset = Ruleset()
        for path, access in [*self._rules, (scratch, _SCRATCH)]:
            self._ruleset.allow_path(path, access)

    def enter(self) -> None:
        """Put this process under the rules for good."""
        with self._ruleset:
            for path in self._proc_files:
                # A rule is tied to an inode, and /proc may make a new one for a file that nobody
                # holds. So this descriptor stays open.
                os.open(path, os.O_PATH)
                self._ruleset.allow_path(path, AccessFS.READ_FILE)
            self._ruleset.restrict()


# The system calls that student code may make, as a seccomp filter.
#
# Anything not named here fails with EPERM: sockets, signals, new processes, chmod, ptrace and so
# on. Which files the allowed calls reach is decided elsewhere, by Landlock or by file modes.


ALLOWED_SYSCALLS = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    recvfrom sendto getsockname getsockopt shutdown poll ppoll select pselect6
    epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    ftruncate fsync fdatasync sendfile copy_file_range umask statfs fstatfs
    brk mmap munmap mremap mprotect msync
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer pause
    futex set_robust_list rseq sched_yield sched_getaffinity getcpu exit exit_group
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrusage
    getpid getppid gettid getuid geteuid getgid getegid getrlimit getrandom uname sysinfo
"""
_EXTENDED_ATTRIBUTES = "listxattr llistxattr flistxattr getxattr lgetxattr fgetxattr"
_CLONE_THREAD = 0x10000
_LOW_WORD = 2**32 - 1  # the kernel reads only this much of an `int` argument
_SOCKET_TYPE = 0xF  # the bits above it are flags
_HIGHEST_ADVICE = 31  # madvise: what lies above would let root poison shared pages
_SUCCESS = 0  # as the errno of a rule: the call does nothing, and reports no error

Rule = tuple[str, list[ArgCmp]]  # a call, and conditions on its arguments that must all hold


def build_filter() -> Filter:
    """Compile the filter. The warm parent does this once, and each child loads it."""
    syscalls = Filter(Action.ERRNO | errno.EPERM)
    for name, conditions in _allowed():
        with suppress(ValueError):  # not every processor has every call
            syscalls.allow(name, args=conditions)
    for (name, conditions), error in _answered():
        syscalls.errno(name, error, args=conditions)
    _ = syscalls.program
    return syscalls


def _allowed() -> Iterator[Rule]:
    for name in ALLOWED_SYSCALLS.split():
        yield name, []
    # Not F_SETOWN, which would be a way to send signals.
    for command in ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK"):
        yield "fcntl", [_equals(1, getattr(fcntl, f"F_{command}"))]
    for request in (termios.TCGETS, termios.FIONBIO, termios.FIONCLEX, termios.FIOCLEX):
        yield "ioctl", [_equals(1, request)]
    yield "clone", [_bits(0, _CLONE_THREAD, _CLONE_THREAD)]
    yield "madvise", [_bits(2, _LOW_WORD - _HIGHEST_ADVICE, 0)]
    yield "prlimit64", [ArgCmp(2, CmpOp.EQ, 0)]  # reads a limit, and sets none
    # A datagram pair could still send to any address.
    yield "socketpair", [_equals(0, socket.AF_UNIX), _bits(1, _SOCKET_TYPE, socket.SOCK_STREAM)]
    # Before Linux 6.2, Landlock lets a file opened for reading be truncated.
    for name, flags in (("open", 1), ("openat", 2)):
        yield name, [_bits(flags, os.O_TRUNC, 0)]
        for mode in (os.O_WRONLY, os.O_RDWR):
            yield name, [_bits(flags, os.O_ACCMODE, mode)]


def _answered() -> Iterator[tuple[Rule, int]]:
    """Calls that are not made, each with the answer that lets a library carry on."""
    yield ("clone3", []), errno.ENOSYS  # libc then uses clone, whose flags we can see
    for name in _EXTENDED_ATTRIBUTES.split():
        yield (name, []), errno.ENOTSUP  # shutil.copy2 then copies none
    # SQLite locks its file. A process that is alone needs no lock, and a real one on a file that
    # all students can read would let one of them hold up another.
    yield ("flock", []), _SUCCESS
    for command in (fcntl.F_SETLK, fcntl.F_SETLKW):
        yield ("fcntl", [_equals(1, command)]), _SUCCESS


def _equals(argument: int, value: int) -> ArgCmp:
    return _bits(argument, _LOW_WORD, value)


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)


# Limits the files that student code can reach, by running it as a user who owns nothing.
#
# This is for a container where we are root and the kernel has no Landlock, as on Gradescope. It is
# weaker than Landlock: outside the course, the code can read whatever any user of the machine can.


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


# Decides how this system can confine student code, and what that code may read.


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
