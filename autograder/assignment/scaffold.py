"""Starts new courses and assignments, from the starter that comes with the package."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autograder.assignment.generated import make_seed
from autograder.assignment.model import SEED, files_under
from autograder.errors import UserError
from autograder.settings.course import (
    CONFIG_NAME,
    NAME_PATTERN,
    Course,
    is_nbgrader_course,
    load_course,
)
from autograder.settings.nbgrader import NBGRADER_CONFIG, FolderLayout, config_in, setting

STARTER = Path(__file__).parent.parent / "starter"
FIRST_ASSIGNMENT = "weight_penalty"
MAX_ID_LENGTH = 64

_AUTHORS_FILES = ("pytest.ini", "conftest.py", ".gitignore", "autotests.yml")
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
CALL_TO_CONFIGURE = """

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


def course_id_for(root: Path) -> str:
    """Name a new course after its folder."""
    return re.sub(r"[^A-Za-z0-9]+", "-", root.resolve().name).strip("-") or "course"


def _new_course(root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    settings = (STARTER / CONFIG_NAME).read_text().replace("my-course", course_id_for(root))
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
                file.write(CALL_TO_CONFIGURE.encode())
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


def copy_assignments(old: Course, root: Path) -> None:
    """Copy what the author wrote into a new course that has its settings, with new seeds."""
    own = [f"assignments/{id}" for id in old.lesson_ids()]
    # An adopted course may have a folder called reference/ for some other purpose.
    own += [f"reference/{id}" for id in old.all_ids()] if old.adopted else ["reference"]
    folders = {old.root / name: root / name for name in own}
    layout = FolderLayout.of(config_in(root, root))
    work_dir = root if old.adopted else root / "grading"
    for id in old.stock_ids():
        folders[old.source_folder(id)] = layout.path(work_dir, "source", ".", id)
    copies = {
        path: target / path.relative_to(folder)
        for folder, target in folders.items()
        for path in files_under(folder)
    }
    parts = (setting(old.nbgrader, "IncludeHeaderFooter", key, "") for key in ("header", "footer"))
    for name in (*_AUTHORS_FILES, *parts):
        if (path := (old.root / name).resolve()).is_file() and path.is_relative_to(old.root):
            copies[path] = root / path.relative_to(old.root)
    for path, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
        target.chmod(path.stat().st_mode & 0o777 | 0o200)  # the old term may be read-only
    for id in old.lesson_ids():
        if (secret := root / "reference" / id).is_dir():
            (secret / SEED).unlink(missing_ok=True)
            make_seed(secret)


def _write_notebook(path: Path) -> None:
    import jupytext  # slow to import

    notebook = jupytext.read(STARTER / "source.md")
    notebook.metadata = {"kernelspec": {"display_name": "Python 3", "name": "python3"}}
    jupytext.write(notebook, path)
