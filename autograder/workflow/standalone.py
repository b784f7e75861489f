"""`build --standalone`: packs a release that has just been built into one notebook."""

from pathlib import Path

from autograder.audit.sources import leaks
from autograder.course.assignment import HINTS, Assignment
from autograder.course.settings import Course
from autograder.errors import UserError
from autograder.reports.standalone import standalone_notebook
from autograder.store.workspace import write_output


def write_standalone(course: Course, assignment: Assignment, release: Path) -> Path:
    """Write the standalone notebook for the release in this folder, and return its path.

    It is handed out by hand, past the audit that `release` runs, so the audit's check for leaks
    runs here. It carries only files which that check reads.
    """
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
