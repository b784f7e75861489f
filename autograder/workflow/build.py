"""From assignments/ to the exchange, through nbgrader's generate_assignment and release."""

import shutil
from contextlib import closing
from pathlib import Path

from autograder.course.assignment import CHECK_PREFIX, HINTS, Assignment
from autograder.course.settings import Course
from autograder.errors import UserError
from autograder.grading.job import Job
from autograder.reports.notebooks import solutions_notebook, source_notebook
from autograder.store.gradebook import open_gradebook
from autograder.store.ledger import Ledger
from autograder.store.workspace import exclusively, nbgrader_options
from autograder.workers.batch import settle_inputs
from autograder.workers.pool import Pool


def cell_points(assignment: Assignment, points: dict[str, float]) -> dict[str, float]:
    """What each of the gradebook's cells is worth, given what each exercise is."""
    written = {each.name: each.points for each in assignment.having("question")}
    return {CHECK_PREFIX + name: value for name, value in points.items()} | written


def build(course: Course, assignment: Assignment) -> Path:
    """Returns the folder that students will get. No student code runs, so none is confined."""
    with exclusively(course), closing(Pool(Job.of(course, assignment, unconfined=True), 1)) as pool:
        return generate(course, pool)


def generate(course: Course, pool: Pool) -> Path:
    """The caller holds the lock, and has no change to the gradebook pending."""
    pool.warm(1)
    from nbgrader.converters import GenerateAssignment, NbGraderException

    assignment = pool.job.assignment
    points = settle_inputs(pool, course.work_dir).points
    with open_gradebook(course) as book:
        before, now = set(book.graded_cells(assignment.id)), set(cell_points(assignment, points))
        if before != now and book.entries(assignment.id):
            changed = ", ".join(sorted(each.removeprefix(CHECK_PREFIX) for each in before ^ now))
            raise UserError(
                f"{assignment.id} has graded submissions, so nbgrader cannot add or remove an "
                f"exercise or question ({changed}). Undo that, or make it a new assignment."
            )
    source = course.work_dir / "source" / assignment.id
    shutil.rmtree(source, ignore_errors=True)
    _write_folder(source, assignment, source_notebook(assignment, points), pool.ask("hints"))
    try:
        GenerateAssignment(force=True, **nbgrader_options(course, assignment.id)).start()
    except NbGraderException as error:
        raise UserError(f"nbgrader could not generate {assignment.id}: {error}") from None
    with open_gradebook(course) as book:
        Ledger(course, book, assignment.id, pool.job).standings()  # stores the due date
    return course.work_dir / "release" / assignment.id


def release(course: Course, assignment: Assignment) -> None:
    build(course, assignment)
    from nbgrader.exchange import ExchangeError
    from nbgrader.exchange.default import ExchangeReleaseAssignment

    try:
        ExchangeReleaseAssignment(force=True, **nbgrader_options(course, assignment.id)).start()
    except ExchangeError as error:
        raise UserError(str(error)) from None


def write_solutions(course: Course, assignment: Assignment, folder: Path) -> Path:
    if any(
        folder.resolve().is_relative_to(each)
        for each in (course.root / "assignments", course.root / "reference", course.work_dir)
    ):
        raise UserError(f"{folder} is one of the course's own folders. Choose another.")
    with closing(Pool(Job.of(course, assignment, unconfined=True), 1)) as pool:
        hints = pool.ask("hints")
    return _write_folder(folder, assignment, solutions_notebook(assignment), hints, "_solutions")


def _write_folder(
    folder: Path, assignment: Assignment, notebook: bytes, hints: bytes, suffix: str = ""
) -> Path:
    for path in assignment.shipped_files():
        if path.suffix == ".ipynb":
            raise UserError(f"{path} would be released as a second notebook. Please move it away.")
        copy = folder / path.relative_to(assignment.public)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (folder / HINTS).write_bytes(hints)
    (path := folder / f"{assignment.id}{suffix}.ipynb").write_bytes(notebook)
    return path
