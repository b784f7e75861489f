"""Commands about the students of a course, and the history of their grades."""

from pathlib import Path

import click

from autograder.cli.base import (
    INPUT,
    any_assignment_argument,
    assignment_argument,
    course_command,
    student_argument,
)
from autograder.reports.terminal import say, say_list, table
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
@assignment_argument
@click.argument("file", type=INPUT, required=False)
def groups(course: Course, assignment_id: str, file: Path | None) -> None:
    """List an assignment's groups, or first load them from an LMS's CSV."""
    from autograder.workflow.groups import list_groups, load_groups

    notes = load_groups(course, assignment_id, file) if file else []
    listed = list_groups(course, assignment_id)
    rows = ([group.name, ", ".join(group.members), submitter] for group, submitter in listed)
    if listed:
        table(["Group", "Members", "Work that counts"], rows)
    say(f"Groups: {len(listed)}.")
    say_list("Note:", notes)


@course_command
@assignment_argument
@student_argument
@click.option("--points", required=True, help="Such as 1.5 or -2. 0 takes an adjustment back.")
@click.option("--why", metavar="TEXT", default="", help="The reason, which the student reads.")
def adjust(course: Course, assignment_id: str, student: str, points: str, why: str) -> None:
    """Add points to one student's grade, or take some off, apart from their group's."""
    from autograder.workflow import groups as workflow

    new = workflow.adjust(course, assignment_id, student, points, why)
    say(f"{new.student.id} {new.holdup or f'now has {new.score:g} of {new.max_score:g}'}.")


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
    from autograder.workflow.roster import (
        grade_history,
        marking_history,
        standings_of,
        submitter_history,
    )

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
    for each in standings_of(course, student, {change.assignment for change in changes}):
        id, own = each.assignment, f"{each.score:g} of {each.max_score:g}"
        if each.submitter != each.student.id:
            say(f"{id}: Those totals are {each.submitter}'s, who handed in for the group.")
        if each.adjustment:
            say(f"{id}: Adjusted by {each.adjustment:+g}. {each.adjustment_reason}")
        if each.holdup:
            say(f"Not final: {id} {each.holdup}.")
        elif each.adjustment or each.submitter != each.student.id:
            say(f"{id}: {each.student.id} has {own}.")
    say_list(
        "Groups:",
        (
            f"{each.decided_at.astimezone(course.timezone):%Y-%m-%d %H:%M}  {id}: {each.reason}"
            for id, each in submitter_history(course, student, assignment_id)
            if each.decided_at
        ),
    )
    say_list(
        "Marking:",
        (
            f"{each.changed_at.astimezone(course.timezone):%Y-%m-%d %H:%M}  {each.assignment}, "
            f"{each.item}: {each.marker} {each.change}"
            for each in marking_history(course, student, assignment_id)
        ),
    )
