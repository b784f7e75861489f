"""Late penalties by the plugin that a course has set in nbgrader_config.py."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from autograder.course.settings import Course
from autograder.course.students import Mark, total_of
from autograder.errors import UserError


def has_late_plugin(course: Course) -> bool:
    """Tell whether nbgrader's settings ask for any late penalty."""
    own_class = course.nbgrader.get("AssignLatePenalties", {}).get("plugin_class")
    method = course.nbgrader.get("LateSubmissionPlugin", {}).get("penalty_method", "none")
    return bool(own_class) or method != "none"


class LatePlugin:
    """A course's plugin. It is loaded only when somebody is late, since that imports nbgrader."""

    def __init__(self, course: Course) -> None:
        self._course = course

    def penalty(self, student: str, marks: Iterable[Mark], seconds_late: float) -> float:
        """Ask the plugin about each notebook, as nbgrader does, and add up its answers."""
        by_notebook = defaultdict(list)
        for mark in marks:
            by_notebook[mark.notebook].append(mark)
        total = 0.0
        for score in map(total_of, by_notebook.values()):
            try:
                asked = float(
                    self._plugin.late_submission_penalty(student, score, seconds_late) or 0
                )
                if math.isnan(asked):
                    raise ValueError("the penalty is nan")
            except Exception as error:
                raise UserError(
                    f"The late-penalty plugin of nbgrader_config.py failed for {student}: "
                    f"{type(error).__name__}: {error}"
                ) from None
            total += max(0.0, min(asked, score))
        return round(total, 6)

    @cached_property
    def _plugin(self) -> Any:
        from nbgrader.preprocessors import AssignLatePenalties

        # nbgrader finds a plugin's module in the folder that it is run from.
        root = str(self._course.root)
        sys.path.append(root)
        try:
            stage = AssignLatePenalties(config=self._course.nbgrader)
            stage.init_plugin()
        finally:
            sys.path.remove(root)
        return stage.plugin_inst
