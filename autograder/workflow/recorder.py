"""Writes results into the gradebook, autograded/ and feedback/, a few at a time."""

import time

from autograder.engines.job import Job
from autograder.gradebook.edits import remove_pages
from autograder.gradebook.gradebook import Entry
from autograder.gradebook.groups import claimed_partners, save_claims
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.lesson import former_names, under_present_names
from autograder.gradebook.marks import scores
from autograder.gradebook.writer import Graded, ResultWriter
from autograder.submission.loading import read_work
from autograder.submission.model import Submission
from autograder.submission.result import Result, digest_of_stored
from autograder.submission.students import State, state_with
from autograder.submission.work import Work
from autograder.workflow.kinds import kind_of
from autograder.workflow.pages import Pages, pages_lock

SECONDS_BETWEEN_COMMITS = 1.0  # the most work that a killed run loses


class Recorder:
    """Hands out submissions to grade, and takes their results.

    A result is committed only after its files are written, so none is ever half recorded.
    Pages are written after the commit, since no TA can save a mark until then.
    `earlier` is what the gradebook held before this run.
    """

    def __init__(self, ledger: Ledger, job: Job, earlier: dict[str, Entry]) -> None:
        self._ledger, self._job, self._earlier = ledger, job, earlier
        self._writer = ResultWriter(ledger.book, ledger.id)
        self._records = kind_of(ledger.course, ledger.id).records(ledger.book, job)
        self._pages = Pages(ledger)
        self._renamed = former_names(ledger.book, ledger.id)
        self._max_score = ledger.book.max_score(ledger.id)
        self._submissions: dict[str, Submission] = {}
        self._results: list[Result] = []
        self._next_commit = 0.0

    def read(self, student: str) -> Submission:
        """Read a student's work for grading, and keep it until its result comes."""
        submission = read_work(self._ledger.work[student].folder, student, self._job.assignment)
        submission = submission.preferring(self._ledger.doubts.file_to_grade(student))
        self._submissions[student] = under_present_names(submission, self._renamed)
        return self._submissions[student]

    def add(self, result: Result) -> None:
        self._results.append(result)
        if time.monotonic() >= self._next_commit:
            self.flush()

    def flush(self) -> None:
        """Write and commit the results that have come since the last time."""
        results, self._results = self._results, []
        if results:
            with pages_lock(self._ledger.course):
                self._write(results)
            self._next_commit = time.monotonic() + SECONDS_BETWEEN_COMMITS

    close = flush  # on Ctrl-C, keep what is done

    def _write(self, results: list[Result]) -> None:
        ledger, book = self._ledger, self._ledger.book
        handed_in = (self._submissions.get(result.student) for result in results)
        claims = {each.student: claimed_partners(each) for each in handed_in if each}
        recorded = [self._record(result) for result in results]
        for graded, _ in recorded:
            old = graded.earlier
            if old and graded.is_same_work and old.predates_doubts and old.status == State.GRADED:
                ledger.doubts.keep_settled(graded.result.student)
        ids = self._writer.write([graded for graded, _ in recorded])
        save_claims(book, ledger.id, claims)
        students = [result.student for result in results]
        ledger.groups.pass_marks_on(students)
        marks, remarks = scores(book, ledger.id, students), ledger.remarks(students)
        penalties, pages = {}, []
        for graded, work in recorded:
            result, student = graded.result, graded.result.student
            entry = Entry(ids[student], graded.timestamp, None, 0.0, graded.provenance.checks)
            entry = entry._replace(
                digest=digest_of_stored(graded.text),
                provenance=graded.provenance,
                doubts=result.doubts,
            )
            state = state_with(result.status, marks[student])
            standing = ledger.standing(
                student, state, self._max_score, entry, marks[student], remarks[student]
            )
            penalties[entry.id] = standing.penalty
            pages.append((standing, result, entry, work))
            for member in set(ledger.groups.members(student)) - {student}:
                remove_pages(ledger.course, member, ledger.id)  # `grade` ends by writing theirs
        book.save_penalties(penalties)
        book.commit()
        for page in pages:
            self._pages.write(*page)

    def _record(self, result: Result) -> tuple[Graded, Work]:
        """Write one result's files. Return what the gradebook and the page need of it."""
        ledger, student = self._ledger, result.student
        work, earlier = ledger.work[student], self._earlier.get(student)
        is_same_work = earlier is not None and ledger.is_of_same_work(student, earlier)
        record = self._records.keep(result, self._submissions.pop(student, None))
        provenance = self._job.provenance.of_result(work.digest, result, self._job.assignment.root)
        return Graded(
            result, record.scores, work.time, provenance, earlier, is_same_work
        ), record.work
