"""The private folder that nbgrader works in: its settings, and the lock on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autograder.course.settings import Course

CONFIG = "nbgrader_config.py"
UNCONFINED = "AUTOGRADER_UNCONFINED"  # set to 1, it is --unconfined for nbgrader's commands
_HEADING = (
    "# Written by autograder from course_config.py. Remove this line to keep your own edits.\n"
)
_SETTINGS = """\
from pathlib import Path

from autograder.integrations.nbgrader import configure

configure(get_config(), Path(__file__).parent / {root!r})  # noqa: F821
"""


@contextmanager
def exclusively(course: Course) -> Iterator[None]:
    """Set the folder up, and keep other commands out of it. A killed process frees the lock."""
    course.make_work_dir()
    lock = FileLock(course.work_dir / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another autograder command in this course to end.", file=sys.stderr)
        lock.acquire()
    try:
        for folder in (course.root, course.work_dir):
            path = folder / CONFIG
            text = _HEADING + _SETTINGS.format(root=os.path.relpath(course.root, folder))
            old = path.read_text(errors="replace") if path.exists() else _HEADING
            if old != text and old.startswith(_HEADING):
                replace_file(path, text.encode())
        yield
    finally:
        lock.release()


def apply_settings(config: Any, course: Course) -> None:
    config.CourseDirectory.root = str(course.work_dir)
    config.CourseDirectory.course_id = course.id
    config.Exchange.root = str(course.exchange)


def nbgrader_options(course: Course, assignment_id: str, student: str = "*") -> dict[str, Any]:
    """What nbgrader's converters and exchange classes are made with."""
    import logging

    from nbgrader.coursedir import CourseDirectory
    from traitlets.config import Config

    config = Config()
    apply_settings(config, course)
    directory = CourseDirectory(config=config, assignment_id=assignment_id, student_id=student)
    log = logging.Logger("nbgrader", logging.ERROR)
    return {"coursedir": directory, "config": config, "log": log}


def replace_file(path: Path, content: bytes) -> None:
    """No reader, and no killed run, ever leaves or sees half of it."""
    draft = f"{path}.part"
    with open(draft, "wb") as file:
        file.write(content)
    os.replace(draft, path)


def put_scripts_on_path() -> None:
    """nbgrader runs `alembic` by name, which fails in an environment that is not activated."""
    folders = os.environ.get("PATH", "").split(os.pathsep)
    if (scripts := os.path.dirname(sys.executable)) not in folders:
        os.environ["PATH"] = os.pathsep.join([scripts, *folders])
