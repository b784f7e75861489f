"""Where each student stands now: the gradebook, the collected work and the deadlines together."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Self

import msgspec

from autograder.assignment.loading import load_if_gradable
from autograder.engines.job import Job
from autograder.engines.provenance import Provenance
from autograder.errors import UserError
from autograder.gradebook import history, marks, migration
from autograder.gradebook.attempt_files import EXCHANGE, TIMESTAMP, note_in
from autograder.gradebook.attempts import Collected
from autograder.gradebook.autograded import is_written_by_stock
from autograder.gradebook.dates import Dates
from autograder.gradebook.doubts import Facts
from autograder.gradebook.exchange import uncollected
from autograder.gradebook.exchange.inbound import require_inbound
from autograder.gradebook.gradebook import WITHDRAWN, Entry, Gradebook, is_writable
from autograder.gradebook.term import Term
from autograder.runtime.reads import digest_of
from autograder.settings.course import Course
from autograder.settings.times import Deadline
from autograder.submission.doubts import Doubt
from autograder.submission.students import (
    Mark,
    Standing,
    State,
    Student,
    by_label,
    one_per_submission,
    state_with,
)

log = logging.getLogger(__name__)


class Ledger:
    """One assignment's grades. Totals and penalties are worked out afresh from their sources.

    Only `sync` and `mark_returned` write. Students who were dropped are left out throughout.
    `work` has one submission for each group, under the id of the member who handed it in. Ledgers
    that are read together can share a `term`.
    """

    def __init__(
        self,
        course: Course,
        book: Gradebook,
        assignment_id: str,
        job: Job | None = None,
        term: Term | None = None,
    ) -> None:
        self.course, self.book, self.id = course, book, assignment_id
        self._conventions = course.conventions(assignment_id)
        self.job = job or _job_for(course, assignment_id)
        self.term = term or Term(book)
        self._submissions = own = self.term.of(assignment_id)
        self.dates, self.groups, self.work, self.doubts = (
            own.dates,
            own.groups,
            own.work,
            own.doubts,
        )
        for work in self.work.values():
            _ = work.digest  # before any grading, so that a later edit of the files is seen
        self.dropped = book.dropped()
        self.changes: list[history.Change] = []  # the totals that `sync` found to have changed
        self.regrouped: list[str] = []  # for whom it found that another member's work counts
        self._students = book.students()
        self._digest_of = cache(digest_of)

    @property
    def deadline(self) -> Deadline:
        """The due date and extensions in force, wherever they were set."""
        return self.dates.deadline

    def ask_exchange(self) -> Self:
        """Hold the grades of those who have, or may have, newer work there. It may be slow."""
        for id in (self.id, *self.term.before(self.id)):
            if not (submissions := self.term.of(id)).has_asked_exchange:
                submissions.has_asked_exchange = True
                origins = {work.origin for work in submissions.collected.values()}
                try:
                    if EXCHANGE in origins:
                        require_inbound(self.course)
                    submissions.doubts.newer_work = uncollected(self.book, id)
                except UserError as error:
                    # In an archive nothing can be collected or settled, and its grades must show.
                    if (EXCHANGE in origins or not origins) and is_writable(self.course):
                        submissions.doubts.exchange_error = str(error).rstrip(".")
                    else:
                        log.warning("%s. So newer work on %s may be waiting there.", error, id)
        return self

    def _provenance_of(self, entry: Entry, work: Collected | None = None) -> Provenance:
        """Return what a result was made from, as far as that is known."""
        assert self.job
        files = (work.folder, work.digest) if work else None
        now = self.job.provenance
        return entry.provenance or migration.recover_provenance(entry.fingerprint, now, files)

    def _provenance_now(self, earlier: Provenance, work: str) -> Provenance:
        """Return what a result of the work with this digest would be made from now.

        Only grading shows which other files are read, so those are taken from an `earlier` result.
        """
        assert self.job
        root = self.job.assignment.root
        files = {path: self._digest_of(root / path) for path in earlier.files}
        return msgspec.structs.replace(self.job.provenance, work=work, files=files)

    def is_current(self, student: str, entry: Entry | None) -> bool:
        """Tell whether the gradebook's grade is of the work and the checks that are there now.

        A grade whose files have been cleared away still stands.
        """
        work = self.work.get(student)
        if entry is None or work is None:
            return entry is not None
        if self.job is None or (
            self._conventions.allows_stock_grading and entry.provenance is None
        ):
            return self._has_same_time(student, entry)
        if self.doubts.wants_other_file(student, entry):
            return False
        made_from = self._provenance_of(entry, work)
        changes = made_from.changes(self._provenance_now(made_from, work.digest))
        return entry.fingerprint != WITHDRAWN and not changes

    def is_of_same_work(self, student: str, entry: Entry) -> bool:
        """Tell whether a grade is known to be of the files that count now, whatever graded them."""
        work = self.work[student]
        if entry.provenance:
            is_same_file = not self.doubts.wants_other_file(student, entry)
            return entry.provenance.work == work.digest and is_same_file
        if entry.by_stock:
            return self._has_same_time(student, entry)
        return self.is_current(student, entry)

    def _has_same_time(self, student: str, entry: Entry) -> bool:
        """Compare times, which is all that stock nbgrader keeps of the work that it graded."""
        work = self.work[student]
        if entry.timestamp == work.time:
            return True
        # nbgrader misreads some time zones, but its copy of the file has the same text.
        copy = note_in(self.course.folder("autograded", student, self.id) / TIMESTAMP)
        is_same_text = bool(copy) and copy == note_in(work.folder / TIMESTAMP)
        return is_same_text and is_written_by_stock(self.course, student, self.id)

    def has_new_time(self, student: str) -> bool:
        """Tell whether autograded/ shows another time than the work has. No score depends on it."""
        copy = note_in(self.course.folder("autograded", student, self.id) / TIMESTAMP)
        return copy != note_in(self.work[student].folder / TIMESTAMP)

    def upgrades_since(self, entry: Entry) -> list[str]:
        """Say how the grader or a library has changed since we made a result, or what file is gone.

        Such a result still counts, with a warning, until `grade` makes it again.
        """
        if self.job is None or entry.by_stock:
            return []
        made_from = self._provenance_of(entry)
        return made_from.outdated_by(self._provenance_now(made_from, made_from.work))

    def outdated(self, standings: list[Standing]) -> dict[str, list[str]]:
        """Find the students whose results an upgrade has outdated, grouped by that upgrade."""
        entries = self.book.entries(self.id)
        students = defaultdict(list)
        for each in one_per_submission(standings):
            student = each.submitter
            can_be_graded_again = each.state != State.UNGRADED and student in self.work
            if can_be_graded_again and (upgrades := self.upgrades_since(entries[student])):
                students[", and ".join(upgrades)].append(student)
        return students

    def standings(self, also: Iterable[str] = ()) -> list[Standing]:
        """Return the standing of everyone on the roster, in a group, with work, or among `also`."""
        entries, scores = self.book.entries(self.id), marks.scores(self.book, self.id)
        max_score, remarks = self.book.max_score(self.id), self.remarks()
        standings = []
        everyone = {*self._students, *self.work, *self.groups.by_student, *also}
        for student in sorted(everyone - self.dropped):
            submitter = self.groups.submitter(student)
            entry = entries.get(submitter)
            state = self._state(submitter, entry, scores[submitter])
            if state in (State.MISSING, State.UNGRADED):
                standings.append(self.standing(student, state, max_score))
            else:
                own = (scores[submitter], remarks[submitter])
                standings.append(self.standing(student, state, max_score, entry, *own))
        return standings

    def _state(self, student: str, entry: Entry | None, scores: list[Mark]) -> State:
        if self.groups.awaits_swap(student):
            return State.UNGRADED
        not_graded = State.UNGRADED if student in self.work else State.MISSING
        if (
            entry is None
            or not self.is_current(student, entry)
            or self.groups.awaits_marks(student)
        ):
            return not_graded
        # nbgrader also has rows for work that it never graded: made to grant an extension, or
        # left by a run that crashed. Their empty scores must not pass for answers to be read.
        if entry.by_stock:
            empty = [mark.score is None for mark in scores]
            is_unfinished = any(empty) if student in self.work else all(empty)
            if is_unfinished and not self.course.folder("autograded", student, self.id).exists():
                return not_graded
        return state_with(entry.status, scores)

    def standing(
        self,
        student: str,
        state: State,
        max_score: float,
        entry: Entry | None = None,
        scores: Sequence[Mark] = (),
        remarks: Sequence[Mark] = (),
    ) -> Standing:
        """Put one student's marks together with their time, their deadline and their penalty."""
        work = self.work.get(self.groups.submitter(student))
        time = work.time if work else entry.timestamp if entry else None
        facts = Facts(state, scores, time, self.deadline.for_student(student))
        standing_of = partial(self._standing, student, max_score, entry, remarks)
        if state == State.MISSING:
            standing = self.doubts.judge(student, None, facts, standing_of)
            is_waiting = self.doubts.newer_work.keys() & self.groups.members(student)
            return replace(standing, waits_for="work to be collected") if is_waiting else standing
        if entry is None or state != State.GRADED:
            return standing_of(facts)
        return self.doubts.judge(student, entry, facts, standing_of)

    def _standing(
        self,
        student: str,
        max_score: float,
        entry: Entry | None,
        remarks: Sequence[Mark],
        facts: Facts,
    ) -> Standing:
        """Return the standing that follows from these facts, which a choice may have changed."""
        submitter, group = self.groups.submitter(student), self.groups.members(student)
        state, scores, time, due = facts
        adjustment = self._submissions.adjustments.get(student) if entry else None
        standing = Standing(
            self.id,
            self._students.get(student) or Student(student),
            state,
            max_score,
            tuple(sorted(scores, key=self._place_of)),
            due=due,
            submitted=time and time.astimezone(self.course.timezone),
            remarks=tuple(sorted(remarks, key=self._place_of)),
            adjustment=float(adjustment.choice or 0) if adjustment else 0.0,
            adjustment_reason=adjustment.reason if adjustment else "",
            group=group if len(group) > 1 else (),
            handed_in_by=submitter,
            superseded=self.groups.superseded(student),
        )
        return self.term.apply(standing, entry)

    def settled_doubts(self, standing: Standing) -> list[Doubt]:
        """List a student's settled doubts, with those that their own settling has removed."""
        return [*standing.settled, *self.doubts.edits_in_force(standing)]

    def remarks(self, students: list[str] | None = None) -> dict[str, list[Mark]]:
        """The comments on answers without points. With checks, those belong to the marks."""
        if self.job and all(item.has_points for item in self.job.assignment.items):
            return defaultdict(list)
        return marks.remarks(self.book, self.id, students)

    def sync(self, causes: Mapping[str, list[str]] = {}) -> list[Standing]:
        """Write dates, decisions and penalties into the gradebook, and record the totals.

        The formgrader and other programs read the gradebook, and should agree with us.
        `causes` are for the history, by student.
        """
        book = self.book
        marks.take_in(book, self.id)
        book.commit()
        entries = book.entries(self.id)
        graded_by_others = {
            student for student, entry in entries.items() if entry.provenance is None
        }
        if graded_by_others:  # their history starts with the total that they were found with
            unrecorded = graded_by_others - history.students_on_record(book, self.id)
            history.remember_totals(book, self.id, unrecorded)
        marks.rescale(book, self.id)
        self.groups.pass_marks_on([id for id in self.work if self.is_current(id, entries.get(id))])
        self.dates = self._submissions.dates = Dates(self.course, book, self.id)
        self.dates.save()
        standings = self.standings()
        submissions = one_per_submission(standings)
        causes = {**self.doubts.mirror(submissions, entries), **causes}
        penalties, times, current = {}, {}, []
        for standing in submissions:
            if standing.state in (State.MISSING, State.UNGRADED):
                continue
            current.append(standing.submitter)
            entry = entries[standing.submitter]
            is_nbgraders = entry.by_stock and self._submissions.plugin.applies  # its only copy
            if standing.penalty != entry.penalty and not is_nbgraders:
                penalties[entry.id] = standing.penalty
            has_own_time = entry.provenance or standing.submitted  # a decision's can be undone
            if entry.fingerprint and has_own_time and standing.submitted != entry.timestamp:
                times[entry.id] = standing.submitted
        book.save_penalties(penalties)
        book.save_times(times)
        self.changes += history.remember_totals(book, self.id, current, causes)
        self.regrouped += history.remember_submitters(book, self.id, standings)
        book.commit()
        return standings

    def mark_returned(self, standings: list[Standing]) -> None:
        """Note that these grades have been handed back."""
        self.book.mark_returned(self.id, {each.student.id: _digest(each) for each in standings})

    def returned(self, standings: list[Standing]) -> list[Standing]:
        """Pick those whose grade is still the one that was last handed back.

        A member of a group who was never given their own goes by what its submitter was given.
        """
        sent = self.book.returned(self.id)
        return [
            each
            for each in standings
            if sent.get(each.student.id, sent.get(each.submitter)) == _digest(each)
        ]

    def labels(self) -> list[str]:
        """Name each exercise and question that has points, in order, as `by_label` does."""
        prefix = self._conventions.points_prefix
        items = [
            Mark(key.name.removeprefix(prefix), None, points, notebook=key.notebook)
            for key, points in self.book.points(self.id).items()
        ]
        return list(by_label(sorted(items, key=self._place_of)))

    @cached_property
    def _places(self) -> dict[tuple[str, str], int]:
        """The position of each exercise, question or cell in the assignment."""
        items = self.job.assignment.items if self.job else []
        return {(item.notebook, item.name): index for index, item in enumerate(items)}

    def _place_of(self, mark: Mark) -> int:
        return self._places.get((mark.notebook, mark.name), 0)


def _job_for(course: Course, assignment_id: str) -> Job | None:
    assignment = load_if_gradable(course, assignment_id)
    return Job.of(course, assignment) if assignment else None


def _digest(standing: Standing) -> str:
    """Identify all that a student is told of a grade. It is stored, so it may not change."""
    told = [(mark.score, mark.pending or mark.flagged, mark.comment) for mark in standing.marks]
    told += [(None, False, remark.comment) for remark in standing.remarks]
    time = standing.submitted and standing.submitted.timestamp()
    ticked = [mark.rubric for mark in standing.marks if mark.rubric]
    told += [(None, True, each.kind) for each in standing.doubts]
    told += [(standing.adjustment, False, "")] if standing.adjustment else []
    facts = (str(standing.state), told, standing.penalty, time, *ticked)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
