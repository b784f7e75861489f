"""Commands about the students of a course, and the history of their grades."""

from pathlib import Path

import click

from autograder.cli.base import INPUT, any_assignment_argument, course_command, student_argument
from autograder.reports.terminal import say, say_list
from autograder.settings.course import Course


@course_command
@click.argument("file", type=INPUT)
def roster(course: Course, file: Path) -> None:
    """Load students from an LMS's or nbgrader's CSV."""
    from autograder.workflow.roster import load_roster

    loaded = load_roster(course, file)
    say(f"Students loaded: {len(loaded.students)}.")
    say_list("Note:", loaded.notes)


@course_command
@student_argument
def drop(course: Course, student: str) -> None:
    """Leave a student out of grading and exports. Deletes nothing."""
    from autograder.workflow.roster import drop_student

    dropped = drop_student(course, student)
    say(f"Dropped {dropped}. Their work and grades are kept for `autograder enrol {dropped}`.")


@course_command
@student_argument
def enrol(course: Course, student: str) -> None:
    """Take back a student who was dropped."""
    from autograder.workflow.roster import enrol_student

    say(f"{enrol_student(course, student)} is enrolled again, with their earlier work.")


@course_command
@click.argument("old")
@click.argument("new")
def merge(course: Course, old: str, new: str) -> None:
    """Make two ids one student: NEW gets all of OLD's work."""
    from autograder.workflow.roster import merge_students

    notes = merge_students(course, old, new)
    say(f"Merged {old} into {new}. Work that comes in as {old} now goes to {new}.")
    say_list("Note:", notes)


@course_command
@student_argument
@any_assignment_argument
def history(course: Course, student: str, assignment_id: str | None) -> None:
    """Show each total that a student has had, and why it changed."""
    from autograder.workflow.roster import grade_history, holdups, marking_history

    changes = grade_history(course, student, assignment_id)
    if not changes:
        say(f"{student} has no grade yet.")
    for change in changes:
        if change.before is None:
            say(change.assignment, "bold")
        time = change.recorded and change.recorded.astimezone(course.timezone)
        say(f"  {f'{time:%Y-%m-%d %H:%M}' if time else 'now':<16}  {change.after}")
        for reason in change.reasons:
            say(f"{'':<22}{reason}")
    for id, holdup in holdups(course, student, {each.assignment for each in changes}).items():
        say(f"Not final: {id} {holdup}.")
    say_list(
        "Marking:",
        (
            f"{each.changed_at.astimezone(course.timezone):%Y-%m-%d %H:%M}  {each.assignment}, "
            f"{each.item}: {each.marker} {each.change}"
            for each in marking_history(course, student, assignment_id)
        ),
    )
