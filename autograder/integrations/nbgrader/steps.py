"""The steps of a term as nbgrader's programs ask for them.

Each reads the program's options, makes one call to the workflow, and writes the outcome in the
program's log, which a terminal or the formgrader's dialog shows. The workflow is imported only when
it is needed, since every nbgrader command loads this module.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbgrader.converters import GenerateAssignment
from traitlets.config import Config

from autograder.assignment.loading import load_assignment
from autograder.errors import DISK_FULL, UserError, is_disk_full
from autograder.gradebook.gradebook import read_gradebook
from autograder.reports.terminal import printable
from autograder.settings.course import Course, load_course
from autograder.settings.nbgrader import NBGRADER_CONFIG, setting
from autograder.settings.nbgrader_names import flattened, readings_of
from autograder.settings.nbgrader_traits import HONOURED, WITHOUT_EFFECT, is_supported, listed_name

if TYPE_CHECKING:
    from autograder.audit.proofs import Proof
    from autograder.workflow.feedback import Feedback

UNCONFINED = "AUTOGRADER_UNCONFINED"  # set to 1, it is --unconfined for nbgrader's commands
REFUSAL = "autograder stopped. The log says why."
_OPTIONS_OF_ONE_COMMAND = {
    "CourseDirectory.student_id",
    "CourseDirectory.student_id_exclude",
    "ExchangeCollect.before_duedate",
    "ExportApp.plugin_class",
    *(f"ExportPlugin.{name}" for name in ("to", "assignment", "student")),
}

# A step takes nbgrader's program, the course and an assignment's id. It returns False where it
# leaves the assignment to stock nbgrader.
Step = Callable[[Any, Course, str], bool]


class _Forward(logging.Handler):
    """Copies our warnings into the log of one of nbgrader's programs."""

    def __init__(self, target: logging.Logger) -> None:
        super().__init__(logging.WARNING)
        self._target = target

    def emit(self, record: logging.LogRecord) -> None:
        self._target.warning("%s", printable(record.getMessage()))


def is_taken_over(program: Any) -> bool:
    """Tell whether a program works for a course of ours. One that we start ourselves does not."""
    return "course" in program.config.get("Autograder", {})


@contextmanager
def course_of(program: Any, failure: type[BaseException]) -> Iterator[Course]:
    """Load a program's course. Our warnings and errors meanwhile go to the program's log.

    An error is raised again as `failure`, the exception that the program's caller expects.
    """
    forward = _Forward(program.log)
    logging.getLogger("autograder").addHandler(forward)
    try:
        course = load_course(Path(program.config.Autograder.course))
        _refuse_other_options(program, course)
        try:
            yield course
        finally:
            _refresh_pages(course, program.config.get("CourseDirectory", {}).get("assignment_id"))
    except Exception as error:
        if not (isinstance(error, UserError) or is_disk_full(error)):
            raise
        program.log.error("%s", DISK_FULL if is_disk_full(error) else printable(str(error)))
        raise failure(REFUSAL) from None
    finally:
        logging.getLogger("autograder").removeHandler(forward)


def _refresh_pages(course: Course, assignment_id: str | None) -> None:
    from autograder.workflow.pages import refresh_after_step

    refresh_after_step(course, assignment_id)


def _refuse_other_options(program: Any, course: Course) -> None:
    """Stop at an option such as --db. The workflow would go by the course's files regardless."""
    app = program.parent
    config_file = getattr(app, "config_file", "")
    if config_file and Path(config_file).resolve() != course.root / NBGRADER_CONFIG:
        raise UserError(f"We cannot follow config_file. Put the settings in {NBGRADER_CONFIG}.")
    given = flattened(Config(getattr(app, "cli_config", {})))
    the_courses = {
        "CourseDirectory.course_id": course.id,
        "CourseDirectory.root": str(course.work_dir),
        "CourseDirectory.db_url": course.db_url,
        "Autograde.create_student": setting(course.nbgrader, "Autograde", "create_student", True),
    }
    for reading in readings_of([list(given)]):
        name, value = listed_name(reading.classes, reading.trait), given[reading.written]
        if name == "CourseDirectory.root":
            value = str(Path(str(value)).resolve())
        if not reading.kind or name in WITHOUT_EFFECT or name in _OPTIONS_OF_ONE_COMMAND:
            continue
        if name in the_courses and value == the_courses[name]:
            continue
        is_a_place = name in the_courses or reading.trait.endswith(("_directory", "_structure"))
        if isinstance(program, GenerateAssignment) and not is_a_place:
            continue  # nbgrader generates its own assignments, with all of their options
        if name in HONOURED:
            raise UserError(
                f"Set {reading.written} in the course's settings, not on the command line, "
                "so that every command agrees on it."
            )
        if not is_supported(name, value):
            raise UserError(f"This option sets {reading.written}, and we cannot follow that.")


def generate(program: Any, course: Course, assignment_id: str) -> bool:
    """Build the release from the lesson as it is now."""
    from autograder.workflow.doubts import take_in_marks
    from autograder.workflow.kinds import kind_of

    if folder := kind_of(course, assignment_id).build():
        program.log.info("Built %s", folder)
    else:
        take_in_marks(course, assignment_id)  # so that it is known what each one was out of
    return folder is not None


def release(program: Any, course: Course, assignment_id: str) -> None:
    """Audit, build and release. As in nbgrader, releasing again needs --force."""
    from autograder.gradebook.exchange import is_released
    from autograder.workflow import release as releasing

    def show(proof: "Proof") -> None:
        for problem in proof.problems:
            program.log.warning("%s: %s", proof.claim, printable(problem))

    if not program.force and is_released(course, assignment_id):
        raise UserError(f"{assignment_id} is released already. Add --force to release it again.")
    releasing.release(course, assignment_id, unconfined=_is_unconfined(), show=show)
    program.log.info("Released %s", assignment_id)


def collect(program: Any, course: Course, assignment_id: str) -> None:
    """Take in what is new. No attempt is lost by that, so it needs no --update."""
    from autograder.workflow import collect as collecting

    found = collecting.collect(
        course, assignment_id, before_due_date=program.before_duedate, chosen=_chosen_by(program)
    )
    program.log.info("Collected %d. Unchanged: %d.", len(found.collected), len(found.unchanged))
    for name, reason in found.unmatched:
        program.log.warning("Not collected: %s: %s", printable(name), printable(reason))
    for note in found.notes:
        program.log.warning("%s", printable(note))


def autograde(program: Any, course: Course, assignment_id: str) -> bool:
    """Grade the chosen students with our engine."""
    from autograder.engines.job import Job
    from autograder.workflow.grade import grade

    chosen = _chosen_by(program)
    job = Job.of(course, load_assignment(course, assignment_id), unconfined=_is_unconfined())
    batch = grade(course, job, force=program.force, chosen=chosen)
    results = [each for each in batch.results if chosen(each.student)]
    for each in results:
        student = printable(each.student)
        score = each.status if each.score is None else f"{each.score:g} of {batch.max_score:g}"
        program.log.info("%s, %s: %s", assignment_id, student, score)
        for concern in (*each.ta_notes, *each.concerns):
            program.log.warning("%s: %s", student, printable(concern))
    for change in batch.changes:
        student = printable(change.student)
        program.log.info("%s: the total went from %s to %s", student, change.before, change.after)
    for notice in batch.notices:
        program.log.warning("%s", printable(notice))
    if any(each.status == "error" for each in results):
        raise UserError("The grader failed on some submissions. They have no score.")
    return True


def write_feedback(program: Any, course: Course, assignment_id: str) -> bool:
    """Write the chosen students' pages."""
    from autograder.workflow.feedback import give_feedback

    if _graded_by_stock_alone(course, assignment_id):
        return False
    _show_feedback(program, give_feedback(course, assignment_id, chosen=_chosen_by(program)))
    return True


def release_feedback(program: Any, course: Course, assignment_id: str) -> bool:
    """Write the chosen students' pages afresh, and hand them back."""
    from autograder.workflow.feedback import give_feedback

    if _graded_by_stock_alone(course, assignment_id):
        _require_closed(course, assignment_id)
        return False
    feedback = give_feedback(course, assignment_id, release=True, chosen=_chosen_by(program))
    _show_feedback(program, feedback)
    program.log.info("Released: %d.", len(feedback.released))
    if feedback.undelivered or not feedback.released:
        raise UserError("Not every page was released." if feedback.released else "None went out.")
    return True


def _require_closed(course: Course, assignment_id: str) -> None:
    """Stop before nbgrader's own pages, which show hidden tests, reach anyone too early."""
    from autograder.gradebook.ledger import Ledger
    from autograder.workflow.pages import Pages

    with read_gradebook(course) as book:
        until = Pages(Ledger(course, book, assignment_id)).open_until
    if until:
        raise UserError(
            f"Somebody may hand in until {until:%Y-%m-%d %H:%M %Z}, and nbgrader's own pages show "
            f"the hidden tests. Run `autograder grade {assignment_id}`, whose pages do not."
        )


def _graded_by_stock_alone(course: Course, assignment_id: str) -> bool:
    """Tell whether only nbgrader has results to make pages of, as from before `init`."""
    if not course.conventions(assignment_id).allows_stock_grading:
        return False
    with read_gradebook(course) as book:
        entries = book.entries(assignment_id).values()
    return bool(entries) and all(entry.by_stock for entry in entries)


def _show_feedback(program: Any, feedback: "Feedback") -> None:
    program.log.info("Pages written: %d.", len(feedback.pages))
    if feedback.restriction:
        program.log.info("%s", feedback.restriction)
    for student, remark in feedback.remarks:
        program.log.warning("%s %s", printable(student), printable(remark))


def _chosen_by(program: Any) -> Callable[[str], bool]:
    """Return a test of whether --student and student_id_exclude let a student through."""
    pattern = program.coursedir.student_id or "*"
    excluded = program.coursedir.student_id_exclude.split(",")
    return lambda student: fnmatchcase(student, pattern) and student not in excluded


def _is_unconfined() -> bool:
    return os.environ.get(UNCONFINED) == "1"
