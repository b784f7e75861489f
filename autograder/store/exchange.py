"""Collects from the exchange's inbound folder, where any student can put anything."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from autograder.course.collection import Collection
from autograder.course.deadlines import Deadline
from autograder.course.settings import Course
from autograder.errors import UserError
from autograder.store.attempts import (
    RESERVED,
    SECRET,
    Attempt,
    Attempts,
    note_in,
    read_time,
    time_of,
)

MAX_FILES = 2000
MAX_MEGABYTES = 200
CLOCK_SLACK = timedelta(minutes=10)
_STUDENT_ID = re.compile(r"\w[\w.@+ -]{0,127}")


@dataclass(frozen=True)
class Inbound:
    student: str
    time: datetime
    folder: Path

    @property
    def seen_mark(self) -> str:
        """A file among the kept attempts, which says that this one has been offered."""
        return f".seen-{self.time.timestamp()}"


def waiting_in_exchange(course: Course, assignment_id: str) -> tuple[list[Inbound], list[str]]:
    """Each student's latest submission, and the names that are none."""
    latest: dict[str, Inbound] = {}
    strange = []
    for folder in sorted((course.exchange / course.id / "inbound").glob(f"*+{assignment_id}+*")):
        student, _, rest = folder.name.rpartition(f"+{assignment_id}+")
        time = read_time(re.sub(r"\+[\w=-]{12}$", "", rest))
        if not (
            time and _STUDENT_ID.fullmatch(student) and folder.is_dir() and not folder.is_symlink()
        ):
            strange.append(folder.name)
        elif student not in latest or latest[student].time < time:
            latest[student] = Inbound(student, time, folder)
    return list(latest.values()), strange


def is_collected(course: Course, assignment_id: str, inbound: Inbound) -> bool:
    shelf = Attempts.of(course, inbound.student, assignment_id)
    return time_of(shelf.graded) == inbound.time or (shelf.superseded / inbound.seen_mark).exists()


def uncollected(course: Course, assignment_id: str, latest: list[Inbound]) -> list[str]:
    return [each.student for each in latest if not is_collected(course, assignment_id, each)]


def collect_exchange(course: Course, assignment_id: str, force: bool) -> Collection:
    """Unlike stock collect, this follows no link, and no one submission can stop it."""
    if not (course.exchange / course.id / "inbound").is_dir():
        raise UserError(
            f"Nothing has been released to {course.exchange}. Run `autograder release "
            f"{assignment_id}`, or collect an LMS's download with --from."
        )
    submissions, strange = waiting_in_exchange(course, assignment_id)
    result = Collection(
        "exchange", unmatched=[(name, "nbgrader gives no such name") for name in strange]
    )
    for each in submissions:
        taken, remark = False, ""
        if force or not is_collected(course, assignment_id, each):
            shelf = Attempts.of(course, each.student, assignment_id)
            try:
                taken, remark = shelf.offer(_attempt(each), force=force)
                shelf.superseded.mkdir(parents=True, exist_ok=True)
                (shelf.superseded / each.seen_mark).touch()
            except (OSError, ValueError) as error:
                result.unmatched.append((each.folder.name, str(error)))
                continue
            remarks = [remark, *_suspicions(each, course.deadlines.get(assignment_id, Deadline()))]
            result.notes.extend(f"{each.student}: {text}." for text in remarks if text)
        (result.collected if taken else result.unchanged).append(each.student)
    return result


def _attempt(inbound: Inbound) -> Attempt:
    attempt = Attempt(time=inbound.time, secret=note_in(inbound.folder / SECRET))
    size, count, folders = 0, 0, [inbound.folder]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                name, count = Path(entry).relative_to(inbound.folder), count + 1
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry))
                elif entry.is_file(follow_symlinks=False) and str(name) not in RESERVED:
                    attempt.add(name.parts, Path(entry))
                    size += entry.stat().st_size
                if count > MAX_FILES or size > MAX_MEGABYTES * 2**20:
                    raise ValueError(
                        f"it is past the limit of {MAX_FILES} files or {MAX_MEGABYTES} MB"
                    )
    return attempt


def _suspicions(inbound: Inbound, deadline: Deadline) -> list[str]:
    """The student's own process chooses both the name and the time of a submission."""
    status, found = inbound.folder.stat(), []
    with suppress(KeyError):  # an account that this machine has no name for
        if status.st_uid != os.getuid() and (owner := inbound.folder.owner()) != inbound.student:
            found.append(f"it was handed in from the account {owner}")
    written = datetime.fromtimestamp(status.st_ctime, UTC)
    due = deadline.for_student(inbound.student)
    if due and written - CLOCK_SLACK > max(due, inbound.time):
        found.append(f"it claims {inbound.time:%F %R} UTC, but was written at {written:%F %R} UTC")
    return found
