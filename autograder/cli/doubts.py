"""Commands that list the doubts which hold grades, and settle them."""

from typing import TYPE_CHECKING

import click

from autograder.cli.base import any_assignment_argument, assignment_argument, course_command
from autograder.reports.terminal import say, table
from autograder.settings.course import Course

if TYPE_CHECKING:
    from autograder.submission.doubts import Doubt
    from autograder.workflow.doubts import DoubtGroup

MAX_ROWS = 10  # of one group, without --all


@course_command
@any_assignment_argument
@click.option("--settled", is_flag=True, help="List those that are settled, with who and why.")
@click.option("--all", "in_full", is_flag=True, help=f"Show more than {MAX_ROWS} of a group.")
def doubts(course: Course, assignment_id: str | None, settled: bool, in_full: bool) -> None:
    """List what holds grades until a person decides, with like doubts together."""
    from autograder.workflow.doubts import list_doubts

    groups = list_doubts(course, assignment_id, settled=settled)
    for group in groups:
        _show(course, group, group.doubts if in_full else group.doubts[:MAX_ROWS])
    if not groups:
        say("No doubt has been settled." if settled else "No grade is held for a decision.")
    else:
        example = f"autograder settle {groups[0].assignment} {groups[0].id}"
        say(f"Next: {example} {'--undo' if settled else 'CHOICE'} [--student ID] [--why TEXT]")


def _show(course: Course, group: "DoubtGroup", shown: list["Doubt"]) -> None:
    count = len(group.doubts)
    students = "1 student" if count == 1 else f"{count} students"
    say(f"{group.assignment} {group.id}: {shown[0].summary}, {students}", "bold")
    meanings = {choice.name: choice.meaning for each in shown for choice in each.choices}
    is_alike = len({each.evidence for each in shown}) == 1
    if is_alike:
        say(f"  {shown[0].evidence}")
    for name, meaning in meanings.items():
        say(f"  {name}: {meaning}")

    def row(doubt: "Doubt") -> dict[str, object]:
        cells: dict[str, object] = {"Student": doubt.student}
        for name in meanings:
            choice = doubt.choice(name)
            cells[name] = choice and ("?" if choice.grade is None else choice.grade)
        if made := doubt.settlement:
            time = f"{made.at.astimezone(course.timezone):%F %R}" if made.at else ""
            cells["Settled"] = ", ".join(filter(None, (made.choice, made.by, time, made.reason)))
        return cells if is_alike else cells | {"Evidence": doubt.evidence}

    table(list(row(shown[0])), (list(row(each).values()) for each in shown))
    if count > len(shown):
        say(f"  and {count - len(shown)} more, which --all shows\n")


@course_command
@assignment_argument
@click.argument("group", metavar="DOUBT")
@click.argument("choice", required=False)
@click.option("--student", "students", metavar="ID", multiple=True, help="Only for this student.")
@click.option("--why", metavar="TEXT", default="", help="The reason, which is kept on record.")
@click.option("--undo", is_flag=True, help="Take the decision back, in place of a CHOICE.")
def settle(
    course: Course,
    assignment_id: str,
    group: str,
    choice: str | None,
    students: tuple[str, ...],
    why: str,
    undo: bool,
) -> None:
    """Decide a doubt, for one student or for all who have it.

    DOUBT is a group as `autograder doubts` names it, such as warning-3fa21c, or a whole kind, such
    as warning.
    """
    from autograder.workflow import doubts as workflow

    if bool(choice) == undo:
        raise click.UsageError("Give either a CHOICE or --undo.")
    if choice:
        done = workflow.settle(course, assignment_id, group, choice, students, reason=why)
    else:
        done = workflow.undo(course, assignment_id, group, students, reason=why)
    say(f"{'Undone' if undo else 'Settled'}: {len(done.doubts)}.")
    if done.needs_grading:
        say(f"Other work counts now. Run `autograder grade {assignment_id}`.")
