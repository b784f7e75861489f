"""From an LMS's download, or a plain folder, to nbgrader's submitted/."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from autograder.course.collection import Collection
from autograder.course.settings import Course
from autograder.course.students import Student
from autograder.course.submission import is_work
from autograder.errors import UserError
from autograder.lms.archive import File, unpack
from autograder.lms.downloads import Download, recognise
from autograder.lms.senders import EntryName, Senders, Unmatched
from autograder.store.attempts import Attempt, Attempts

Entries = list[tuple[EntryName, list[File]]]
_NEVER = datetime.min.replace(tzinfo=UTC)


def collect_download(
    source: Path, course: Course, assignment_id: str, students: list[Student], force: bool = False
) -> Collection:
    if source.is_file() and is_work(source.name):
        raise UserError(f"Put {source.name} in a folder, under the student's id, and collect that.")
    if any(own.is_relative_to(source.resolve()) for own in (course.root, course.work_dir)):
        raise UserError(f"{source} holds the course itself. Name a folder of submissions alone.")
    try:
        course.make_work_dir()
        with tempfile.TemporaryDirectory(prefix="autograder-") as scratch:
            contents = unpack(source, Path(scratch))
            if not contents.files and not contents.refused:
                raise UserError(f"{source} holds no files.")
            download = recognise(contents.files, assignment_id, students)
            result = Collection(download.lms, unmatched=contents.refused)
            if contents.litter:
                result.notes.append(f"Left out as no work: {', '.join(sorted(contents.litter))}.")
            senders = Senders(download, students, assignment_id, course.timezone)
            _shelve(_by_student(download, senders, result), course, assignment_id, result, force)
    except OSError as error:
        raise UserError(f"Collecting stopped, and can be run again: {error}") from None
    return result


def _by_student(download: Download, senders: Senders, result: Collection) -> list[Entries]:
    def reject(files: list[File], reason: str) -> None:
        result.unmatched.extend((file.shown, reason) for file in files)

    if download.wrapper:
        result.notes.append(f"Took {download.wrapper} to hold the class's submissions.")
    if download.lms == "Blackboard":
        result.notes.append("Left out Blackboard's receipts, with any comments in them.")
    reject(download.outside, f"it lies outside {download.wrapper}")
    groups: dict[str, Entries] = {}
    for name, files in download.entries.items():
        if (download.lms, name) == ("Brightspace", "index.html"):
            result.notes.append("Left out Brightspace's index.html, with any comments in it.")
            continue
        try:
            label = senders.label(name)
        except Unmatched as reason:
            reject(files, str(reason))
        else:
            groups.setdefault(label.student.id.casefold(), []).append((label, files))
    sure = []
    for entries in groups.values():
        if doubt := _doubt([label for label, _ in entries]):
            reject([file for _, files in entries for file in files], doubt)
            continue
        sure.append(entries)
        if (student := entries[0][0].student) not in senders.students:
            result.new_students.append(student)
    return sorted(sure, key=lambda entries: entries[0][0].student.id)


def _doubt(labels: list[EntryName]) -> str:
    student = labels[0].student.id
    if len(accounts := sorted({label.account for label in labels})) > 1:
        return f"{' and '.join(accounts)} may be different people, and all fit {student}"
    if len({label.attempt for label in labels}) > 1 and not all(label.time for label in labels):
        return f"{student} has several attempts, and their times cannot be read"
    return ""


def _attempts(entries: Entries) -> list[Attempt]:
    """The one to grade comes first: the latest that holds a notebook or Python file."""
    attempts: dict[str, Attempt] = {}
    for label, files in entries:
        if label.filename is None:
            continue
        attempt = attempts.setdefault(label.attempt, Attempt(time=label.time))
        attempt.late |= label.late
        attempt.upload = max(attempt.upload or 0, label.upload or 0) or None
        for file in files:
            parts = (label.filename, *file.parts[1:]) if label.filename else file.parts[1:]
            attempt.add(parts or file.parts, file.content)
    return sorted(attempts.values(), key=lambda a: (a.has_work, a.time or _NEVER), reverse=True)


def _shelve(
    groups: list[Entries], course: Course, assignment_id: str, result: Collection, force: bool
) -> None:
    late, untimed = [], []
    for entries in groups:
        labels = [label for label, _ in entries]
        student = labels[0].student
        result.notes.extend({label.note for label in labels} - {""})
        attempts = _attempts(entries)
        if not attempts:
            receipts = [file.shown for _, files in entries for file in files]
            result.unmatched.extend((each, "it is a receipt with no file") for each in receipts)
            continue
        best, *others = attempts
        shelf = Attempts.of(course, student.id, assignment_id)
        changed, note = shelf.offer(best, force=force)
        for attempt in others:
            shelf.keep(attempt)
        (result.collected if changed else result.unchanged).append(student.id)
        if note:
            result.notes.append(f"{student.id}: {note}.")
        if any((label.time or _NEVER) > (best.time or _NEVER) for label in labels):
            result.notes.append(
                f"{student.id}: the last attempt has no notebook or Python file, "
                "so an earlier one counts."
            )
        if best.late:
            late.append(student.id)
        elif not best.time:
            untimed.append(student.id)
    result.notes.extend(_time_notes(result.lms, late, untimed))


def _time_notes(lms: str, late: list[str], untimed: list[str]) -> list[str]:
    if late:
        return [f"Canvas gives no times, only a LATE mark, which these have: {', '.join(late)}."]
    if not untimed:
        return []
    if lms in ("Blackboard", "Brightspace"):
        return [f"No time could be read, so lateness is unknown, for: {', '.join(untimed)}."]
    return ["The download gives no times of submission, so none were recorded."]
