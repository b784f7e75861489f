"""Commands that take work in, correct which attempt counts and its time, and return feedback."""

import signal
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import click

from autograder.cli.base import (
    EXISTING,
    INPUT,
    OUTPUT,
    assignment_argument,
    course_command,
    jobs_option,
    student_argument,
    unconfined_option,
)
from autograder.reports.terminal import say, say_grouped, say_list, table
from autograder.settings.course import Course

if TYPE_CHECKING:
    from autograder.workflow.attempts import ListedAttempt

MAX_FILES_SHOWN = 4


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
    from autograder.integrations.nbgrader.formgrader import start_formgrader

    start_formgrader(course, port, browser, unconfined)


@course_command
@assignment_argument
@click.option(
    "--release", is_flag=True, help="Hand the pages back: whole, once nobody may hand in."
)
@click.option(
    "--output", type=click.Path(path_type=Path), help="Also copy them to this folder, for an LMS."
)
@click.option(
    "--worksheet", type=INPUT, help="Moodle's. --output is then its zip of feedback files."
)
def feedback(
    course: Course, assignment_id: str, release: bool, output: Path | None, worksheet: Path | None
) -> None:
    """Write the feedback pages, with manual grades and penalties."""
    from autograder.workflow.feedback import NO_ADDRESS, give_feedback, pack_pages

    if worksheet and not output:
        raise click.UsageError("Name the zip to write with --output.")
    given = give_feedback(course, assignment_id, release=release)
    folder = course.work_dir / course.layout.step_names.get("feedback", "feedback")
    say(f"Pages written to {folder}: {len(given.pages)}.")
    if release:
        say(f"Released: {len(given.released)}.")
    remarks = given.remarks
    if output:
        packed = pack_pages(course, assignment_id, given, output, worksheet)
        say(f"Copied to {output}: {len(packed.filled)}.")
        remarks = [each for each in remarks if each[1] != NO_ADDRESS] + packed.held_back
    if given.restriction:
        say(given.restriction)
    say_grouped("Note:", remarks)
    if given.undelivered:
        sys.exit(1)


@course_command
@click.argument("assignment_ids", metavar="[ID]...", nargs=-1)
@jobs_option
@unconfined_option
def watch(
    course: Course, assignment_ids: tuple[str, ...], jobs: int | None, unconfined: bool
) -> None:
    """Grade work as it arrives in the exchange, and answer it at once."""
    from autograder.workflow import watch as watching

    def report(line: str) -> None:
        say(f"{datetime.now(course.timezone):%F %T} {line}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # any moment is safe to stop at
    with suppress(KeyboardInterrupt):
        watching.watch(
            course,
            stop=Event(),
            report=report,
            assignment_ids=assignment_ids,
            jobs=jobs,
            unconfined=unconfined,
        )
    report("Stopped.")


@course_command
@assignment_argument
@click.option("--output", type=OUTPUT, help="Default: reports/ID.html in the work folder.")
def report(course: Course, assignment_id: str, output: Path | None) -> None:
    """Write one page on how the class did."""
    from autograder.workflow.report import write_report

    say(f"Wrote {write_report(course, assignment_id, output)}")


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
