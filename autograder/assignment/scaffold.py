"""Starts new courses and assignments, from the starter that comes with the package."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autograder.assignment.generated import make_seed
from autograder.assignment.model import files_under
from autograder.errors import UserError
from autograder.settings.course import (
    CONFIG_NAME,
    NAME_PATTERN,
    Course,
    is_nbgrader_course,
    load_course,
)
from autograder.settings.nbgrader import NBGRADER_CONFIG

STARTER = Path(__file__).parent.parent / "starter"
FIRST_ASSIGNMENT = "weight_penalty"
MAX_ID_LENGTH = 64

_PYTEST_SETTINGS = "[pytest]\naddopts = --import-mode=importlib\n"
_GIT_IGNORES = """\
/grading/
/exchange/
/solutions/
/gradescope/
/nbgrader_config.py
/*.csv
/*.zip
__pycache__/
.hypothesis/
"""
_ADOPTED_SETTINGS = """\
\"""autograder's settings for this course.\"""

from_nbgrader = True  # its name, folders, gradebook and exchange are set in nbgrader_config.py

# timezone = "Europe/Berlin"  # of due dates here and of an LMS's times; or c.Exchange.timezone

# assignments = {"ps1": {"due": "2027-02-03 23:59"}}  # other due dates stay in the gradebook
"""
_CALL_TO_CONFIGURE = """

# Added by `autograder init`: nbgrader's commands and buttons use autograder's engine.
from pathlib import Path  # noqa: E402

from autograder.integrations.nbgrader import configure  # noqa: E402

configure(get_config(), Path(__file__).parent)  # noqa: F821
"""


def start_course(root: Path) -> Course:
    """Start a course in `root`, or add our settings to the nbgrader course that is there."""
    if (root / CONFIG_NAME).exists():
        raise UserError(f"{root} is a course already.")
    if is_nbgrader_course(root):
        _adopt(root)
    else:
        _new_course(root)
    return load_course(root)


def _new_course(root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    course_id = re.sub(r"[^A-Za-z0-9]+", "-", root.resolve().name).strip("-") or "course"
    settings = (STARTER / CONFIG_NAME).read_text().replace("my-course", course_id)
    files = {"pytest.ini": _PYTEST_SETTINGS, ".gitignore": _GIT_IGNORES, CONFIG_NAME: settings}
    missing = {root / name: text for name, text in files.items() if not (root / name).exists()}
    with _all_or_none(*missing):
        for path, text in missing.items():
            path.write_text(text)
        copy_starter(root, FIRST_ASSIGNMENT)


def _adopt(root: Path) -> None:
    """Write our settings beside nbgrader's, and add one call at the end of those."""
    load_course(root)  # stops at a fault in nbgrader's settings, before anything is written
    theirs = root / NBGRADER_CONFIG
    theirs.touch()  # a course may have had no settings
    size = theirs.stat().st_size
    with _all_or_none(root / CONFIG_NAME):
        (root / CONFIG_NAME).write_text(_ADOPTED_SETTINGS)
        try:
            with theirs.open("ab") as file:
                file.write(_CALL_TO_CONFIGURE.encode())
        except OSError:
            os.truncate(theirs, size)  # half a call would break their nbgrader
            raise


@contextmanager
def _all_or_none(*new: Path) -> Iterator[None]:
    """Remove these new files and folders if the block fails, so that it can be run again."""
    try:
        yield
    except BaseException:
        for path in new:
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        raise


def is_assignment_id(name: str) -> bool:
    """Tell whether a name can be that of an assignment, and so of its folders and notebook."""
    return bool(re.match(NAME_PATTERN, name)) and len(name) <= MAX_ID_LENGTH


def new_assignment(course: Course, assignment_id: str, *, notebook: bool = False) -> None:
    """Start an assignment in a course, under an id that is valid and free."""
    if not is_assignment_id(assignment_id):
        raise UserError(
            f"An assignment's id is up to {MAX_ID_LENGTH} letters, digits and _.- such as week_1."
        )
    if not (course.root / CONFIG_NAME).exists():
        raise UserError(f"Run `autograder init {course.root}` first, to add our settings.")
    if assignment_id in course.stock_ids():
        raise UserError(f"{assignment_id} exists already, as an assignment of stock nbgrader.")
    copy_starter(course.root, assignment_id, notebook=notebook)


def copy_starter(root: Path, assignment_id: str, *, notebook: bool = False) -> None:
    """Copy the starter, as files or as one notebook, and give the copy a seed of its own."""
    public = root / "assignments" / assignment_id
    secret = root / "reference" / assignment_id
    for folder in (public, secret):
        if folder.exists():
            raise UserError(f"{folder} exists already.")
    with _all_or_none(public, secret):
        for source, target in ((STARTER / "assignment", public), (STARTER / "reference", secret)):
            target.mkdir(parents=True)
            for path in [] if notebook else files_under(source):
                (target / path.name).write_bytes(path.read_bytes())
        if notebook:
            _write_notebook(secret / "source.ipynb")
        secret.parent.chmod(0o700)
        make_seed(secret)


def _write_notebook(path: Path) -> None:
    import jupytext  # slow to import

    notebook = jupytext.read(STARTER / "source.md")
    notebook.metadata = {"kernelspec": {"display_name": "Python 3", "name": "python3"}}
    jupytext.write(notebook, path)
