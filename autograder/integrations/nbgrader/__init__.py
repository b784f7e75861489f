"""The function that every generated nbgrader_config.py imports from here."""

from pathlib import Path
from typing import Any

from autograder.course.nbgrader_settings import is_being_read


def configure(config: Any, course_root: Path) -> None:
    """Point nbgrader's `config` at a course, and have its commands call our workflow."""
    if is_being_read():  # by our own load_course, which wants only the file's other settings
        return
    from autograder.hooks.nbgrader.takeover import take_over  # imports nbgrader, which is slow

    take_over(config, course_root)
