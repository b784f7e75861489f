"""Due dates and extensions, which can be set both in course_config.py and in the gradebook.

The formgrader and `nbgrader db` edit the gradebook. To see which side a person has edited, we
remember what was last copied from course_config.py. The side that was edited holds. If both were,
and they disagree, nothing is guessed: the command stops and names both dates.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from autograder.errors import UserError
from autograder.gradebook import tables as t
from autograder.gradebook.gradebook import Entry, Gradebook
from autograder.settings.course import CONFIG_NAME, Course
from autograder.settings.times import Deadline


class DeadlineConflict(UserError):
    """A date was changed both in course_config.py and in the gradebook."""


class _Copy(NamedTuple):
    """What was last copied into one row of the gradebook."""

    date: datetime | None = None
    extension: timedelta | None = None  # how the gradebook says that date, for a submission


def deadline_of(course: Course, book: Gradebook, assignment_id: str) -> Deadline:
    """Return the due date and the extensions that are in force. This writes nothing."""
    return Dates(course, book, assignment_id).deadline


class Dates:
    """One assignment's dates, from both sides."""

    def __init__(self, course: Course, book: Gradebook, assignment_id: str) -> None:
        self._course, self._book, self._id = course, book, assignment_id
        self.notes: list[str] = []  # where course_config.py no longer says what is in force
        configured = course.rules(assignment_id).deadline
        self._configured_due = configured.due
        self._configured_ends = {
            book.student_id_for(login) or login: end for login, end in configured.extensions.items()
        }
        self._copies = self._read_copies()
        self.entries = book.entries(assignment_id)
        self._row = book.assignment_row(assignment_id) or ""
        query = t.untraced_dates.select().filter_by(assignment_id=self._row)
        self._is_untraced = bool(book.db.rows(query))
        self._stored_due = book.due_date(assignment_id)
        self._edited_extensions: set[str] = set()  # students for whom the gradebook's holds

        due = self._due_in_force()
        ends = dict(self._configured_ends)
        for student, entry in self.entries.items():
            if self._gradebook_extension_holds(student, entry, due):
                self._edited_extensions.add(student)
                ends.pop(student, None)
                if due and entry.extension:
                    ends[student] = self._local(_after(due, entry.extension))
        extra_days = {
            book.student_id_for(login) or login: days
            for login, days in course.syllabus.extra_days.items()
        }
        self.deadline = Deadline(due, ends, extra_days)

    def save(self) -> None:
        """Copy what is in force into the gradebook, so that nbgrader's pages show it too."""
        if not self._row:
            return
        db, due = self._book.db, self.deadline.due
        if due != self._stored_due:
            db.update(t.assignment.c.duedate, {self._row: due})
        copies = {self._row: _Copy(self._configured_due)}
        extensions = {}
        for student, entry in self.entries.items():
            if student in self._edited_extensions:
                extension = self._copy_in(entry.id).extension
            else:
                end = self.deadline.for_student(student)
                extension = end.astimezone(UTC) - due if due and end and end != due else None
                if extension != entry.extension:
                    extensions[entry.id] = extension
            copies[entry.id] = _Copy(self._configured_ends.get(student), extension)
        db.update(t.submission.c.extension, extensions)
        if self._is_untraced:
            db.delete(t.untraced_dates, [{"assignment_id": self._row}])
        self._save_copies({row: copy for row, copy in copies.items() if copy != self._copy_in(row)})

    def _due_in_force(self) -> datetime | None:
        configured, stored = self._configured_due, self._stored_due
        copied = self._copy_in(self._row).date
        if _same(configured, stored) or _same(stored, copied):
            return configured
        self._overrule("the due date", configured, copied, stored)
        if stored is None:
            return None if _same(configured, copied) else configured
        return self._local(stored)

    def _gradebook_extension_holds(self, student: str, entry: Entry, due: datetime | None) -> bool:
        configured, copy = self._configured_ends.get(student), self._copy_in(entry.id)
        if (entry.extension or None) == copy.extension:
            return False
        if not entry.extension and not _same(configured, copy.date):
            return False
        stored = _after(due, entry.extension) if due and entry.extension else None
        before_the_move = self._stored_due and _after(self._stored_due, entry.extension)
        if configured and (_same(configured, stored) or _same(configured, before_the_move)):
            return False
        self._overrule(f"the extension of {student}", configured, copy.date, stored)
        return True

    def _overrule(
        self,
        what: str,
        configured: datetime | None,
        copied: datetime | None,
        stored: datetime | None,
    ) -> None:
        """Note that an edit of the gradebook holds, or stop if course_config.py was edited too."""
        both = (
            f"{self._id}: {what} is {self._spelled(stored)} in the gradebook, and "
            f"{self._spelled(configured)} in {CONFIG_NAME}."
        )
        if configured is None:
            # With no record of what was copied, a person may have just deleted this from the file.
            if stored and self._is_untraced:
                self.notes.append(f"{both} The gradebook's holds, until it is cleared there.")
        elif _same(configured, copied):
            self.notes.append(f"{both} The gradebook's was set later, so it holds.")
        elif stored is not None:
            raise DeadlineConflict(
                f"{both} {'Both were changed' if copied else 'Either may be the newer'}. "
                f"To keep the gradebook's, write it into {CONFIG_NAME}. To keep the other, set or "
                "clear the gradebook's: a due date in the formgrader or with `nbgrader db`, and an "
                "extension with nbgrader's `Gradebook.grant_extension`."
            )

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(self._course.timezone)

    def _spelled(self, moment: datetime | None) -> str:
        return f"{self._local(moment):%Y-%m-%d %H:%M %Z}" if moment else "not set"

    def _copy_in(self, row: str) -> _Copy:
        return self._copies.get(row, _Copy())

    def _read_copies(self) -> dict[str, _Copy]:
        return {
            row: _Copy(date, timedelta(seconds=seconds) if seconds else None)
            for row, date, seconds in self._book.db.rows(t.copied_date.select())
        }

    def _save_copies(self, copies: dict[str, _Copy]) -> None:
        rows = (
            {
                "row_id": row,
                "date": date,
                "extension_seconds": span.total_seconds() if span else None,
            }
            for row, (date, span) in copies.items()
        )
        self._book.db.save(t.copied_date, rows)


def _after(due: datetime, extension: timedelta | None) -> datetime:
    """Add an extension as nbgrader does: in UTC, whatever the clocks do meanwhile."""
    return due.astimezone(UTC) + (extension or timedelta())


def _same(one: datetime | None, other: datetime | None) -> bool:
    """Compare to the minute, which is all that the formgrader's date field keeps."""
    if one is None or other is None:
        return one is other
    return one.timestamp() // 60 == other.timestamp() // 60
