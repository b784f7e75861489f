"""Commands that take work in and hand feedback back."""

import sys
from pathlib import Path

import click

from autograder.cli.base import (
    EXISTING,
    OUTPUT,
    assignment_argument,
    course_command,
    unconfined_option,
)
from autograder.course.settings import Course
from autograder.reports.terminal import say, say_grouped, say_list


@course_command
@assignment_argument
@click.option("--from", "source", type=EXISTING, help="An LMS's download, or a folder of files.")
@click.option("--force", is_flag=True, help="Replace even newer attempts. Those are kept aside.")
def collect(course: Course, assignment_id: str, source: Path | None, force: bool) -> None:
    """Collect from the exchange, or from an LMS's download."""
    from autograder.workflow import collect as collecting

    found = collecting.collect(course, assignment_id, source, force=force)
    say(f"Collected {len(found.collected)} ({found.lms}). Unchanged: {len(found.unchanged)}.")
    say_list("Not collected:", (f"{name}: {reason}" for name, reason in found.unmatched))
    say_list("Note:", found.notes)


@course_command
@click.option("--port", type=click.IntRange(0, 65535), default=8888, show_default=True)
@click.option("--browser/--no-browser", default=True, help="Open it in a browser.")
@unconfined_option
def formgrader(course: Course, port: int, browser: bool, unconfined: bool) -> None:
    """Grade written answers by hand, in nbgrader's formgrader."""
    from autograder.hooks.nbgrader.formgrader import start_formgrader

    start_formgrader(course, port, browser, unconfined)


@course_command
@assignment_argument
@click.option("--release", is_flag=True, help="Also hand the pages back through the exchange.")
def feedback(course: Course, assignment_id: str, release: bool) -> None:
    """Write the feedback pages, with manual grades and penalties."""
    from autograder.workflow.feedback import give_feedback

    given = give_feedback(course, assignment_id, release=release)
    folder = course.work_dir / course.layout.step_names.get("feedback", "feedback")
    say(f"Pages written to {folder}: {len(given.pages)}.")
    if release:
        say(f"Released: {len(given.released)}.")
    say_grouped("Note:", given.remarks)
    if given.undelivered:
        sys.exit(1)


@course_command
@assignment_argument
@click.option("--output", type=OUTPUT, help="Default: reports/ID.html in the work folder.")
def report(course: Course, assignment_id: str, output: Path | None) -> None:
    """Write one page on how the class did."""
    from autograder.workflow.report import write_report

    say(f"Wrote {write_report(course, assignment_id, output)}")
