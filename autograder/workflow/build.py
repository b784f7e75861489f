"""Builds the folder that students get from an assignment's lesson and checks.

We write nbgrader's source folder, and nbgrader generates the release from that. Both are derived,
so whichever command needs them brings them up to date.
"""

import logging
import shutil
from contextlib import closing
from pathlib import Path

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import CHECK_PREFIX, HINTS, write_files
from autograder.assignment.releases import encode_releases, read_releases, releases_file
from autograder.engines import tasks
from autograder.engines.job import Job
from autograder.errors import UserError
from autograder.gradebook.edits import keep_build_edits, record_build
from autograder.gradebook.gradebook import open_gradebook
from autograder.gradebook.ledger import Ledger
from autograder.gradebook.lesson import adopt_lesson
from autograder.gradebook.programs import generate_release
from autograder.gradebook.work import remember_lesson
from autograder.gradebook.workspace import exclusively, replace_file, write_output
from autograder.reports.notebooks import solutions_notebook, source_notebook
from autograder.reports.standalone import standalone_notebook
from autograder.settings.course import Course
from autograder.workers.batch import load_inputs
from autograder.workers.pool import Pool

log = logging.getLogger(__name__)


def build(course: Course, assignment: Lesson) -> Path:
    """Build an assignment, and return the folder that students will get."""
    with exclusively(course), closing(_authors_pool(course, assignment)) as pool:
        generate(course, pool)
        with open_gradebook(course) as book:
            Ledger(course, book, assignment.id, pool.job).sync()  # stores the due date
    return course.release_folder(assignment.id)


def cell_points(assignment: Lesson, points: dict[str, float]) -> dict[str, float]:
    """Return what each of the gradebook's cells is worth, given what each exercise is."""
    written = {each.name: each.points for each in assignment.having("question")}
    return {CHECK_PREFIX + name: value for name, value in points.items()} | written


def generate(course: Course, pool: Pool) -> None:
    """Write the source folder, the gradebook's cells and the release, as the lesson now has them.

    Whatever can fail in the course's own files fails before anything is written. The caller holds
    the lock, and has no change to the gradebook pending.
    """
    assignment = pool.job.lesson
    notebook = source_notebook(assignment, load_inputs(pool, course.private_dir).points)
    files = _handout(assignment, f"{assignment.id}.ipynb", notebook, pool.run(tasks.hints))

    remember_releases(course, assignment, building=True)
    with open_gradebook(course) as book:
        for note in adopt_lesson(book, assignment, notebook):
            log.warning("%s", note)
    keep_build_edits(course, assignment.id, files)
    source = course.source_folder(assignment.id)
    shutil.rmtree(source, ignore_errors=True)
    write_files(source, files)
    generate_release(course, assignment.id)
    record_build(course, assignment.id)


def remember_releases(course: Course, assignment: Lesson, *, building: bool) -> None:
    """Record what students may have got so far, and with `building` the lesson as it is now."""
    releases = list(read_releases(course, assignment.id))
    if building and (release := assignment.as_release()) not in releases:
        releases.append(release)
    path = releases_file(course, assignment.id)
    path.parent.mkdir(exist_ok=True)
    replace_file(path, encode_releases(releases))
    remember_lesson(course, assignment)


def write_solutions(course: Course, assignment: Lesson, folder: Path) -> Path:
    """Write a solved notebook into `folder`, with the files that it needs, and return its path."""
    if _is_the_courses_own(course, assignment, folder.resolve()):
        raise UserError(f"{folder} is one of the course's own folders. Choose another.")
    with closing(_authors_pool(course, assignment)) as pool:
        hints = pool.run(tasks.hints)
    name = f"{assignment.id}_solutions.ipynb"
    for path, content in _handout(assignment, name, solutions_notebook(assignment), hints).items():
        write_output(folder / path, content)
    return folder / name


def _is_the_courses_own(course: Course, assignment: Lesson, folder: Path) -> bool:
    own = (
        assignment.public.parent,
        assignment.secret.parent,
        course.private_dir,
        course.source_folder(assignment.id),
        course.release_folder(assignment.id),
    )
    return any(folder.is_relative_to(each) for each in own)


def _authors_pool(course: Course, assignment: Lesson) -> Pool:
    """Start one worker for the author's code. No student code runs, so none is confined."""
    return Pool(Job.of(course, assignment, unconfined=True), 1)


def _handout(assignment: Lesson, name: str, notebook: bytes, hints: bytes) -> dict[Path, bytes]:
    """Gather a notebook and all that goes beside it, by path in the folder."""
    files = {}
    for path in assignment.shipped_files():
        if path.suffix == ".ipynb":
            raise UserError(f"{path} would be released as a second notebook. Please move it away.")
        files[path.relative_to(assignment.public)] = path.read_bytes()
    return files | {Path(HINTS): hints, Path(name): notebook}


def write_standalone(course: Course, assignment: Lesson, release: Path) -> Path:
    """Write the standalone notebook for the release in this folder, and return its path.

    It is handed out by hand, past the audit that `release` runs, so the audit's check for leaks
    runs here. It carries only files which that check reads.
    """
    from autograder.audit.sources import leaks  # slow to import, and `grade` needs this module

    hints = (release / HINTS).read_bytes()
    if problems := list(leaks(assignment, hints)):
        raise UserError("\n".join(["No standalone notebook was written.", *problems]))
    files = {
        path.relative_to(assignment.public).as_posix(): path.read_bytes()
        for path in assignment.shipped_files()
    }
    name = f"{assignment.id}.ipynb"
    notebook = standalone_notebook(
        assignment, (release / name).read_bytes(), files | {HINTS: hints}
    )
    path = course.work_dir / "standalone" / name
    write_output(path, notebook)
    return path
