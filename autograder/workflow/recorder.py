"""Writes results into the gradebook, autograded/ and feedback/, a few at a time."""

import hashlib
import time

from autograder.course.assignment import CHECK_PREFIX, Assignment
from autograder.course.result import Result
from autograder.course.submission import Submission, read_folder
from autograder.course.written import Writing, writing_in
from autograder.reports.autograded import autograded_notebook
from autograder.store.attempts import TIMESTAMP, note_in
from autograder.store.gradebook import CellScore
from autograder.store.ledger import Ledger
from autograder.store.workspace import replace_file
from autograder.workflow.feedback import write_page

SECONDS_BETWEEN_COMMITS = 0.3  # the most work that a killed run loses
NO_ANSWER = "No answer was found."


class Recorder:
    """A result is committed only after its files are written, so none is ever half recorded."""

    def __init__(self, ledger: Ledger, assignment: Assignment) -> None:
        self._ledger = ledger
        self._assignment = assignment
        cells = ledger.book.graded_cells(ledger.id)
        self._points = {name.removeprefix(CHECK_PREFIX): most for name, most in cells.items()}
        self._submissions: dict[str, Submission] = {}
        self._results: list[Result] = []
        self._next_commit = 0.0

    def read(self, student: str) -> Submission:
        submission = read_folder(self._ledger.work[student].folder, student, self._assignment)
        self._submissions[student] = submission
        return submission

    def add(self, result: Result) -> None:
        self._results.append(result)
        if time.monotonic() >= self._next_commit:
            self.flush()

    def flush(self) -> None:
        ledger = self._ledger
        results, self._results = self._results, []
        for result in results:
            self._record(result)
        marks = ledger.book.marks(ledger.id, [each.student for each in results])
        for result in results:
            standing = ledger.standing(result.student, result.status, marks[result.student])
            write_page(ledger, standing, result)
        ledger.book.commit()
        self._next_commit = time.monotonic() + SECONDS_BETWEEN_COMMITS

    close = flush  # on Ctrl-C, keep what is done

    def _record(self, result: Result) -> None:
        ledger, student = self._ledger, result.student
        work = ledger.work[student]
        submission = self._submissions.pop(student, None) or Submission(student, "", ())
        writing = writing_in(submission, self._assignment)
        verdicts = self._verdicts(result, submission, writing)
        ledger.book.record(ledger.id, result, work.fingerprint, work.time, verdicts)
        folder = ledger.course.folder("autograded", student, ledger.id)
        folder.mkdir(parents=True, exist_ok=True)
        notebook = autograded_notebook(self._assignment, self._points, submission, writing, result)
        replace_file(folder / f"{ledger.id}.ipynb", notebook)
        if work.time:  # the formgrader compares the two, to list what is left to grade
            replace_file(folder / TIMESTAMP, note_in(work.folder / TIMESTAMP).encode())
        else:
            (folder / TIMESTAMP).unlink(missing_ok=True)

    def _verdicts(
        self, result: Result, submission: Submission, writing: Writing
    ) -> dict[str, CellScore]:
        code = _digest([cell.source for cell in submission.code])
        verdicts = {}
        for name in self._points:
            if name in writing.answers:
                blank = result.status != "unreadable" and writing.is_blank(name)
                answer = _digest(
                    [cell.source for cell in writing.answers[name] or writing.elsewhere]
                )
                verdicts[name] = (
                    CellScore(0.0, answer, NO_ANSWER) if blank else CellScore(None, answer)
                )
            else:
                exercise = result.exercises.get(name)
                verdicts[CHECK_PREFIX + name] = CellScore(
                    exercise.score if exercise else None, code
                )
        return verdicts


def _digest(sources: list[str]) -> str:
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:16]
