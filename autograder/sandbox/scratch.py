"""The scratch folder in which one student's code runs: making it, filling it, and its quota.

The warm parent makes the folder, with a read-only link to each of the assignment's files. The
student's process then writes the student's own files into it, and copies those that it may change.

Linux has no quota that a user can put on a folder, so the worker measures it. Measuring is slow,
and most code writes nothing, so it is done only when `DiskWatch` says that it is due. The worker
asks that at every tick. The student's process asks it after each statement and request, and waits
for the measurement, so that the code that passed the quota is the code that is blamed.
"""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from autograder.assignment.model import LESSON, VISIBLE_CHECKS
from autograder.runtime.outcomes import Shortage
from autograder.runtime.shortage import raise_if_shortage
from autograder.sandbox.setup import Setup
from autograder.settings.course import Limits

MAX_FILE_BYTES = 64 * 2**20

_BOUNDLESS = 2**62
_NOTABLE_BYTES = 2**20
_NOTABLE_FILES = 50
_LONGEST_GAP_SECONDS = 0.5  # some file systems count their free space late, or their files never


class ScratchFolders:
    """Makes folders that hold a link to each file that students were given."""

    def __init__(self, setup: Setup) -> None:
        self._root = os.path.realpath(tempfile.gettempdir())
        self._public = setup.public
        names = setup.shipped
        if names is None:
            unshipped = (LESSON, VISIBLE_CHECKS, "__pycache__")
            names = [name for name in os.listdir(setup.public) if name not in unshipped]
        self._names = names
        folders = {folder for name in self._names for folder in Path(name).parents[:-1]}
        self._folders = sorted(map(str, folders))  # each before those inside it
        self.entries = len(self._names) + len(self._folders)  # in a new folder

    def make(self) -> str:
        scratch = tempfile.mkdtemp(prefix="autograder-", dir=self._root)
        try:
            for folder in self._folders:
                os.mkdir(f"{scratch}/{folder}")
            for name in self._names:
                os.symlink(f"{self._public}/{name}", f"{scratch}/{name}")
        except OSError:
            self.remove(scratch)
            raise
        return scratch

    def remove(self, scratch: str) -> None:
        """Remove a folder, whatever the student's code left in it."""
        try:
            for name in self._names:
                if "/" not in name:  # a folder on the way might have been replaced by a link
                    os.unlink(f"{scratch}/{name}")
            os.rmdir(scratch)
        except OSError:
            # In another process, so that no file's name stays here for a later student to find.
            try:
                for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                    subprocess.run([*command, scratch], stderr=subprocess.DEVNULL, check=False)
            except OSError:  # no process can start, so this one ends before it forks again
                shutil.rmtree(scratch, ignore_errors=True)
                raise


def write_file(path: Path, content: bytes, *, append: bool = False) -> None:
    """Write a file in a scratch folder. A link is replaced, and never written through.

    A file that cannot be written, as when another is in the way of its folder, is left out.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            path.unlink()
        with path.open("ab" if append else "wb") as file:
            file.write(content)
    except OSError as error:
        raise_if_shortage(error)


def copy_link(link: Path) -> None:
    """Replace a link to one of the assignment's files by a copy, which can be written to."""
    original = link.readlink()
    link.unlink()
    shutil.copyfile(original, link)


class DiskWatch:
    """Watches the free space of the file system that holds a folder."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._seen = self._free()
        self._seen_at = time.monotonic()

    def is_due(self) -> bool:
        """Tell whether the folder may have grown since this was last true, or the disk is full."""
        free, now = self._free(), time.monotonic()
        due = (
            abs(free[0] - self._seen[0]) > _NOTABLE_BYTES
            or abs(free[1] - self._seen[1]) > _NOTABLE_FILES
            or now - self._seen_at > _LONGEST_GAP_SECONDS
            or _is_full(*free)
        )
        if due:
            self._seen, self._seen_at = free, now
        return due

    def require_room(self) -> None:
        """Raise `Shortage` if the disk is full. Code may have hidden the error that this caused."""
        if _is_full(*self._free()):
            raise Shortage.of("disk space", f"{os.path.dirname(self._folder)} is full")

    def _free(self) -> tuple[int, int]:
        """Return the free bytes and files. A number that the system does not give is huge."""
        try:
            disk = os.statvfs(self._folder)
        except OSError:  # unconfined code has removed its own folder
            return _BOUNDLESS, _BOUNDLESS
        return (
            disk.f_bavail * disk.f_frsize if disk.f_blocks else _BOUNDLESS,
            disk.f_favail if disk.f_files else _BOUNDLESS,
        )


def _is_full(free_bytes: int, free_files: int) -> bool:
    return free_bytes < _NOTABLE_BYTES or free_files == 0


def passed_quota(
    folder: str, pid: int, limits: Limits, given_files: int, given_bytes: int = 0
) -> str | None:
    """Name the limit that a process has passed, if any. What it was given does not count."""
    total = -given_bytes
    sizes = chain(_sizes_below(folder), _sizes_of_deleted(folder, pid))
    for count, size in enumerate(sizes, 1 - given_files):
        total += size
        if total > limits.scratch_mb * 2**20:
            return f"{limits.scratch_mb} MB"
        if count > limits.scratch_files:
            return f"{limits.scratch_files:,} files"
    return None


def _sizes_below(top: str) -> Iterator[int]:
    """Yield a size for each file and folder. One that hides its files counts as too large."""
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        is_file = entry.is_file(follow_symlinks=False)
                        yield entry.stat().st_size if is_file else 0
        except (FileNotFoundError, NotADirectoryError):  # the code is still running
            pass
        except OSError as error:
            raise_if_shortage(error)
            # Nothing can have been put into a folder that was made with no right to write.
            if not isinstance(error, PermissionError) or os.access(folder, os.W_OK | os.X_OK):
                yield _BOUNDLESS


def _sizes_of_deleted(folder: str, pid: int) -> Iterator[int]:
    """Yield the size of each deleted file that still takes space, being open or mapped."""
    sizes: dict[int, int] = {}  # by inode
    maps = b""
    with suppress(OSError):  # the process has ended, or the system has no /proc
        disk = os.stat(folder).st_dev
        for thread in Path(f"/proc/{pid}/task").iterdir():  # each may have descriptors of its own
            with suppress(OSError):
                maps = maps or (thread / "maps").read_bytes()
                for descriptor in list(os.scandir(thread / "fd")):
                    with suppress(OSError):
                        file = descriptor.stat()
                        if stat.S_ISREG(file.st_mode) and (file.st_nlink, file.st_dev) == (0, disk):
                            sizes[file.st_ino] = file.st_size
    inside = os.fsencode(f" {folder}/")
    for line in maps.splitlines() if inside in maps else ():
        if line.endswith(b" (deleted)") and inside in line:
            # Only root can see the size of a file that is mapped and no longer open.
            sizes.setdefault(int(line.split()[4]), MAX_FILE_BYTES)
    yield from sizes.values()
