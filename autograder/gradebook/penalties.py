"""Late penalties: by `late` in course_config.py, or by the plugin in nbgrader's settings."""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

from autograder.errors import UserError
from autograder.gradebook.gradebook import Entry
from autograder.settings.course import Course
from autograder.settings.nbgrader import as_nbgrader_runs
from autograder.submission.students import Standing, total_of


class Penalties:
    """Works out the late penalties of one assignment.

    An assignment with checks follows `late`, and a stock one follows nbgrader unless
    course_config.py names its due date. A course with a plugin and no `late` uses it for both.
    """

    def __init__(self, course: Course, assignment_id: str) -> None:
        self._course = course
        self._is_exact = course.conventions(assignment_id).has_exact_deadline
        own_class = course.nbgrader.get("AssignLatePenalties", {}).get("plugin_class")
        method = course.nbgrader.get("LateSubmissionPlugin", {}).get("penalty_method", "none")
        self._has_plugin = bool(own_class) or method != "none"
        only_the_plugin = self._has_plugin and not course.late.percent_per_day
        self._follows_late = course.follows_late_policy(assignment_id) and not only_the_plugin

    def of(self, standing: Standing, entry: Entry) -> float:
        """Return the points that a graded submission loses."""
        if self._follows_late:
            late = self._course.late
            return late.penalty(standing.days_late, standing.raw_score, standing.max_score)
        if entry.by_stock:
            return entry.penalty  # stock nbgrader graded it, and its penalty stands with its marks
        if standing.submitted is None or standing.due is None:
            return 0.0
        seconds_late = standing.submitted.timestamp() - standing.due.timestamp()
        # Under stock nbgrader a deadline ends on the second, and a stock assignment keeps that.
        if (seconds_late if self._is_exact else standing.days_late) <= 0:
            return 0.0
        return self._by_plugin(standing, seconds_late) if self._has_plugin else entry.penalty

    def _by_plugin(self, standing: Standing, seconds_late: float) -> float:
        """Ask the plugin about each notebook, as nbgrader does, and add up its answers."""
        student = standing.student.id
        by_notebook = defaultdict(list)
        for mark in standing.marks:
            by_notebook[mark.notebook].append(mark)
        total = 0.0
        for score in map(total_of, by_notebook.values()):
            try:
                answer = self._plugin.late_submission_penalty(student, score, seconds_late)
                if math.isnan(penalty := float(answer or 0)):
                    raise ValueError("the penalty is nan")
            except Exception as error:  # a plugin is other people's code
                raise UserError(
                    f"The late-penalty plugin of nbgrader_config.py failed for {student}: "
                    f"{type(error).__name__}: {error}"
                ) from None
            total += max(0.0, min(penalty, score))
        return round(total, 6)

    @cached_property
    def _plugin(self) -> Any:
        """The plugin. It is loaded only when somebody is late, since that imports nbgrader."""
        from nbgrader.preprocessors import AssignLatePenalties

        with as_nbgrader_runs(self._course.root):
            stage = AssignLatePenalties(config=self._course.nbgrader)
            stage.init_plugin()
        return stage.plugin_inst
