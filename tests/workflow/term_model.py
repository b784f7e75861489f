"""A plain model of a term, which follows docs/ta.md and docs/instructor.md and imports nothing.

Each assignment has one exercise of 8 points, and one written question. Each day late costs a tenth
of its points. The model works out a grade under every choice of every open doubt: if they all
agree the grade is final, and otherwise it has to wait.
"""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import product

STUDENTS = ("ann", "ben", "cleo")
EXERCISE_POINTS = 8
DAY = timedelta(days=1)
ABOUT_WHICH_WORK = ("whose-work", "after-feedback")  # kinds of doubt


@dataclass
class Work:
    """What one student handed in at one time."""

    serial: int
    is_right: bool
    answer: str
    arrived: datetime
    time: datetime | None  # as it claims, or as a TA corrected it. Mailed work has none
    is_backdated: bool = False
    decisions: dict = field(default_factory=dict)  # the choice for each kind of doubt

    @property
    def handed_in(self):
        """Work with no time is as new as its collection."""
        return self.time or self.arrived

    def times(self, deadline, attempts):
        """When it may have been handed in, after any decision. `attempts` are all its author's."""
        if self.is_backdated:
            kind, times = "backdated", {"claimed": self.time, "written": self.arrived}
        elif self.time or self.arrived <= deadline:
            return [self.handed_in]
        else:
            kind = "no-time"
            times = {"on-time": deadline, "one-day": deadline + DAY, "collected": self.arrived}
            if late := [each.time for each in attempts if each.time and each.time > deadline]:
                kind, times["earlier"] = "replaces-late", max(late)
        return [times[self.decisions[kind]]] if kind in self.decisions else [*times.values()]


@dataclass
class Mark:
    """What a TA gave a written answer, as a share of its points."""

    serial: int
    share: float | None
    answer: str
    decisions: dict = field(default_factory=dict)  # for each kind: the choice, and what it replaced

    @property
    def comment(self):
        return f"Comment {self.serial}."


@dataclass
class Assignment:
    """The dicts are by student."""

    id: str
    due: datetime
    question_points: int = 2
    groups: list = field(default_factory=list)
    excused: list = field(default_factory=list)
    extensions: dict = field(default_factory=dict)  # in days
    adjustments: dict = field(default_factory=dict)
    waiting: dict = field(default_factory=lambda: {each: [] for each in STUDENTS})
    attempts: dict = field(default_factory=lambda: {each: [] for each in STUDENTS})
    graded: dict = field(default_factory=dict)  # the work, and the question's points at the time
    marks: dict = field(default_factory=dict)  # or None; in the order in which they last counted
    brought: dict = field(default_factory=dict)  # a former group's mark, until `grade` copies it
    superseded: set = field(default_factory=set)  # members whose marks have gone over to another
    high_marks_kept: set = field(default_factory=set)  # the students
    whose_work: dict = field(default_factory=dict)  # the member chosen, by `candidates`
    tries: set = field(default_factory=set)  # the student and the work's serial, for each verdict
    whole_pages_at: datetime | None = None  # when the first went out
    asks_for_grading: bool = False  # after a change for which the docs say to run `grade`

    @property
    def points(self):
        return EXERCISE_POINTS + self.question_points

    def members(self, student):
        return next((each for each in self.groups if student in each), [student])

    def own_work(self, student):
        works = [None, *self.attempts[student]]
        if works[-1] and works[-1].decisions.get("after-feedback") == "reject":
            return [each for each in works[:-1] if not (each and self.is_after_feedback(each))][-1]
        return works[-1]

    def is_after_feedback(self, work):
        return bool(self.whole_pages_at) and work.handed_in > self.whole_pages_at

    def candidates(self, student):
        """Identify all the work of a group."""
        return frozenset(w.serial for w in map(self.own_work, self.members(student)) if w)

    def is_order_in_doubt(self, student):
        times = [work.time for work in map(self.own_work, self.members(student)) if work]
        return len(times) > 1 and None in times and self.candidates(student) not in self.whose_work

    def submitter(self, student):
        """The member of the group whose work is the latest, or was chosen where no times show."""
        works = {each: self.own_work(each) for each in self.members(student)}
        times = {each: work.handed_in for each, work in works.items() if work}
        latest = max(times, key=times.get, default=student)
        if all(work.time for work in works.values() if work):
            return latest
        return self.whose_work.get(self.candidates(student), latest)

    def work(self, student):
        return self.own_work(self.submitter(student))

    def submitters(self):
        return [each for each in STUDENTS if self.submitter(each) == each and self.work(each)]

    def is_graded(self, student):
        work, points = self.graded.get(self.submitter(student), (None, None))
        return bool(work) and work is self.work(student) and points == self.question_points

    def mark(self, student):
        """A group's mark is the last that was for the answer that counts, or else the last."""
        if self.submitter(student) in self.brought:
            return self.brought[self.submitter(student)]
        owners = {*self.members(student)} - self.superseded | {self.submitter(student)}
        marks = [mark for each, mark in self.marks.items() if each in owners]
        fitting = [each for each in marks if each and each.answer == self.work(student).answer]
        return (fitting or marks or [None])[-1] or self.marks.get(self.submitter(student))

    def set_mark(self, student, mark):
        self.marks.pop(student, None)
        self.marks[student] = mark and replace(mark, decisions=dict(mark.decisions))

    def pass_mark_on(self, submitter):
        self.set_mark(submitter, self.mark(submitter))
        self.brought.pop(submitter, None)
        self.superseded = {*self.superseded, *self.members(submitter)} - {submitter}

    def regroup(self, groups):
        """Work that comes to count takes the former group's mark, if that is for its answer."""
        before = {each: self.mark(each) for each in STUDENTS if self.work(each)}
        self.groups, self.asks_for_grading = groups, True
        for student in self.submitters():
            self.set_mark(student, self.marks.get(student))
            mark = before[student]
            if mark and mark.answer == self.work(student).answer:
                self.brought[student] = mark

    def has_newer_work(self, student):
        newest = (self.waiting[each][-1] for each in self.members(student) if self.waiting[each])
        return any("newer-work" not in each.decisions for each in newest)

    def collect(self):
        for student in STUDENTS:
            works, last = self.waiting[student], self.own_work(student)
            if works and last and not last.time and works[-1].time < last.arrived:
                self.attempts[student][:0] = works  # mailed work is as new as its collection
            else:
                self.attempts[student] += works
            self.waiting[student] = []

    def grade(self, students=STUDENTS):
        for student in filter(students.__contains__, self.submitters()):
            self.graded[student] = self.work(student), self.question_points
            self.pass_mark_on(student)

    def settle(self, student, kind, choice):
        self.asks_for_grading |= kind in ABOUT_WHICH_WORK
        if kind == "newer-work" and choice == "collect":
            self.attempts[student] += self.waiting[student]
            self.waiting[student] = []
        elif kind == "newer-work":
            self.waiting[student][-1].decisions[kind] = choice
        elif kind == "whose-work":
            self.whose_work[self.candidates(student)] = choice
        elif (kind, choice) == ("above-points", "keep"):
            self.high_marks_kept.add(student)
        elif kind in ("above-points", "other-answer"):
            self.set_mark(student, self.mark(student))
            mark = self.marks[student]
            mark.decisions[kind] = choice, mark.share, mark.answer
            if kind == "other-answer":
                mark.answer = self.work(student).answer
            mark.share = {"keep": mark.share, "cap": 1, "drop": None}[choice]
        else:
            self.own_work(student).decisions[kind] = choice
            if kind == "after-feedback":  # `reject` goes by the times that the others have now
                *others, last = self.attempts[student]
                self.attempts[student] = [*sorted(others, key=lambda each: each.handed_in), last]
        self.take_effect(student, kind)

    def undo(self, student, kind):
        self.asks_for_grading |= kind in ABOUT_WHICH_WORK
        if kind == "newer-work":
            del self.waiting[student][-1].decisions[kind]
        elif kind == "whose-work":
            del self.whose_work[self.candidates(student)]
        elif kind == "above-points" and student in self.high_marks_kept:
            self.high_marks_kept.remove(student)
        elif kind in ("above-points", "other-answer"):
            mark = self.marks[student]
            choice, share, answer = mark.decisions.pop(kind)
            if kind == "other-answer":
                mark.answer = answer
            if choice != "keep":
                mark.share = share
        else:
            decided = [each for each in self.attempts[student] if kind in each.decisions]
            del decided[-1].decisions[kind]
        self.take_effect(student, kind)

    def take_effect(self, student, kind):
        """A decision takes effect at once, so work that is graded already gets the group's mark."""
        if kind in ABOUT_WHICH_WORK and self.is_graded(student):
            self.pass_mark_on(self.submitter(student))


@dataclass(frozen=True)
class Expected:
    """What an export may hold for one grade."""

    score: float | None  # None if it has to be blank
    may_be_blank: bool


@dataclass
class Term:
    start: datetime  # a run takes minutes, and no deadline is within hours of it
    assignments: dict
    slip_days: int = 0
    extra_days: dict = field(default_factory=dict)

    def deadline(self, assignment, student):
        days = assignment.extensions.get(student, 0) + self.extra_days.get(student, 0)
        return assignment.due + days * DAY

    def times(self, assignment, student):
        attempts = assignment.attempts[assignment.submitter(student)]
        return assignment.work(student).times(self.deadline(assignment, student), attempts)

    def days_late(self, assignment, student):
        """How many days late a student's work may be."""
        work, deadline = assignment.work(student), self.deadline(assignment, student)
        if not work or student in assignment.excused:
            return {0}
        times = self.times(assignment, student)
        return {max(0, math.ceil((each - deadline) / DAY)) for each in times}

    def earlier(self, assignment):
        return [each for each in self.assignments.values() if each.due < assignment.due]

    def slip_days_left(self, assignment, student):
        """How many slip days the earlier assignments may have left."""
        lateness = product(*(self.days_late(each, student) for each in self.earlier(assignment)))
        return {max(0, self.slip_days - sum(days)) for days in lateness}

    def is_open(self, assignment):
        """Whether somebody can surely still hand in with no penalty."""
        left = {each: min(self.slip_days_left(assignment, each)) * DAY for each in STUDENTS}
        able = set(STUDENTS) - set(assignment.excused)
        return any(self.deadline(assignment, each) + left[each] > self.start for each in able)

    def is_closed(self, assignment):
        last = max(self.deadline(assignment, each) for each in STUDENTS)
        return last + self.slip_days * DAY < self.start

    def outcomes(self, assignment, student):
        """The score and the slip days used, under each way to settle the doubts."""
        work, mark = assignment.work(student), assignment.mark(student)
        shares = {mark.share or 0} if mark else {0}
        if max(shares) > 1 and assignment.submitter(student) not in assignment.high_marks_kept:
            shares.add(1)
        lateness, left = (
            self.days_late(assignment, student),
            self.slip_days_left(assignment, student),
        )
        found = set()
        for share, days, slip_days in product(shares, lateness, left):
            earned = EXERCISE_POINTS * work.is_right + share * assignment.question_points
            earned += assignment.adjustments.get(student, 0)
            penalty = max(0, days - slip_days) * assignment.points / 10
            found.add((round(max(0, earned - penalty), 4), min(days, slip_days)))
        return found

    def after_feedback(self, assignment, student):
        """For each time that work may have: whether it came late, after whole pages went out."""
        work, released = assignment.work(student), assignment.whole_pages_at
        if (
            not (work and released and work.arrived > released)
            or "after-feedback" in work.decisions
        ):
            return [False]
        limit = max(released, self.deadline(assignment, student))
        return [each > limit for each in self.times(assignment, student)]

    def may_lose_slip_days(self, assignment, student):
        """Whether this work is late, and other work may yet count in an earlier assignment."""
        return bool(self.slip_days and max(self.days_late(assignment, student))) and any(
            each.has_newer_work(student)
            or each.is_order_in_doubt(student)
            or any(self.after_feedback(each, student))
            for each in self.earlier(assignment)
        )

    def expected(self, assignment, student):
        work = assignment.work(student)
        if not work or student in assignment.excused:
            return Expected(None, True)
        mark, members = assignment.mark(student), assignment.members(student)
        scores = {score for score, _ in self.outcomes(assignment, student)}
        if (
            len(scores) > 1
            or not (mark and mark.share is not None and mark.answer == work.answer)
            or assignment.has_newer_work(student)
            or assignment.is_order_in_doubt(student)
            or all(self.after_feedback(assignment, each) == [True] for each in members)
        ):
            return Expected(None, True)
        # A doubt is about the work, so it may hold a whole group for the sake of one member.
        may_be_blank = any(
            len(self.outcomes(assignment, each)) > 1 or any(self.after_feedback(assignment, each))
            for each in members
        )
        may_be_blank |= assignment.asks_for_grading or not assignment.is_graded(student)
        may_be_blank |= self.may_lose_slip_days(assignment, student)
        return Expected(scores.pop(), may_be_blank)
