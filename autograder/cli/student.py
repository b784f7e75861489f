"""The one command for students."""

import sys
from pathlib import Path

import click

from autograder.cli.base import INPUT, commands, course_option


@commands.command()
@click.argument("file", type=INPUT)
@course_option
def check(file: Path, course: Path | None) -> None:
    """Run the visible checks on a notebook or Python file."""
    from autograder.reports.terminal import say
    from autograder.student.check import check_text
    from autograder.student.saved import check_file

    result = check_file(file, course)
    say(check_text(result.exercises, result.notes))
    sys.exit(0 if all(each.passed for each in result.exercises.values()) else 1)
