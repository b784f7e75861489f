"""Writes results into the gradebook, autograded/ and feedback/, a few at a time."""

import time

from autograder.course.assignment import CHECK_PREFIX, Assignment
from autograder.course.result import Result
from autograder.course.students import state_with
from autograder.course.submission import Submission, read_folder
from autograder.course.work import Work
from autograder.course.written import same_answer
from autograder.reports.formgrader import formgrader_notebook
from autograder.store.attempts import TIMESTAMP, note_in
from autograder.store.gradebook import CellKey, Entry, Origin
from autograder.store.ledger import Ledger
from autograder.store.lesson import former_names, under_present_names
from autograder.store.work import WorkReader
from autograder.store.workspace import replace_file
from autograder.store.writer import CellScore, ResultWriter
from autograder.workflow.feedback import write_page

SECONDS_BETWEEN_COMMITS = 0.3  # the most work that a killed run loses
NO_ANSWER = "No answer was found."


class Recorder:
    """Hands out submissions to grade, and takes their results.

    A result is committed only after its files are written, so none is ever half recorded.
    `earlier` is what the gradebook held before this run.
    """

    def __init__(self, ledger: Ledger, assignment: Assignment, earlier: dict[str, Entry]) -> None:
        self._ledger = ledger
        self._assignment = assignment
        self._earlier = earlier
        self._writer = ResultWriter(ledger.book, ledger.id)
        self._reader = WorkReader(ledger.course, assignment)
        self._renamed = former_names(ledger.book, ledger.id)
        self._max_score = ledger.book.max_score(ledger.id)
        cells = ledger.book.graded_cells(ledger.id)
        self._points = {name.removeprefix(CHECK_PREFIX): most for name, most in cells.items()}
        self._submissions: dict[str, Submission] = {}
        self._results: list[Result] = []
        self._next_commit = 0.0

    def read(self, student: str) -> Submission:
        """Read a student's work for grading, and keep it until its result comes."""
        submission = read_folder(self._ledger.work[student].folder, student, self._assignment)
        self._submissions[student] = under_present_names(submission, self._renamed)
        return self._submissions[student]

    def add(self, result: Result) -> None:
        self._results.append(result)
        if time.monotonic() >= self._next_commit:
            self.flush()

    def flush(self) -> None:
        """Write and commit the results that have come since the last time."""
        ledger, book = self._ledger, self._ledger.book
        results, self._results = self._results, []
        if not results:
            return
        recorded = [(result, *self._record(result)) for result in results]
        marks = book.marks(ledger.id, [result.student for result in results])
        penalties = {}
        for result, _work, submission_id in recorded:
            student, own_marks = result.student, marks[result.student]
            earlier = self._earlier.get(student)
            entry = earlier and earlier._replace(fingerprint=ledger.work[student].fingerprint)
            state = state_with(result.status, own_marks)
            standing = ledger.standing(student, state, own_marks, self._max_score, entry)
            penalties[submission_id] = standing.penalty
            write_page(ledger, standing, result)
        book.save_penalties(penalties)
        book.commit()
        self._next_commit = time.monotonic() + SECONDS_BETWEEN_COMMITS

    close = flush  # on Ctrl-C, keep what is done

    def _record(self, result: Result) -> tuple[Work, str]:
        """Store a result and its notebook. Return the work, and the id of its submission."""
        ledger, student = self._ledger, result.student
        assert ledger.job is not None
        collected = ledger.work[student]
        work = self._reader.read(student, self._submissions.pop(student, None))
        same_files = self._has_same_files(student)

        def has_changed(earlier: str | None, answer: str) -> bool:
            return not (same_files or earlier is None or same_answer(earlier, answer))

        submission_id = self._writer.write(
            result,
            self._scores(result, work),
            timestamp=collected.time,
            fingerprint=collected.fingerprint,
            origin=Origin(collected.digest, ledger.job.fingerprint, ledger.versions),
            has_changed=has_changed,
        )
        folder = ledger.course.folder("autograded", student, ledger.id)
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(folder / f"{ledger.id}.ipynb", formgrader_notebook(work, self._points, result))
        if stamp := note_in(collected.folder / TIMESTAMP):
            # The formgrader compares the two, to list what is left to grade.
            replace_file(folder / TIMESTAMP, stamp.encode())
        else:
            (folder / TIMESTAMP).unlink(missing_ok=True)
        return work, submission_id

    def _has_same_files(self, student: str) -> bool:
        """Tell whether this very work was graded before, so that no answer in it has changed."""
        earlier, collected = self._earlier.get(student), self._ledger.work[student]
        if earlier is None:
            return False
        if earlier.origin:
            return earlier.origin.work == collected.digest
        return earlier.fingerprint == collected.fingerprint

    def _scores(self, result: Result, work: Work) -> dict[CellKey, CellScore]:
        scores = {}
        for name in self._points:
            if name in work.writing.answers:
                is_blank = result.status != "unreadable" and work.writing.is_blank(name)
                answer = work.writing.digest(name)
                score = CellScore(0.0, answer, NO_ANSWER) if is_blank else CellScore(None, answer)
                scores[CellKey(self._ledger.id, name)] = score
            else:
                exercise = result.exercises.get(name)
                score = CellScore(exercise.score if exercise else None, work.code_digest(name))
                scores[CellKey(self._ledger.id, CHECK_PREFIX + name)] = score
        return scores
