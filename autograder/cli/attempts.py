"""Commands that put right which work of a student counts, and when it came."""

from typing import TYPE_CHECKING

import click

from autograder.cli.base import assignment_argument, course_command, student_argument
from autograder.course.settings import Course
from autograder.reports.terminal import say, table

if TYPE_CHECKING:
    from autograder.workflow.attempts import ListedAttempt

MAX_FILES_SHOWN = 4


@course_command
@assignment_argument
@student_argument
def attempts(course: Course, assignment_id: str, student: str) -> None:
    """List a student's attempts, and show which one counts."""
    from autograder.workflow import attempts as workflow

    listed = workflow.list_attempts(course, assignment_id, student)
    table(["Attempt", "Counts", "Handed in", "Files"], (_row(each, course) for each in listed))


def _row(listed: "ListedAttempt", course: Course) -> list[object]:
    attempt = listed.attempt
    if attempt.time:
        time = f"{attempt.time.astimezone(course.timezone):%F %T %Z}"
    elif attempt.stamp:
        time = f"unclear: {attempt.stamp.strip()}"
    else:
        time = "marked late" if attempt.late else "no time"
    names = sorted(map(str, attempt.files))
    if len(names) > MAX_FILES_SHOWN:
        names[MAX_FILES_SHOWN:] = [f"and {len(names) - MAX_FILES_SHOWN} more"]
    return [listed.number, "yes" if listed.counts else "", time, ", ".join(names)]


@course_command
@assignment_argument
@student_argument
@click.argument("number", type=int)
def use_attempt(course: Course, assignment_id: str, student: str, number: int) -> None:
    """Choose which of a student's attempts counts."""
    from autograder.workflow import attempts as workflow

    if workflow.use_attempt(course, assignment_id, student, number):
        say(f"Attempt {number} of {student} counts now. Run `autograder grade {assignment_id}`.")
    else:
        say(f"Attempt {number} of {student} counts already.")


@course_command
@assignment_argument
@student_argument
@click.argument("time", nargs=-1, required=True)
def set_time(course: Course, assignment_id: str, student: str, time: tuple[str, ...]) -> None:
    """Correct when a student handed in, as in 2027-02-03 23:50.

    A time with no zone is in the course's.
    """
    from autograder.workflow import attempts as workflow

    moment = workflow.set_time(course, assignment_id, student, " ".join(time))
    say(f"{student} handed in at {moment:%F %T %Z}. Run `autograder grade {assignment_id}`.")
