"""The rules that Linux enforces on a student's process: Landlock's for files, seccomp's for calls.

Both are allowlists. A system call that is not named here fails with EPERM: sockets, signals, new
processes, chmod, ptrace and so on. seccomp cannot see paths, so Landlock decides which files the
allowed calls reach. The two libraries are installed only on Linux, so confine.py imports this
module only when it confines.
"""

import errno
import fcntl
import os
import socket
import termios
from collections.abc import Iterator
from contextlib import suppress

from landlockpy import AccessFS, Ruleset
from seccompy import Action, ArgCmp, CmpOp, Filter

# Files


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


# System calls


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
