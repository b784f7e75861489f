"""Writes a student's folder under autograded/, which is what the formgrader shows."""

import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from autograder.errors import is_disk_full
from autograder.gradebook.attempt_files import RESERVED, TIMESTAMP, note_in
from autograder.gradebook.workspace import set_permissions
from autograder.settings.course import Course

log = logging.getLogger(__name__)

# An empty file in each folder that we write. Stock nbgrader deletes the folder when it grades, and
# leaves no sure trace in the gradebook. So no row could say this. Nor could a digest of the
# notebooks, which also change when a TA saves one, or when a run is killed before its commit.
_OUR_FILE = ".autograder"


def is_written_by_stock(course: Course, student: str, assignment_id: str) -> bool:
    """Tell whether stock nbgrader was the last to grade a student's work on a stock assignment."""
    folder = course.folder("autograded", student, assignment_id)
    return not os.path.lexists(f"{folder}/{_OUR_FILE}") and os.path.isdir(folder)


def write_autograded(
    course: Course, student: str, assignment_id: str, files: Mapping[str, bytes | Path]
) -> Path:
    """Replace a student's folder by one with these files, each as its content or a path to copy.

    The folder is made beside its place and then moved there. So a killed run leaves it whole or
    missing, and no link in the old one is ever followed.
    """
    folder = course.folder("autograded", student, assignment_id)
    draft = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    (draft / _OUR_FILE).touch()
    # Notebooks go first, so that no file of the student's can be in their way.
    for name in sorted(files, key=lambda name: "/" in name or not name.endswith(".ipynb")):
        if name.endswith(".ipynb") and "/" not in name:
            _write(draft / name, files[name])
        else:
            _write_if_possible(draft, name, files[name])
    if stamp := note_in(course.folder("submitted", student, assignment_id) / TIMESTAMP):
        (draft / TIMESTAMP).write_text(stamp)  # nbgrader compares the two, to see what is graded
    set_permissions(course, "Autograde", draft.rglob("*"))
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
    os.rename(draft, folder)
    return folder


def _write_if_possible(folder: Path, name: str, content: bytes | Path) -> None:
    """Write a file that student code may have named. No score depends on it, so it may fail."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] in RESERVED:
        return
    try:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        _write(folder / path, content)
    except (OSError, ValueError) as error:
        if is_disk_full(error):
            raise
        log.info("%r is left out of %s: %s", name, folder, error)


def _write(path: Path, content: bytes | Path) -> None:
    if isinstance(content, Path):
        shutil.copyfile(content, path)
    else:
        path.write_bytes(content)
