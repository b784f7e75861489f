"""Reads what the policy needs to know of each student's term: dates, times and excuses."""

from contextlib import suppress
from datetime import datetime
from functools import cache, cached_property

from autograder.gradebook.attempt_files import time_in
from autograder.gradebook.dates import Dates
from autograder.gradebook.gradebook import Gradebook
from autograder.gradebook.policy import Handin, lateness
from autograder.settings.times import UnclearTime


class Term:
    """All of a course's assignments at one moment. It reads each fact once, and writes nothing."""

    def __init__(self, book: Gradebook) -> None:
        self.book, self.course, self.syllabus = book, book.course, book.course.syllabus
        self.dates = cache(lambda id: Dates(self.course, book, id))
        self.excused = cache(self._excused)

    def last_moment(self, assignment_id: str, student: str) -> datetime | None:
        """Return when a student can last hand in with no penalty, or None if there is no due date.

        That counts their extension, their accommodation, the minutes of grace, and the slip days
        that earlier assignments have left them.
        """
        ids = {assignment_id, *(self._ids if self.syllabus.slip_days else ())}
        term = [self._handin(id, student) for id in ids]
        return lateness(self.syllabus, term)[assignment_id].last_moment

    @cached_property
    def _ids(self) -> list[str]:
        return self.course.all_ids()

    def _excused(self, assignment_id: str) -> set[str]:
        names = self.syllabus.rules(assignment_id).excused
        return {self.book.student_id_for(name) or name for name in names}

    def _handin(self, assignment_id: str, student: str) -> Handin:
        deadline, time = self.dates(assignment_id).deadline, None
        with suppress(UnclearTime):
            time = time_in(self.course.folder("submitted", student, assignment_id), self.course)
        is_excused = student in self.excused(assignment_id)
        return Handin(assignment_id, deadline.due, deadline.for_student(student), time, is_excused)
