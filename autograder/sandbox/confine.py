"""What a student's process may touch: Landlock for files, seccomp for everything else."""

import ctypes
import errno
import os
import signal
import site
import socket
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

_SYSTEM = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/fonts /usr/share/zoneinfo "
    "/etc/ld.so.cache /etc/localtime /dev/urandom"
)
# Anything not named here fails with EPERM: sockets, signals, new processes, chmod, ptrace...
ALLOWED_SYSCALLS = """
    read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    recvfrom sendto getsockname getsockopt shutdown poll ppoll select pselect6
    epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    ftruncate fsync fdatasync sendfile umask
    brk mmap munmap mremap mprotect
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer pause
    futex set_robust_list rseq sched_yield sched_getaffinity exit exit_group
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrusage
    getpid getppid gettid getuid geteuid getgid getegid getrlimit getrandom uname sysinfo
"""
_CLONE_THREAD = 0x10000
_PR_SET_PDEATHSIG = 1
_PLAIN_FCNTL = (0, 1, 2, 3, 4, 1030)  # dup and flags; F_SETOWN would be a way to send signals
_PLAIN_IOCTL = (0x5401, 0x5421, 0x5450, 0x5451)  # TCGETS, FIONBIO, FIONCLEX, FIOCLEX


def obstacle() -> str | None:
    """Why this system cannot confine, or None when it can."""
    if sys.platform != "linux":
        return "confinement needs Linux"
    import landlockpy
    import seccompy

    try:
        landlockpy.Ruleset().close()
    except OSError:
        return "this kernel or container has no Landlock (Linux 5.13 or later has)"
    return None if seccompy.supported() else "this kernel or processor has no usable seccomp"


def readable_paths(secrets: list[Path]) -> list[str]:
    """Python, its libraries and the system's, less any secret that lies among them."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    paths += [*site.getsitepackages(), site.getusersitepackages(), *_SYSTEM.split()]
    paths += [os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
    existing = {Path(path).resolve() for path in paths if os.path.exists(path)}
    return sorted({str(part) for path in existing for part in _without(path, secrets)})


def _without(path: Path, secrets: list[Path]) -> list[Path]:
    if path in secrets:
        return []
    if not any(secret.is_relative_to(path) for secret in secrets):
        return [path]
    children = (child for child in path.iterdir() if not child.is_symlink())
    return [part for child in children for part in _without(child, secrets)]


class Confinement:
    """Prepared once in the warm parent, and entered by each child for good."""

    def __init__(self, readable: list[str]) -> None:
        from landlockpy import AccessFS, Ruleset
        from seccompy import Action, ArgCmp, CmpOp, Filter

        obstacle()  # has both bindings find libc now, which takes a subprocess
        self._ruleset = Ruleset()
        read, write = AccessFS.READ_FILE, AccessFS.WRITE_FILE
        self._rules = [
            (path, read | AccessFS.READ_DIR if os.path.isdir(path) else read) for path in readable
        ]
        self._rules.append((os.devnull, read | write | AccessFS.TRUNCATE))
        self._scratch = read | write | AccessFS.READ_DIR | AccessFS.TRUNCATE | AccessFS.REFER
        self._scratch |= AccessFS.MAKE_REG | AccessFS.MAKE_DIR
        self._scratch |= AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR

        def masked(index: int, mask: int, value: int) -> ArgCmp:
            return ArgCmp(index, CmpOp.MASKED_EQ, value, mask)

        allowed: list[tuple[str, list[ArgCmp]]] = [(name, []) for name in ALLOWED_SYSCALLS.split()]
        allowed += [("fcntl", [masked(1, 2**32 - 1, command)]) for command in _PLAIN_FCNTL]
        allowed += [("ioctl", [masked(1, 2**32 - 1, command)]) for command in _PLAIN_IOCTL]
        allowed += [
            ("clone", [masked(0, _CLONE_THREAD, _CLONE_THREAD)]),
            ("madvise", [masked(2, 2**32 - 32, 0)]),  # higher advice lets root poison shared pages
            ("prlimit64", [ArgCmp(2, CmpOp.EQ, 0)]),
            # A datagram pair could still send to any address.
            (
                "socketpair",
                [ArgCmp(0, CmpOp.EQ, socket.AF_UNIX), masked(1, 15, socket.SOCK_STREAM)],
            ),
        ]
        # Before Linux 6.2, Landlock lets a file opened for reading be truncated.
        for name, flags in (("open", 1), ("openat", 2)):
            allowed.append((name, [masked(flags, os.O_TRUNC, 0)]))
            allowed += [(name, [masked(flags, 3, mode)]) for mode in (os.O_WRONLY, os.O_RDWR)]
        self._filter = Filter(Action.ERRNO | errno.EPERM)
        self._filter.errno("clone3", errno.ENOSYS)  # libc then uses clone, whose flags we can see
        for name, conditions in allowed:
            with suppress(ValueError):  # not every processor has every call
                self._filter.allow(name, args=conditions)
        _ = self._filter.program
        self._prctl = ctypes.CDLL(None).prctl

    def prepare(self, scratch: str) -> None:
        """Before the fork, since a new child pays for each page of memory that it touches."""
        from landlockpy import Ruleset

        self._ruleset.close()
        self._ruleset = Ruleset()
        for path, access in [*self._rules, (scratch, self._scratch)]:
            self._ruleset.allow_path(path, access)

    def enter(self) -> None:
        self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # never outlive the warm parent
        with self._ruleset:
            self._ruleset.restrict()
        self._filter.load()
