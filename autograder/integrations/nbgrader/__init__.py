"""Leads nbgrader's commands and the formgrader's buttons to our workflow.

Every generated nbgrader_config.py imports `configure` from here. That calls `takeover`, which leads
each of nbgrader's programs to a function of `steps`, through the classes of `plugins` where
nbgrader has a setting for that. `lists` corrects what the formgrader shows, and `formgrader` starts
it.
"""

from pathlib import Path
from typing import Any

from autograder.settings.nbgrader import is_being_read


def configure(config: Any, course_root: Path) -> None:
    """Point nbgrader's `config` at a course, and have its commands call our workflow."""
    if is_being_read():  # by our own load_course, which wants only the file's other settings
        return
    from autograder.integrations.nbgrader.takeover import take_over  # imports nbgrader: slow

    take_over(config, course_root)
