"""The files of one attempt: finding them, copying them, and digests that tell when they change.

An attempt's folder holds the student's files and nbgrader's two, and nothing of ours. Everything
in it may have come from a student's process, so no link is followed.
"""

import hashlib
import itertools
import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from autograder.settings.course import Course
from autograder.settings.times import UnclearTime
from autograder.source.notebooks import MAX_SAVED_MB
from autograder.submission.model import is_work

# nbgrader's files, which lie beside the student's own.
TIMESTAMP = "timestamp.txt"  # the time that counts
SECRET = "submission_secret.txt"  # the key under which the exchange hands back feedback
RESERVED = (TIMESTAMP, SECRET)

AFTER = "after "  # begins the stamp of files that came after the time in a worksheet

# Where an attempt came from, if not from an LMS, which goes by its name.
EXCHANGE = "exchange"
BY_HAND = "by hand"  # a TA collected a plain folder

MAX_NOTE_BYTES = 1000


@dataclass
class Attempt:
    """The files that a student handed in at one time."""

    files: dict[Path, Path] = field(default_factory=dict)  # its name -> where its bytes are
    time: datetime | None = None
    late: bool = False
    upload: int | None = None  # the highest of Canvas's file numbers
    secret: str = ""
    stamp: str = ""  # the time as it was written; with no `time`, one that could not be read
    local_time: str = ""  # of an LMS's download: the time on the course's clock, with no zone
    origin: str = ""  # EXCHANGE, BY_HAND or an LMS; empty if it was not we who recorded it
    account: str = ""  # the Unix or LMS account that handed it in, where that is known
    written: datetime | None = None  # when its folder in the exchange last changed, by the system
    received: datetime = field(default_factory=lambda: datetime.now(UTC))  # by `collect`
    _is_file: dict[str, bool] = field(default_factory=dict, init=False)  # each path in use

    def write(self, folder: Path) -> None:
        """Copy the files into a new folder, with nbgrader's beside them."""
        folder.mkdir(parents=True)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, folder / name, follow_symlinks=False)
        if self.secret:
            (folder / SECRET).write_text(self.secret)
        if self.timestamp:
            (folder / TIMESTAMP).write_text(self.timestamp)

    @property
    def timestamp(self) -> str:
        """What its timestamp.txt is to hold."""
        return written_time(self.time) if self.time else self.stamp

    def add(self, parts: tuple[str, ...], content: Path) -> None:
        """Take a file under the student's own name for it, unless that is nbgrader's or in use."""
        top, *rest = (part if part.strip(". ") else "_" for part in parts)
        wanted = Path(f"student_{top}" if top.casefold() in RESERVED else top, *rest)
        elsewhere = (f"same_name_{number}" / wanted for number in itertools.count(2))
        name = next(filter(self._is_free, itertools.chain([wanted], elsewhere)))
        self.files[name] = content
        self._is_file |= {_folded(path): path == name for path in (name, *name.parents)}

    def _is_free(self, name: Path) -> bool:
        is_below_a_file = any(self._is_file.get(_folded(folder)) for folder in name.parents)
        return _folded(name) not in self._is_file and not is_below_a_file

    @property
    def has_work(self) -> bool:
        """Whether it holds a notebook or a Python file."""
        return any(is_work(name.name) for name in self.files)

    def digest(self) -> str:
        """Return a short hash of the files' names and contents."""
        total = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            with content.open("rb") as file:
                total.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()[:16]

    @property
    def time_label(self) -> str:
        """Its time to the second, or a word for the lack of one."""
        untimed = "late" if self.late else "undated"
        return self.time.strftime("%Y%m%dT%H%M%SZ") if self.time else untimed

    def folder_name(self) -> str:
        """Return a name that the same files with the same time always get."""
        return f"{self.time_label}-{self.digest()}"


def time_in(folder: Path, course: Course) -> datetime | None:
    """Return when the work in a folder was handed in, if it says. This may raise UnclearTime."""
    return time_from(note_in(folder / TIMESTAMP), course)


def time_from(timestamp: str, course: Course) -> datetime | None:
    """The same as `time_in`, from the text of the folder's timestamp.txt."""
    text = timestamp.strip()
    if text.startswith(AFTER):
        raise UnclearTime(f"the files came {text}, and need a fresh grading worksheet")
    return course.read_timestamp(text) if text else None


def written_time(moment: datetime) -> str:
    """Spell a time as nbgrader does, in UTC: it misreads most other zones."""
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f UTC")


def files_in(folder: Path, ignored: Collection[str]) -> dict[Path, Path]:
    """Find the student's own files in a folder, by name. Links are left out."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = {path.relative_to(folder): path for path in paths}
    return {
        name: path
        for name, path in files.items()
        if path.is_file() and not path.is_symlink() and str(name) not in (*RESERVED, *ignored)
    }


def note_in(path: Path) -> str:
    """Read a short ASCII note that a student's process or a TA wrote. Anything else is empty."""
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size < MAX_NOTE_BYTES:
            # What is dropped here is a byte order mark, and the zero bytes of UTF-16.
            return path.read_text(encoding="ascii", errors="ignore").replace("\0", "")
    return ""


def _folded(path: Path) -> str:
    return str(path).casefold()


def work_digest(folder: Path, ignored: Collection[str]) -> str:
    """Identify the student's files. Stored results hold this, so it may not change."""
    digest = hashlib.sha256()
    for path, inside in paths_in(folder):
        is_litter = "/." in inside or "/__pycache__/" in inside
        if os.path.basename(path) not in (*RESERVED, *ignored) and not is_litter:
            for part in heading_and_content(path, inside):
                digest.update(part)
    return digest.hexdigest()[:16]


def paths_in(folder: Path) -> list[tuple[str, str]]:
    """List each file's whole path, and the part of it that is inside the folder."""
    top = str(folder)  # paths stay strings here: pathlib is slow for a class of thousands
    paths = sorted(f"{at}/{name}" for at, _, names in os.walk(top) for name in names)
    return [(path, path[len(top) :]) for path in paths]


def heading_and_content(path: str, name: str) -> tuple[bytes, bytes]:
    """Return a file's name and size, and its content. A link or an outsize file is not read."""
    heading = b""
    try:
        status = os.lstat(path)
        heading = os.fsencode(f"{name}\0{status.st_size}\0")
        if status.st_size > MAX_SAVED_MB * 2**20 or not stat.S_ISREG(status.st_mode):
            return heading, b""
        with open(path, "rb") as file:
            return heading, file.read()
    except OSError:  # grading will say why
        return heading, b"unreadable"
