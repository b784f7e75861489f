"""The classes that we name in nbgrader's settings: three steps of the exchange, and the export.

Those of the exchange extend nbgrader's default ones only so that they accept the same options.
The workflow goes on to use whichever exchange the course has.
"""

from pathlib import Path
from typing import Any

from nbgrader.exchange import ExchangeError, default
from nbgrader.plugins import ExportPlugin

from autograder.gradebook.programs import ExchangeStep, run_exchange
from autograder.integrations.nbgrader import steps


class Release(default.ExchangeReleaseAssignment):  # type: ignore[misc]
    """`nbgrader release_assignment`, and the Release button."""

    def start(self) -> None:
        with steps.course_of(self, ExchangeError) as course:
            steps.release(self, course, self.coursedir.assignment_id)


class Collect(default.ExchangeCollect):  # type: ignore[misc]
    """`nbgrader collect`, and the Collect button."""

    def start(self) -> None:
        with steps.course_of(self, ExchangeError) as course:
            steps.collect(self, course, self.coursedir.assignment_id)


class ReleaseFeedback(default.ExchangeReleaseFeedback):  # type: ignore[misc]
    """`nbgrader release_feedback`, and the Release Feedback buttons."""

    def start(self) -> None:
        assignment_id, login = self.coursedir.assignment_id, self.coursedir.student_id
        with steps.course_of(self, ExchangeError) as course:
            if not steps.release_feedback(self, course, assignment_id):
                run_exchange(course, ExchangeStep.RELEASE_FEEDBACK, assignment_id, login=login)
                self.log.info("Released the pages that nbgrader wrote for %s", assignment_id)


class Export(ExportPlugin):  # type: ignore[misc]
    """`nbgrader export`, with today's penalties, and a blank for a score that is not final."""

    def export(self, gradebook: Any) -> None:
        from autograder.lms import write_grades
        from autograder.workflow.export import term_standings

        with steps.course_of(self, SystemExit) as course:
            standings = term_standings(course, list(map(str, self.assignment)))
            wanted = set(map(str, self.student))
            chosen = [each for each in standings if not wanted or each.student.id in wanted]
            export = write_grades(Path(self.to or "grades.csv"), chosen)
        for student, reason in export.held_back:
            self.log.warning("%s %s", student, reason)


# By name, since the formgrader shows its settings as JSON.
EXPORT = f"{__name__}.Export"
EXCHANGE_STEPS: dict[str, str] = {
    ExchangeStep.RELEASE_ASSIGNMENT.value: f"{__name__}.Release",
    ExchangeStep.COLLECT.value: f"{__name__}.Collect",
    ExchangeStep.RELEASE_FEEDBACK.value: f"{__name__}.ReleaseFeedback",
}
