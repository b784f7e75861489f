"""nbgrader's folders, exchange, gradebook and formgrader.

nbgrader takes seconds to import, so only the modules that drive its programs import it.
"""

from pathlib import Path
from typing import Any


def configure(config: Any, course_root: Path) -> None:
    """For nbgrader_config.py: point nbgrader at a course, and have it grade with our engine."""
    from autograder.hooks.nbgrader.takeover import take_over

    take_over(config, course_root)
