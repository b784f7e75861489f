"""Where each student stands now: the gradebook, the collected work and the deadlines together."""

import hashlib
from dataclasses import replace
from functools import cached_property

from autograder.course.assignment import load_assignment
from autograder.course.deadlines import Deadline
from autograder.course.settings import Course
from autograder.course.students import Mark, Standing, State, Student
from autograder.grading.job import Job
from autograder.store.gradebook import Entry, Gradebook
from autograder.store.submitted import Collected, collected

MAX_NAMED = 20


class Ledger:
    """One assignment's part of the gradebook. Penalties are worked out afresh each time."""

    def __init__(
        self, course: Course, book: Gradebook, assignment_id: str, job: Job | None = None
    ) -> None:
        self.course, self.book, self.id = course, book, assignment_id
        if job is None and assignment_id not in course.stock_ids():
            job = Job.of(course, load_assignment(course, assignment_id))
        self.job = job  # None for an assignment of stock nbgrader
        self.work = collected(course, assignment_id, job.fingerprint if job else "")
        self.deadline = course.deadlines.get(assignment_id, Deadline())
        self._students = book.students()

    @cached_property
    def _max_score(self) -> float:
        return round(sum(self.book.points(self.id).values()), 6)

    @cached_property
    def _order(self) -> dict[str, int]:
        cells = self.job.assignment.having("exercise", "question") if self.job else []
        return {cell.name: index for index, cell in enumerate(cells)}

    def is_current(self, student: str, entry: Entry | None) -> bool:
        """A grade whose files have been cleared away still stands."""
        work = self.work.get(student)
        if entry is None or work is None:
            return entry is not None
        return entry.fingerprint == work.fingerprint if self.job else entry.timestamp == work.time

    def standings(self) -> list[Standing]:
        """Everyone on the roster, and everyone who has handed something in."""
        entries, marks = self.book.entries(self.id), self.book.marks(self.id)
        stock_due = None if self.job or self.deadline.due else self.book.due_date(self.id)
        standings = []
        for student in sorted(self._students.keys() | self.work.keys()):
            entry = entries.get(student)
            if entry and self.is_current(student, entry):
                standing = self.standing(student, entry.status or "graded", marks[student], entry)
                if stock_due:
                    standing = replace(standing, due=stock_due, penalty=entry.penalty)
            else:
                standing = self.standing(
                    student, "ungraded" if student in self.work else "missing", []
                )
            standings.append(standing)
        if not stock_due:
            self.book.save_lateness(self.id, self.deadline.due, standings)
        return standings

    def standing(
        self, student: str, state: State, marks: list[Mark], entry: Entry | None = None
    ) -> Standing:
        if state in ("unreadable", "error") and all(m.manual and not m.pending for m in marks):
            state = "graded"  # a TA has graded all of it by hand
        work: Collected | None = self.work.get(student)
        time = work.time if work else entry.timestamp if entry else None
        due = self.deadline.for_student(student)
        days = self.course.late.days_late(time, due) if time and due else 0
        raw_score = sum(mark.score or 0.0 for mark in marks)
        return Standing(
            self.id,
            self._students.get(student) or Student(student),
            state,
            self._max_score,
            tuple(sorted(marks, key=lambda mark: self._order.get(mark.name, 0))),
            due=due,
            submitted=time and time.astimezone(self.course.timezone),
            marked_late=bool(work and work.marked_late),
            days_late=days,
            penalty=self.course.late.penalty(days, raw_score, self._max_score),
        )

    def mark_returned(self, standings: list[Standing]) -> None:
        self.book.mark_returned(self.id, {each.student.id: _digest(each) for each in standings})

    def returned(self, standings: list[Standing]) -> list[Standing]:
        """Those whose grade is still the one that was last handed back."""
        sent = {student: entry.returned for student, entry in self.book.entries(self.id).items()}
        return [each for each in standings if sent.get(each.student.id) == _digest(each)]


def _digest(standing: Standing) -> str:
    marks = [(mark.score, mark.pending, mark.comment) for mark in standing.marks]
    time = standing.submitted and standing.submitted.timestamp()
    return hashlib.sha256(
        repr((standing.state, marks, standing.penalty, time)).encode()
    ).hexdigest()[:16]


def lateness_notes(standings: list[Standing], deadline: Deadline) -> list[str]:
    """Where a penalty cannot be worked out, or an extension goes to nobody."""
    untimed = [each for each in standings if each.state != "missing" and not each.submitted]
    late = [each.student.id for each in untimed if each.marked_late]
    unknown = [each.student.id for each in untimed if each.due and not each.marked_late]
    who = ", ".join(unknown) if len(unknown) <= MAX_NAMED else f"{len(unknown)} submissions"
    nobody = sorted(deadline.extensions.keys() - {each.student.id for each in standings})
    notes = (
        (late, f"Marked LATE with no time, so no penalty is applied: {', '.join(late)}."),
        (unknown, f"These came with no time, and so get no penalty: {who}."),
        (nobody, f"These have an extension, but are no known student's id: {', '.join(nobody)}."),
    )
    return [
        f"{standings[0].assignment}: {text}" for applies, text in notes if applies and standings
    ]
