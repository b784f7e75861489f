"""What has been collected into submitted/, with digests that tell when it changes."""

import hashlib
import os
import stat
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autograder.gradebook.attempts import MARKS_VERSION, OLD_MARKS, RESERVED, Attempts, time_in
from autograder.settings.course import Course
from autograder.settings.times import UnclearTime
from autograder.source.notebooks import MAX_SAVED_MB
from autograder.submission.model import is_work

_FINGERPRINTED_MB = 50  # of a larger file, the fingerprint has the size alone


@dataclass(frozen=True)
class Collected:
    """The attempt of one student that counts."""

    folder: Path
    time: datetime | None
    unclear_time: str  # why a time that is there cannot be read
    marked_late: bool
    reserved: tuple[str, ...]  # names of the files in the folder that are not the student's
    digest: str  # of the student's own files, pictures and data too

    def first_version_fingerprint(self, checks: str) -> str:
        """Return what the first version stored in place of a provenance, given its `checks`."""
        fingerprint = hashlib.sha256(checks.encode())
        for path, inside in _paths_in(self.folder):
            if is_work(path) or os.path.basename(path) in self.reserved:
                heading, content = _read(path, inside)
                fingerprint.update(heading)
                fingerprint.update(content if len(content) <= _FINGERPRINTED_MB * 2**20 else b"")
        return fingerprint.hexdigest()


def collected(course: Course, assignment_id: str) -> dict[str, Collected]:
    """Find each student's work."""
    found = {}
    for student, folder in course.folders("submitted", assignment_id).items():
        try:
            time, unclear_time = time_in(folder, course), ""
        except UnclearTime as problem:
            time, unclear_time = None, str(problem)
        marks = Attempts.of(course, student, assignment_id).marks(folder)
        # The digests that older results hold leave out every file with an old mark's name.
        reserved = RESERVED if marks.format_version == MARKS_VERSION else (*RESERVED, *OLD_MARKS)
        digest = _digest(folder, reserved)
        found[student] = Collected(folder, time, unclear_time, marks.late, reserved, digest)
    return found


def _digest(folder: Path, reserved: tuple[str, ...]) -> str:
    """Stored results hold this, so it may not change."""
    digest = hashlib.sha256()
    for path, inside in _paths_in(folder):
        is_litter = "/." in inside or "/__pycache__/" in inside
        if os.path.basename(path) not in reserved and not is_litter:
            for part in _read(path, inside):
                digest.update(part)
    return digest.hexdigest()[:16]


def _paths_in(folder: Path) -> list[tuple[str, str]]:
    """List each file's whole path, and the part of it that is inside the folder."""
    top = str(folder)  # paths stay strings here: pathlib is slow for a class of thousands
    paths = sorted(f"{at}/{name}" for at, _, names in os.walk(top) for name in names)
    return [(path, path[len(top) :]) for path in paths]


def _read(path: str, name: str) -> tuple[bytes, bytes]:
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
