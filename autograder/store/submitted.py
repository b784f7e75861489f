"""What has been collected into submitted/, with digests that tell when it changes."""

import hashlib
import os
import stat
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autograder.course.ipynb import MAX_SAVED_MB
from autograder.course.settings import Course
from autograder.course.submission import is_work
from autograder.course.times import UnclearTime
from autograder.store.attempts import MARKS_VERSION, OLD_MARKS, RESERVED, Attempts, time_in

_FINGERPRINTED_MB = 50  # of a larger file, the fingerprint has the size alone


@dataclass(frozen=True)
class Collected:
    """The attempt of one student that counts."""

    folder: Path
    time: datetime | None
    unclear_time: str  # why a time that is there cannot be read
    marked_late: bool
    fingerprint: str  # of the code and its time, and of what it is graded by
    digest: str  # of the student's own files, pictures and data too


def collected(course: Course, assignment_id: str, checks: str = "") -> dict[str, Collected]:
    """Find each student's work. `checks` is the fingerprint of the job that grades it."""
    found = {}
    for student, folder in course.folders("submitted", assignment_id).items():
        try:
            time, unclear_time = time_in(folder, course), ""
        except UnclearTime as problem:
            time, unclear_time = None, str(problem)
        marks = Attempts.of(course, student, assignment_id).marks(folder)
        # The digests that older results hold leave out every file with an old mark's name.
        reserved = RESERVED if marks.format_version == MARKS_VERSION else (*RESERVED, *OLD_MARKS)
        found[student] = Collected(
            folder, time, unclear_time, marks.late, *_digests(folder, checks, reserved)
        )
    return found


def _digests(folder: Path, checks: str, reserved: tuple[str, ...]) -> tuple[str, str]:
    """Return the fingerprint and the digest. Stored results hold both, so neither may change."""
    fingerprint, digest = hashlib.sha256(checks.encode()), hashlib.sha256()
    top = str(folder)  # paths stay strings here: pathlib is slow for a class of thousands
    for path in sorted(f"{at}/{name}" for at, _, names in os.walk(top) for name in names):
        inside, name = path[len(top) :], os.path.basename(path)
        is_litter = "/." in inside or "/__pycache__/" in inside
        in_fingerprint = is_work(name) or name in reserved
        in_digest = name not in reserved and not is_litter
        if not (in_fingerprint or in_digest):
            continue
        heading, content = _read(path, inside)
        if in_fingerprint:
            fingerprint.update(heading)
            fingerprint.update(content if len(content) <= _FINGERPRINTED_MB * 2**20 else b"")
        if in_digest:
            digest.update(heading)
            digest.update(content)
    return fingerprint.hexdigest(), digest.hexdigest()[:16]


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
