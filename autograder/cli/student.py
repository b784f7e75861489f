"""The one command for students."""

import sys
from pathlib import Path

import click

from autograder.cli.base import INPUT, commands, course_option
from autograder.course.assignment import HINTS, VISIBLE_CHECKS, load_assignment
from autograder.course.settings import CONFIG_NAME, find_course
from autograder.course.submission import Unreadable, read_file
from autograder.errors import UserError


@commands.command()
@click.argument("file", type=INPUT)
@course_option
def check(file: Path, course: Path | None) -> None:
    """Run the visible checks on a notebook or Python file."""
    from autograder.reports.terminal import check_text, say
    from autograder.student.check import answered_by, check_submission

    try:
        submission = read_file(file, file.stem)
    except Unreadable as problem:
        raise UserError(str(problem)) from None
    folder = file.absolute().parent
    hints = folder / HINTS
    in_course = any((each / CONFIG_NAME).is_file() for each in (Path.cwd(), *Path.cwd().parents))
    if not (folder / VISIBLE_CHECKS).is_file() and (course or in_course):
        found = find_course(course)
        chosen = answered_by(
            submission, [load_assignment(found, id) for id in found.assignment_ids()]
        )
        folder, hints = chosen.public, found.work_dir / "release" / chosen.id / HINTS
    result = check_submission(submission, folder, hints)
    say(check_text(result.exercises, result.notes))
    sys.exit(0 if all(each.passed for each in result.exercises.values()) else 1)
