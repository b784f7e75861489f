"""What has been collected into submitted/."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autograder.course.settings import Course
from autograder.course.submission import MAX_FILE_MB, is_work
from autograder.store.attempts import LATE_MARK, RESERVED, time_of


@dataclass(frozen=True)
class Collected:
    folder: Path
    time: datetime | None
    marked_late: bool
    fingerprint: str  # of the work, and of what it is graded by


def collected(course: Course, assignment_id: str, checks: str = "") -> dict[str, Collected]:
    """By student. `checks` is the fingerprint of the job that grades them."""
    found = {}
    for folder in sorted(course.work_dir.glob(f"submitted/*/{assignment_id}/")):
        late = os.path.exists(f"{folder}/{LATE_MARK}")
        found[folder.parent.name] = Collected(
            folder, time_of(folder), late, _fingerprint(folder, checks)
        )
    return found


def _fingerprint(folder: Path, checks: str) -> str:
    digest = hashlib.sha256(checks.encode())
    top = str(folder)
    paths = (
        f"{at}/{name}"
        for at, _, names in os.walk(top)
        for name in names
        if is_work(name) or name in RESERVED
    )
    for path in sorted(paths):
        try:
            size = os.lstat(path).st_size
            digest.update(os.fsencode(f"{path[len(top) :]}\0{size}\0"))
            if size <= MAX_FILE_MB * 2**20 and os.path.isfile(path) and not os.path.islink(path):
                with open(path, "rb") as file:
                    digest.update(file.read())
        except OSError:  # the reader says why
            digest.update(b"unreadable")
    return digest.hexdigest()
