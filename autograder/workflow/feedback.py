"""Pages for students and for the TA, from what the gradebook holds now."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from autograder.course.assignment import load_assignment
from autograder.course.result import Result
from autograder.course.settings import Course
from autograder.course.students import Standing
from autograder.course.submission import Unreadable, read_folder
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.reports.overview import report_page
from autograder.reports.pages import feedback_page
from autograder.store.attempts import SECRET, TIMESTAMP, note_in
from autograder.store.gradebook import open_gradebook
from autograder.store.ledger import Ledger
from autograder.store.workspace import exclusively, nbgrader_options, replace_file

MAX_SAMPLE_CHARACTERS = 3000


@dataclass(frozen=True)
class Feedback:
    pages: dict[str, Path]
    released: list[str]
    remarks: list[tuple[str, str]]  # a student, and what the TA should know


def write_page(ledger: Ledger, standing: Standing, result: Result | None) -> Path | None:
    """Writes the page beside what stock release_feedback needs. A fault of ours gets none."""
    work = ledger.work.get(standing.student.id)
    folder = ledger.course.folder("feedback", standing.student.id, ledger.id)
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        for name in os.listdir(folder):
            if name.endswith(".html") or (work and name in (TIMESTAMP, SECRET)):
                (folder / name).unlink()
    if result is None or standing.state not in ("graded", "unreadable"):
        return None
    # fetch_feedback looks for a page under the name of a notebook that was handed in.
    names = sorted(os.listdir(work.folder)) if work else []
    stems = [
        name.removesuffix(".ipynb")
        for name in names
        if name.endswith(".ipynb") and name[0] != "." and len(os.fsencode(name)) < 240
    ]
    page = folder / f"{ledger.id if ledger.id in stems or not stems else stems[0]}.html"
    for name in (TIMESTAMP, SECRET):
        if work and name in names and (text := note_in(work.folder / name)):
            (folder / name).write_text(text)
    replace_file(page, feedback_page(standing, result).encode())
    return page


def give_feedback(
    course: Course,
    assignment_id: str,
    *,
    release: bool = False,
    chosen: Callable[[str], bool] = lambda student: True,
) -> Feedback:
    job = Job.of(course, load_assignment(course, assignment_id))
    with exclusively(course), open_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id, job)
        results = _results(ledger)
        standings = [
            each
            for each in ledger.standings()
            if each.state != "missing" and chosen(each.student.id)
        ]
        book.commit()
        feedback = Feedback({}, [], [])
        for each in standings:
            student = each.student.id
            if page := write_page(ledger, each, results.get(student)):
                feedback.pages[student] = page
            if each.holdup:
                feedback.remarks.append(
                    (student, each.holdup + ("" if page else ", so has no page"))
                )
        if release:
            _release(course, assignment_id, feedback)
            ledger.mark_returned(
                [each for each in standings if each.student.id in feedback.released]
            )
        return feedback


def _release(course: Course, assignment_id: str, feedback: Feedback) -> None:
    from nbgrader.exchange import ExchangeError
    from nbgrader.exchange.default import ExchangeReleaseFeedback

    options = nbgrader_options(course, assignment_id)
    for student, page in feedback.pages.items():
        if not all((page.parent / name).exists() for name in (TIMESTAMP, SECRET)):
            feedback.remarks.append((student, "did not use the exchange: send the page yourself"))
            continue
        page.chmod(0o644)  # nbgrader copies the mode, and the student must be able to read it
        options["coursedir"].student_id = student
        try:
            ExchangeReleaseFeedback(**options).start()
        except ExchangeError as error:
            raise UserError(str(error)) from None
        feedback.released.append(student)


def write_report(course: Course, assignment_id: str, output: Path | None = None) -> Path:
    assignment = load_assignment(course, assignment_id)

    def sample(student: str, exercise: str) -> str:
        try:
            work = read_folder(
                course.folder("submitted", student, assignment_id), student, assignment
            )
        except (Unreadable, OSError):
            return ""
        cell = work.defining(exercise)
        source = cell.source if cell else ""
        start = 0 if cell and cell.number else max(0, source.rfind(f"def {exercise}("))
        return source[start : start + MAX_SAMPLE_CHARACTERS]

    with exclusively(course), open_gradebook(course) as book:
        ledger = Ledger(course, book, assignment_id, Job.of(course, assignment))
        results, standings = _results(ledger), ledger.standings()
    current = [
        results[id]
        for each in standings
        if each.state != "ungraded" and (id := each.student.id) in results
    ]
    output = output or course.work_dir / "reports" / f"{assignment_id}.html"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(report_page(assignment_id, standings, current, sample), encoding="utf-8")
    return output


def _results(ledger: Ledger) -> dict[str, Result]:
    if not (results := ledger.book.results(ledger.id)):
        raise UserError(f"Nothing is graded yet. Run `autograder grade {ledger.id}` first.")
    return results
