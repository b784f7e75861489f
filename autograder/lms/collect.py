"""Takes an LMS's download, or a plain folder, into nbgrader's submitted/."""

import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from autograder.errors import UserError
from autograder.gradebook.attempt_files import AFTER, BY_HAND, Attempt
from autograder.gradebook.attempts import Attempts
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.groups import groups_of, memberships
from autograder.lms.archive import Contents, File, unpack
from autograder.lms.downloads import Download, PlainSenders, recognise
from autograder.lms.roster import listed_times
from autograder.lms.senders import LOAD_WORKSHEET, EntryName, Senders, Unmatched
from autograder.settings.course import Course
from autograder.submission.model import is_work
from autograder.submission.students import Collection, Student

StudentEntries = list[tuple[EntryName, list[File]]]  # all that one student handed in
_NEVER = datetime.min.replace(tzinfo=UTC)


def collect_download(
    source: Path,
    book: Gradebook,
    assignment_id: str,
    students: list[Student],
    force: bool = False,
    aliases: Mapping[str, str] | None = None,
) -> Collection:
    """Store each student's attempts, and report whatever belongs to no one student.

    With `force`, an attempt counts even if it is older than the one collected before. `aliases`
    gives a student's id for each other login that they have had.
    """
    course, aliases = book.course, aliases or {}
    _refuse_other_sources(source, course)
    try:
        course.make_work_dir()
        with tempfile.TemporaryDirectory(prefix="autograder-") as scratch:
            contents = unpack(source, Path(scratch))
            if not contents.files and not contents.refused:
                raise UserError(f"{source} holds no files.")
            logins = [*(student.id for student in students), *aliases]
            download = recognise(contents.files, assignment_id, logins)
            senders = download.senders(
                download.entries,
                students,
                assignment_id,
                course.timezone,
                aliases,
                listed_times(course),
                memberships(book, assignment_id),
                groups_of(book, assignment_id),
            )
            collection = _left_out(contents, download)
            by_student = _by_student(senders, collection)
            now = datetime.now(UTC)
            counted = {
                entries[0][0].student.id: attempt
                for entries in by_student
                if (attempt := _store(senders, entries, now, book, collection, force))
            }
            collection.notes.extend(_time_notes(senders, counted))
    except OSError as error:
        raise UserError(f"Collecting stopped, and can be run again: {error}") from None
    return collection


def _refuse_other_sources(source: Path, course: Course) -> None:
    if source.is_file() and is_work(source.name):
        raise UserError(f"Put {source.name} in a folder, under the student's id, and collect that.")
    if any(own.is_relative_to(source.resolve()) for own in (course.root, course.work_dir)):
        raise UserError(f"{source} holds the course itself. Name a folder of submissions alone.")


def _left_out(contents: Contents, download: Download) -> Collection:
    """Start the report with the files that are nobody's work, whoever takes the course."""
    collection = Collection(download.senders.lms, unmatched=contents.refused)
    if contents.litter:
        collection.notes.append(f"Left out as no work: {', '.join(sorted(contents.litter))}.")
    if download.wrapper:
        collection.notes.append(f"Took {download.wrapper} to hold the class's submissions.")
    if download.senders.note:
        collection.notes.append(download.senders.note)
    _reject(download.outside, f"it lies outside {download.wrapper}", collection)
    return collection


def _reject(files: list[File], reason: str, collection: Collection) -> None:
    collection.unmatched.extend((file.shown, reason) for file in files)


def _by_student(senders: Senders, collection: Collection) -> list[StudentEntries]:
    """The entries of each student whose work is clearly theirs. The rest are reported."""
    by_student: dict[str, StudentEntries] = {}
    for entry, files in senders.entries.items():
        if entry in senders.own_files:
            collection.notes.append(f"Left out {senders.lms}'s {entry}, with any comments in it.")
            continue
        try:
            names = senders.read(entry)
        except Unmatched as reason:
            _reject(files, str(reason), collection)
            continue
        for name in names:
            by_student.setdefault(name.student.id.casefold(), []).append((name, files))
    sure = []
    for entries in by_student.values():
        if problem := _ambiguity([name for name, _ in entries]):
            _reject([file for _, files in entries for file in files], problem, collection)
            continue
        sure.append(entries)
        if not senders.with_id((student := entries[0][0].student).id):
            collection.new_students.append(student)
    return sorted(sure, key=lambda entries: entries[0][0].student.id)


def _ambiguity(names: list[EntryName]) -> str:
    """Why these entries cannot be taken as one student's attempts in order, or "" if they can."""
    student = names[0].student.id
    if len(accounts := sorted({name.account for name in names})) > 1:
        return f"{' and '.join(accounts)} may be different people, and all fit {student}"
    if len({name.attempt for name in names}) > 1 and not all(name.time for name in names):
        return f"{student} has several attempts, and their times cannot be read"
    return ""


def _attempts(entries: StudentEntries, now: datetime) -> list[Attempt]:
    """A student's attempts. First comes the one to grade: the latest with a notebook or code."""
    attempts: dict[str, Attempt] = {}
    for name, files in entries:
        if name.filename is None:
            continue
        attempt = attempts.setdefault(name.attempt, Attempt(time=name.time, received=now))
        attempt.stamp = _ascii(name.unclear_time)
        attempt.late |= name.late
        attempt.upload = max(attempt.upload or 0, name.upload or 0) or None
        for file in files:
            below_the_entry = file.parts[1:]
            parts = (name.filename, *below_the_entry) if name.filename else below_the_entry
            attempt.add(parts or file.parts, file.content)
    return sorted(attempts.values(), key=lambda a: (a.has_work, a.time or _NEVER), reverse=True)


def _ascii(text: str) -> str:
    """Text as timestamp.txt can hold it."""
    return text.encode("ascii", errors="replace").decode()


def _store(
    senders: Senders,
    entries: StudentEntries,
    now: datetime,
    book: Gradebook,
    collection: Collection,
    force: bool,
) -> Attempt | None:
    """Store one student's attempts. Returns the one that was offered for grading, if any."""
    names = [name for name, _ in entries]
    student = names[0].student.id
    collection.notes.extend({name.note for name in names} - {""})
    attempts = _attempts(entries, now)
    if not attempts:
        receipts = [file for _, files in entries for file in files]
        _reject(receipts, "it is a receipt with no file", collection)
        return None
    for each in attempts:
        if isinstance(senders, PlainSenders):
            each.origin = BY_HAND
        else:
            each.origin, each.account = senders.lms, names[0].account
        each.local_time = f"{each.time.astimezone(book.course.timezone):%F %T}" if each.time else ""
    best, *others = attempts
    is_the_last = all((name.time or _NEVER) <= (best.time or _NEVER) for name in names)
    stored = Attempts.of(book, student, senders.assignment_id)
    # The work of a group that the student has left must not outlast that of their new one.
    before = stored.record(stored.graded)
    has_moved = (
        names[0].of_group and before.origin == best.origin and before.account != best.account
    )
    is_newer_than_sheet = (
        senders.has_listed_times and stored.has_other_work_at(best) and not has_moved
    )
    if best.time and is_newer_than_sheet:
        best.stamp = f"{AFTER}{best.time.astimezone(book.course.timezone):%F %R}"
        best.time = None
    changed, note = stored.offer(best, force=force or has_moved)
    if changed and is_newer_than_sheet:
        note = f"these files came after the worksheet, so their time is not known: {LOAD_WORKSHEET}"
    for attempt in others:
        stored.keep(attempt)
    (collection.collected if changed else collection.unchanged).append(student)
    if note:
        collection.notes.append(f"{student}: {note}.")
    if not is_the_last:
        collection.notes.append(
            f"{student}: the last attempt has no notebook or Python file, so an earlier one counts."
        )
    return best


def _time_notes(senders: Senders, attempts: dict[str, Attempt]) -> list[str]:
    """What the TA should know about lateness that cannot be worked out."""
    late = ", ".join(student for student, each in attempts.items() if each.late)
    untimed = ", ".join(student for student, each in attempts.items() if not each.time)
    if late:
        return [f"{senders.lms} gives no times, only a LATE mark, which these have: {late}."]
    if not untimed:
        return []
    if senders.has_listed_times:
        return [f"No time is known for: {untimed}. For late penalties, {LOAD_WORKSHEET}."]
    if senders.gives_times:
        return [f"No time could be read, so lateness is unknown, for: {untimed}."]
    return ["The download gives no times of submission, so none were recorded."]
