"""Reads what waits in the exchange, where any student can put anything."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from autograder.errors import UserError
from autograder.gradebook.attempt_files import (
    EXCHANGE,
    RESERVED,
    SECRET,
    TIMESTAMP,
    Attempt,
    note_in,
)
from autograder.gradebook.exchange.ngshare import Ngshare
from autograder.gradebook.programs import ExchangeStep, list_exchange, run_exchange
from autograder.settings.course import Course
from autograder.settings.nbgrader import setting
from autograder.settings.times import UnclearTime

MAX_FILES = 2000
MAX_MEGABYTES = 200
SECONDS_FOR_THE_SECRET = 5
SECONDS_FOR_A_COPY = 600
_LOGIN = re.compile(r"\w[\w.@+ -]{0,127}")
_RANDOM_SUFFIX = re.compile(r"\+[\w=-]{12}$")
_YEAR = re.compile(r"20\d\d")


@dataclass(frozen=True)
class FileFilter:
    """Which of a submission's files are collected, by nbgrader's CourseDirectory settings."""

    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    max_file_bytes: int = 0  # 0 for no limit
    max_bytes: int = MAX_MEGABYTES * 2**20

    @classmethod
    def of(cls, course: Course) -> "FileFilter":
        def get(name: str, default: Any) -> Any:
            return setting(course.nbgrader, "CourseDirectory", name, default)

        return cls(
            tuple(get("ignore", [])),
            tuple(get("include", [])),
            1000 * get("max_file_size", 0),
            1000 * get("max_dir_size", 0) or cls.max_bytes,
        )

    def takes(self, entry: os.DirEntry[str]) -> bool:
        if any(fnmatch(entry.name, pattern) for pattern in self.ignore):
            return False
        if not entry.is_file(follow_symlinks=False):
            return True
        is_included = any(fnmatch(entry.name, pattern) for pattern in self.include or ["*"])
        return is_included and not 0 < self.max_file_bytes < entry.stat().st_size


@dataclass(frozen=True)
class Inbound:
    """One submission in the exchange."""

    login: str
    stamp: str  # its time, as the student's process wrote it
    time: datetime | None  # None where the stamp could mean several times
    folder: Path | None = None  # None where a custom exchange has only listed it
    download: Callable[[], None] | None = None  # fills the folder, if it is fetched on demand
    file_filter: FileFilter = FileFilter()

    @classmethod
    def of(cls, course: Course, login: str, stamp: str, folder: Path | None = None) -> "Inbound":
        """Describe a submission, reading its stamp by the course's settings."""
        try:
            return cls(login, stamp, course.read_exchange_time(stamp), folder)
        except UnclearTime:
            return cls(login, stamp, None, folder)

    @property
    def receipt(self) -> str:
        """What tells it from the student's other submissions, among those that were taken in."""
        if self.time:
            return str(self.time.timestamp())
        return hashlib.sha256(os.fsencode(self.stamp)).hexdigest()[:16]

    @property
    def order(self) -> tuple[float, str]:
        """A key that sorts one student's submissions from first to last."""
        if self.time:
            return self.time.timestamp(), self.stamp
        return self.folder.stat().st_mtime if self.folder else 0.0, self.stamp

    @property
    def secret(self) -> str:
        """The key under which nbgrader's own exchange hands feedback back."""
        return note_in(self.folder / SECRET) if self.folder else ""

    @property
    def is_copy(self) -> bool:
        """Whether a custom exchange has just made its folder, and not the student's process."""
        return not (self.folder and self.folder.name.startswith(f"{self.login}+"))

    @property
    def account(self) -> str:
        """The account that handed it in, or "" if that is not known. Anyone can claim a login."""
        if self.download:
            return self.login  # the server has authenticated it
        with suppress(KeyError):  # an account that this machine has no name for
            if self.folder and not self.is_copy:
                return self.folder.owner()
        return ""

    @property
    def is_complete(self) -> bool:
        """Whether the student's process has finished copying it.

        nbgrader writes the files, then the time, and then the secret, which old versions lack.
        """
        if self.folder is None or self.is_copy:
            return True
        has_time = bool(note_in(self.folder / TIMESTAMP))
        return has_time and bool(self.secret or self._seconds_idle > SECONDS_FOR_THE_SECRET)

    @property
    def may_be_arriving(self) -> bool:
        return self._seconds_idle < SECONDS_FOR_A_COPY

    @property
    def _seconds_idle(self) -> float:
        with suppress(OSError):
            if self.folder:
                return time.time() - self.folder.stat().st_ctime
        return 0.0

    def attempt(self) -> Attempt:
        """List the ordinary files of this submission. Links and devices are left out."""
        assert self.folder is not None
        if self.download:
            self.download()
        attempt = Attempt(
            time=self.time,
            stamp=self.stamp,
            secret=self.secret,
            origin=EXCHANGE,
            account=self.account,
        )
        if not self.is_copy:  # unlike its name and its other times, no process can set this one
            attempt.written = datetime.fromtimestamp(self.folder.stat().st_ctime, UTC)
        size, count, folders = 0, 0, [self.folder]
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in filter(self.file_filter.takes, entries):
                    count += 1
                    name = Path(entry).relative_to(self.folder)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry))
                    elif entry.is_file(follow_symlinks=False) and str(name) not in RESERVED:
                        attempt.add(name.parts, Path(entry))
                        size += entry.stat().st_size
                    if count > MAX_FILES or size > self.file_filter.max_bytes:
                        limit = f"{MAX_FILES} files or {self.file_filter.max_bytes / 2**20:.3g} MB"
                        raise ValueError(f"it is past the limit of {limit}")
        return attempt


def list_inbound(course: Course, assignment_id: str) -> list[Inbound]:
    """List the submissions in the exchange, without fetching any."""
    if not course.has_custom_exchange(ExchangeStep.COLLECT):
        return _in_folder(course, assignment_id)[0]
    if ngshare := Ngshare.of(course, assignment_id):
        return [Inbound.of(course, login, stamp) for login, stamp in ngshare.submissions()]
    return [
        Inbound.of(course, student["student_id"], _as_stamp(submission["timestamp"]))
        for student in list_exchange(course, assignment_id, inbound=True)
        for submission in student["submissions"]
        if student["assignment_id"] == assignment_id
    ]


def require_inbound(course: Course) -> None:
    """Stop if nbgrader's own exchange cannot be read, as when its disk is not mounted."""
    folder = _inbound_folder(course)
    if not (course.has_custom_exchange(ExchangeStep.COLLECT) or os.access(folder, os.R_OK)):
        raise UserError(f"The folder {folder} cannot be read")


def inbound_names(course: Course, assignment_id: str) -> set[str] | None:
    """Name the submissions' folders, which is quick. Return None for a custom exchange."""
    if course.has_custom_exchange(ExchangeStep.COLLECT):
        return None
    folder = _inbound_folder(course)
    names = os.listdir(folder) if folder.is_dir() else []
    return {name for name in names if f"+{assignment_id}+" in name}


def _as_stamp(timestamp: object) -> str:
    """Exchanges list a time as text, or as nbgrader's datetime: in UTC, and with no zone."""
    if isinstance(timestamp, datetime):
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).isoformat()
    return str(timestamp)


def fetch_inbound(
    course: Course, assignment_id: str, staging: Path
) -> tuple[list[Inbound], list[str]]:
    """Return the submissions in the exchange with their folders, and any names that are none.

    nbgrader's own exchange is read in place: its collect would follow a student's links, and stop
    at one bad folder. A custom exchange collects into `staging`, where it can overwrite nothing.
    """
    if not course.has_custom_exchange(ExchangeStep.COLLECT):
        if not _inbound_folder(course).is_dir():
            raise UserError(
                f"Nothing has been released to {course.exchange}. Run `autograder release "
                f"{assignment_id}`, or collect an LMS's download with --from."
            )
        return _in_folder(course, assignment_id)
    if ngshare := Ngshare.of(course, assignment_id):
        return _on_ngshare(course, ngshare, staging)
    run_exchange(course, ExchangeStep.COLLECT, assignment_id, staging=staging)
    found, strange = [], []
    for home in sorted(staging.glob("submitted/*")):
        folder = home / assignment_id
        if _is_submission(home.name, folder):
            found.append(Inbound.of(course, home.name, note_in(folder / TIMESTAMP), folder))
        else:
            strange.append(home.name)
    return found, strange


def _on_ngshare(course: Course, ngshare: Ngshare, staging: Path) -> tuple[list[Inbound], list[str]]:
    """List ngshare's submissions so that each is downloaded only if its files are asked for."""
    found, strange = [], []
    for number, (login, stamp) in enumerate(ngshare.submissions()):
        if not _LOGIN.fullmatch(login):
            strange.append(login)
            continue
        folder = staging / str(number)
        download = partial(ngshare.download, login, stamp, folder)
        found.append(replace(Inbound.of(course, login, stamp, folder), download=download))
    return found, strange


def _inbound_folder(course: Course) -> Path:
    return course.exchange / course.id / "inbound"


def _in_folder(course: Course, assignment_id: str) -> tuple[list[Inbound], list[str]]:
    """Read nbgrader's own exchange, whose folders are named LOGIN+ASSIGNMENT+STAMP+RANDOM."""
    found, strange = [], []
    for folder in sorted(_inbound_folder(course).glob("*+*")):
        login, is_ours, rest = folder.name.rpartition(f"+{assignment_id}+")
        if not is_ours:
            continue
        stamp = _RANDOM_SUFFIX.sub("", rest)
        if _YEAR.search(stamp) and _is_submission(login, folder):
            inbound = Inbound.of(course, login, stamp, folder)
            found.append(replace(inbound, file_filter=FileFilter.of(course)))
        else:
            strange.append(folder.name)
    return found, strange


def _is_submission(login: str, folder: Path) -> bool:
    return bool(_LOGIN.fullmatch(login)) and folder.is_dir() and not folder.is_symlink()
