"""Makes nbgrader's own commands and the formgrader's buttons use our engine.

A configured preprocessor would come too late: by then nbgrader has skipped a renamed notebook
and stopped at a copied cell. So we wrap the two converters, for our assignments only.
"""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.converters import Autograde, GenerateFeedback, NbGraderException
from nbgrader.plugins import ExportPlugin

from autograder.course.assignment import load_assignment
from autograder.course.settings import Course, load_course
from autograder.errors import UserError
from autograder.store.workspace import (
    UNCONFINED,
    apply_settings,
    put_scripts_on_path,
)

Action = Callable[[Any, Course, str, Callable[[str], bool]], None]


def take_over(config: Any, course_root: Path) -> None:
    put_scripts_on_path()
    config.Autograder.course = str(course_root.resolve())
    config.ExportApp.plugin_class = GradeExportPlugin
    for converter, action in ((Autograde, _autograde), (GenerateFeedback, _feedback)):
        if "start" not in vars(converter):
            converter.start = _wrapped(converter.start, action)
    try:
        apply_settings(config, load_course(course_root))
    except UserError as error:
        # nbgrader would log an exception and go on with its defaults, unconfined.
        raise SystemExit(f"Error: {error}") from None


def _wrapped(stock: Callable[[Any], None], action: Action) -> Callable[[Any], None]:
    def start(converter: Any) -> None:
        if "course" not in converter.config.Autograder:
            return stock(converter)
        directory = converter.coursedir
        pattern, excluded = directory.assignment_id, directory.student_id_exclude.split(",")

        def chosen(student: str) -> bool:
            return fnmatchcase(student, directory.student_id) and student not in excluded

        try:
            course = load_course(Path(converter.config.Autograder.course))
            ours = [id for id in course.assignment_ids() if fnmatchcase(id, pattern)]
            for id in ours:
                if id == pattern or any(course.work_dir.glob(f"submitted/*/{id}")):
                    action(converter, course, id, chosen)
        except UserError as error:
            converter.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        others = (
            [id for id in course.stock_ids() if fnmatchcase(id, pattern)] if ours else [pattern]
        )
        try:
            for directory.assignment_id in others:
                stock(converter)
        finally:
            directory.assignment_id = pattern

    return start


def _autograde(converter: Any, course: Course, id: str, chosen: Callable[[str], bool]) -> None:
    from autograder.grading.job import Job
    from autograder.reports.terminal import printable
    from autograder.workflow.grade import grade

    job = Job.of(course, load_assignment(course, id), unconfined=os.environ.get(UNCONFINED) == "1")
    batch = grade(course, job, force=converter.force, chosen=chosen)
    results = [each for each in batch.results if chosen(each.student)]
    for each in results:
        score = each.status if each.score is None else f"{each.score:g} of {batch.max_score:g}"
        converter.log.info("%s, %s: %s", id, printable(each.student), score)
        for concern in each.concerns:
            converter.log.warning("%s: %s", printable(each.student), printable(concern))
    if any(each.status == "error" for each in results):
        raise UserError("The grader failed on some submissions. They have no score.")


def _feedback(converter: Any, course: Course, id: str, chosen: Callable[[str], bool]) -> None:
    from autograder.workflow.feedback import give_feedback

    feedback = give_feedback(course, id, chosen=chosen)
    converter.log.info("Wrote %d feedback pages for %s", len(feedback.pages), id)
    for student, remark in feedback.remarks:
        converter.log.warning("%s %s", student, remark)


class GradeExportPlugin(ExportPlugin):  # type: ignore[misc]
    """`nbgrader export`, with today's penalties, and a blank for a score that is not final."""

    def export(self, gradebook: Any) -> None:
        from autograder.lms import write_grades
        from autograder.workflow.export import term_standings

        try:
            course = load_course(Path(self.config.Autograder.course))
            standings = term_standings(course, list(map(str, self.assignment)))
            wanted = set(map(str, self.student))
            chosen = [each for each in standings if not wanted or each.student.id in wanted]
            export = write_grades(Path(self.to or "grades.csv"), chosen)
        except UserError as error:
            raise SystemExit(f"Error: {error}") from None
        for student, reason in export.held_back:
            self.log.warning("%s %s", student, reason)
