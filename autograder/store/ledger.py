"""Where each student stands now: the gradebook, the collected work and the deadlines together."""

import hashlib
from collections import defaultdict
from datetime import datetime
from functools import cached_property

from autograder.course.assignment import load_assignment
from autograder.course.deadlines import Deadline
from autograder.course.settings import Course
from autograder.course.students import (
    Mark,
    Standing,
    State,
    Student,
    state_with,
    total_of,
)
from autograder.grading.job import Job
from autograder.store import history
from autograder.store.dates import Dates
from autograder.store.gradebook import Entry, Gradebook
from autograder.store.late_plugin import LatePlugin, has_late_plugin
from autograder.store.submitted import collected
from autograder.store.versions import differences, versions_for


class Ledger:
    """One assignment's grades. Totals and penalties are worked out afresh from their sources.

    Only `settle` and `mark_returned` write. Students who were dropped are left out throughout.
    """

    def __init__(
        self, course: Course, book: Gradebook, assignment_id: str, job: Job | None = None
    ) -> None:
        self.course, self.book, self.id = course, book, assignment_id
        self.is_stock = assignment_id in course.stock_ids()
        if job is None and not self.is_stock:
            job = Job.of(course, load_assignment(course, assignment_id))
        self.job = job  # None for an assignment of stock nbgrader
        self.dates = Dates(course, book, assignment_id)
        self.dropped = book.dropped()
        everyones_work = collected(course, assignment_id, job.fingerprint if job else "")
        self.work = {id: work for id, work in everyones_work.items() if id not in self.dropped}
        self.changes: list[history.Change] = []  # the totals that `settle` found to have changed
        self._students = book.students()
        self._plugin = LatePlugin(course) if has_late_plugin(course) else None

    @property
    def deadline(self) -> Deadline:
        """The due date and extensions in force, wherever they were set."""
        return self.dates.deadline

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of the grader and of the assignment's libraries, as installed now."""
        if self.job is None:
            return {}
        assignment = self.job.assignment
        modules = {name: text for name, text in assignment.files().items() if name.endswith(".py")}
        sources = [text.decode(errors="replace") for text in modules.values()]
        sources += [cell.source for cell in assignment.having("setup", "exercise", "example")]
        own_names = {part for name in modules for part in name.removesuffix(".py").split("/")}
        return versions_for(sources, own_names)

    def is_current(self, student: str, entry: Entry | None) -> bool:
        """Tell whether the gradebook's grade is of the work and the checks that are there now.

        A grade whose files have been cleared away still stands.
        """
        work = self.work.get(student)
        if entry is None or work is None:
            return entry is not None
        if self.job is None or (self.is_stock and entry.fingerprint is None):
            return entry.timestamp == work.time  # stock nbgrader graded it, and keeps no more
        same_files = entry.origin is None or entry.origin.work == work.digest
        return same_files and entry.fingerprint == work.fingerprint

    def upgrades_since(self, entry: Entry) -> list[str]:
        """Say how the grader or a library has changed since we made a result.

        Such a result still counts, with a warning, until `grade` makes it again.
        """
        if self.job is None or entry.fingerprint is None:
            return []
        if entry.origin is None:
            return ["autograder changed"]
        return differences(entry.origin.versions, self.versions)

    def outdated(self, standings: list[Standing]) -> dict[str, list[str]]:
        """Find the students whose results an upgrade has outdated, grouped by that upgrade."""
        entries = self.book.entries(self.id)
        students = defaultdict(list)
        for each in standings:
            student = each.student.id
            can_be_graded_again = each.state != State.UNGRADED and student in self.work
            if can_be_graded_again and (upgrades := self.upgrades_since(entries[student])):
                students[", and ".join(upgrades)].append(student)
        return students

    def standings(self) -> list[Standing]:
        """Return the standing of everyone on the roster, and of anyone who has handed work in."""
        entries, marks = self.book.entries(self.id), self.book.marks(self.id)
        max_score = self.book.max_score(self.id)
        standings = []
        for student in sorted((self._students.keys() | self.work.keys()) - self.dropped):
            entry = entries.get(student)
            if entry and self.is_current(student, entry):
                state = state_with(entry.status, marks[student])
                standings.append(self.standing(student, state, marks[student], max_score, entry))
            else:
                state = State.UNGRADED if student in self.work else State.MISSING
                standings.append(self.standing(student, state, [], max_score))
        return standings

    def standing(
        self,
        student: str,
        state: State,
        marks: list[Mark],
        max_score: float,
        entry: Entry | None = None,
    ) -> Standing:
        """Put one student's marks together with their time, their deadline and their penalty."""
        work = self.work.get(student)
        time = work.time if work else entry.timestamp if entry else None
        due = self.deadline.for_student(student)
        days_late = self.course.late.days_late(time, due) if time and due else 0
        if self._follows_our_policy:
            penalty = self.course.late.penalty(days_late, total_of(marks), max_score)
        else:
            penalty = self._penalty_of_nbgrader(student, marks, time, entry)
        hold = ""
        if work and work.unclear_time:
            hold = (
                f"has a time that is not clear ({work.unclear_time}): "
                f"settle it with `autograder set-time {self.id} STUDENT TIME`"
            )
        return Standing(
            self.id,
            self._students.get(student) or Student(student),
            state,
            max_score,
            tuple(sorted(marks, key=self._place_of)),
            due=due,
            submitted=time and time.astimezone(self.course.timezone),
            marked_late=bool(work and work.marked_late),
            days_late=max(days_late, 1) if penalty else days_late,
            penalty=penalty,
            hold=hold,
        )

    def settle(self) -> list[Standing]:
        """Write dates and penalties into the gradebook, record the totals, and return them.

        The formgrader and other programs read the gradebook, and should agree with us.
        """
        book = self.book
        entries = book.entries(self.id)
        graded_by_others = {student for student, entry in entries.items() if entry.origin is None}
        if graded_by_others:  # their history starts with the total that they were found with
            unrecorded = graded_by_others - history.students_on_record(book, self.id)
            history.remember_totals(book, self.id, unrecorded)
        self.dates = Dates(self.course, book, self.id)
        self.dates.save()
        standings = self.standings()
        penalties, times, current = {}, {}, []
        for standing in standings:
            if standing.state in (State.MISSING, State.UNGRADED):
                continue
            current.append(standing.student.id)
            entry = entries[standing.student.id]
            if standing.penalty != entry.penalty:
                penalties[entry.id] = standing.penalty
            if standing.submitted and standing.submitted != entry.timestamp:
                times[entry.id] = standing.submitted
        book.save_penalties(penalties)
        book.save_times(times)
        self.changes += history.remember_totals(book, self.id, current)
        book.commit()
        return standings

    def mark_returned(self, standings: list[Standing]) -> None:
        """Note that these grades have been handed back."""
        self.book.mark_returned(self.id, {each.student.id: _digest(each) for each in standings})

    def returned(self, standings: list[Standing]) -> list[Standing]:
        """Pick those whose grade is still the one that was last handed back."""
        sent = {student: entry.returned for student, entry in self.book.entries(self.id).items()}
        return [each for each in standings if sent.get(each.student.id) == _digest(each)]

    @cached_property
    def _follows_our_policy(self) -> bool:
        """Whether `late` in course_config.py sets the penalties, and not nbgrader's settings."""
        if self._plugin and not self.course.late.percent_per_day:
            return False
        return not self.is_stock or bool(self.course.deadlines.get(self.id, Deadline()).due)

    def _penalty_of_nbgrader(
        self, student: str, marks: list[Mark], time: datetime | None, entry: Entry | None
    ) -> float:
        graded_by_stock = entry is not None and entry.fingerprint is None
        if self._plugin is None or graded_by_stock:
            return entry.penalty if entry else 0.0
        due = self.deadline.for_student(student)
        if not (time and due and marks):
            return 0.0
        seconds_late = time.timestamp() - due.timestamp()
        # Under stock nbgrader a deadline ends on the second, and a stock assignment keeps that.
        is_late = seconds_late > 0 if self.is_stock else self.course.late.days_late(time, due) > 0
        return self._plugin.penalty(student, marks, seconds_late) if is_late else 0.0

    @cached_property
    def _places(self) -> dict[str, int]:
        cells = self.job.assignment.having("exercise", "question") if self.job else []
        return {cell.name: index for index, cell in enumerate(cells)}

    def _place_of(self, mark: Mark) -> int:
        return self._places.get(mark.name, 0)


def _digest(standing: Standing) -> str:
    """Identify all that a student is told of a grade. It is stored, so it may not change."""
    marks = [(mark.score, mark.pending, mark.comment) for mark in standing.marks]
    time = standing.submitted and standing.submitted.timestamp()
    facts = (str(standing.state), marks, standing.penalty, time)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
