"""nbgrader's way of charging for lateness, which some assignments follow in place of `late`."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

from autograder.errors import UserError
from autograder.gradebook.gradebook import Entry
from autograder.settings.course import Course
from autograder.settings.nbgrader import as_nbgrader_runs
from autograder.submission.students import Standing, total_of


class LatePlugin:
    """The late-penalty plugin in nbgrader's settings, and the penalties that nbgrader has stored.

    An assignment with checks follows `late`, and a stock one follows nbgrader unless
    course_config.py names its due date or its own `late`. A course with a plugin and no `late` uses
    the plugin for both.
    """

    def __init__(self, course: Course, assignment_id: str) -> None:
        self._course, rules = course, course.rules(assignment_id)
        own_class = course.nbgrader.get("AssignLatePenalties", {}).get("plugin_class")
        method = course.nbgrader.get("LateSubmissionPlugin", {}).get("penalty_method", "none")
        self._has_plugin = bool(own_class) or method != "none"
        has_no_late = not (rules.late.percent_per_day or rules.has_own_late)
        only_the_plugin = self._has_plugin and has_no_late
        self.applies = only_the_plugin or not course.follows_late_policy(assignment_id)
        self.is_exact = self.applies and course.conventions(assignment_id).has_exact_deadline

    def rule_for(self, standing: Standing, entry: Entry) -> Callable[[float], float] | None:
        """Return what graded work loses for so many seconds late, or None if `late` says that."""

        def charge(seconds_late: float) -> float:
            if seconds_late <= 0:
                return 0.0
            return self._by_plugin(standing, seconds_late) if self._has_plugin else entry.penalty

        if not (self.applies and entry.by_stock):
            return charge if self.applies else None
        # Stock nbgrader graded it, and its penalty stands with its marks, except for time that
        # the syllabus gives and nbgrader did not know of.
        syllabus = self._course.syllabus
        may_have_more_time = syllabus.slip_days or syllabus.extra_days
        if may_have_more_time and standing.due and standing.submitted:
            return lambda seconds_late: min(entry.penalty, charge(seconds_late))
        return lambda seconds_late: entry.penalty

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
