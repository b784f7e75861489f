"""Commands for collecting, grading and returning work."""

from functools import partial
from pathlib import Path

import click

from autograder.cli.base import (
    EXISTING,
    INPUT,
    OUTPUT,
    any_assignment_argument,
    assignment_argument,
    course_command,
    jobs_option,
    unconfined_option,
)
from autograder.course.assignment import load_assignment
from autograder.course.deadlines import Deadline
from autograder.course.settings import Course
from autograder.reports.terminal import progress, say, say_grouped, say_list, table

json_option = click.option("--json", "json_file", type=OUTPUT, help="Write the results here too.")


@course_command
def status(course: Course) -> None:
    """Show how far each assignment is, and what to run next."""
    from autograder.workflow.status import course_status

    rows = course_status(course)
    headers = [
        "Assignment",
        "Released",
        "To collect",
        "Collected",
        "Graded",
        "For a human",
        "Returned",
    ]
    table(
        headers, ([each.assignment, "yes" if each.released else "no", *each[2:-1]] for each in rows)
    )
    say_list("Next:", dict.fromkeys(each.next_command for each in rows if each.next_command))


@course_command
@click.argument("file", type=INPUT)
def roster(course: Course, file: Path) -> None:
    """Load students from an LMS's or nbgrader's CSV."""
    from autograder.workflow.records import load_roster

    loaded = load_roster(course, file)
    say(f"Students loaded: {len(loaded.students)}.")
    say_list("Note:", loaded.notes)


@course_command
@assignment_argument
@click.option("--from", "source", type=EXISTING, help="An LMS's download, or a folder of files.")
@click.option("--force", is_flag=True, help="Replace even newer attempts. Those are kept aside.")
def collect(course: Course, assignment_id: str, source: Path | None, force: bool) -> None:
    """Collect from the exchange, or from an LMS's download."""
    from autograder.workflow import records

    found = records.collect(course, assignment_id, source, force=force)
    say(f"Collected {len(found.collected)} ({found.lms}). Unchanged: {len(found.unchanged)}.")
    say_list("Not collected:", (f"{name}: {reason}" for name, reason in found.unmatched))
    say_list("Note:", found.notes)


@course_command
@assignment_argument
@jobs_option
@click.option("--force", is_flag=True, help="Grade again what has not changed, too.")
@json_option
@unconfined_option
@click.option("--scheduler", metavar="ADDRESS", help="Grade on this Dask scheduler's workers.")
def grade(
    course: Course,
    assignment_id: str,
    jobs: int | None,
    force: bool,
    json_file: Path | None,
    unconfined: bool,
    scheduler: str | None,
) -> None:
    """Grade what was collected, into the gradebook and feedback pages."""
    from autograder.grading.job import Job
    from autograder.reports.summary import summarise
    from autograder.store.ledger import lateness_notes
    from autograder.workflow import grade as grading

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    cluster = None
    if scheduler:
        from autograder.workers.cluster import Cluster

        cluster = partial(Cluster, scheduler)
    batch = grading.grade(course, job, jobs=jobs, force=force, cluster=cluster, progress=progress)
    notes = [f"Graded {batch.graded_now} now. Unchanged: {len(batch.results) - batch.graded_now}."]
    notes += lateness_notes(batch.standings, course.deadlines.get(assignment_id, Deadline()))
    if pending := sum(each.state == "graded" and not each.final for each in batch.standings):
        notes.append(f"Waiting for manual grades: {pending}. Run `autograder formgrader`.")
    notes.append(f"Feedback pages are in {course.work_dir / 'feedback'}.")
    summarise(assignment_id, batch.results, batch.max_score, json_file, notes)


@course_command
@assignment_argument
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@jobs_option
@json_option
@unconfined_option
def score(
    course: Course,
    assignment_id: str,
    paths: tuple[Path, ...],
    jobs: int | None,
    json_file: Path | None,
    unconfined: bool,
) -> None:
    """Grade any notebooks or Python files. Changes no grade."""
    from autograder.grading.job import Job
    from autograder.reports.summary import summarise
    from autograder.workers.batch import score_files

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    results, max_score = score_files(job, course.work_dir, list(paths), jobs, progress)
    summarise(assignment_id, results, max_score, json_file)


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
    say(f"Pages written to {course.work_dir / 'feedback'}: {len(given.pages)}.")
    if release:
        say(f"Released: {len(given.released)}.")
    say_grouped("Note:", given.remarks)


@course_command
@assignment_argument
@click.option("--output", type=OUTPUT, help="Default: reports/ID.html in the work folder.")
def report(course: Course, assignment_id: str, output: Path | None) -> None:
    """Write one page on how the class did."""
    from autograder.workflow.feedback import write_report

    say(f"Wrote {write_report(course, assignment_id, output)}")


@course_command
@any_assignment_argument
@click.option("--into", type=INPUT, help="The LMS's own grade sheet.")
@click.option("--column", metavar="NAME", help="The column of that sheet to fill.")
@click.option("--output", type=OUTPUT, required=True, help="The CSV file to write.")
@click.option("--pending-as-zero", is_flag=True, help="Count answers that no TA has graded as 0.")
def export(
    course: Course,
    assignment_id: str | None,
    into: Path | None,
    column: str | None,
    output: Path,
    pending_as_zero: bool,
) -> None:
    """Write grades as CSV, or fill in an LMS's sheet. With no ID, the whole term."""
    from autograder.workflow import records

    if (into or column) and not (into and column and assignment_id):
        raise click.UsageError("Filling a sheet needs all of ID, --into and --column.")
    sheet = (into, column) if into and column else None
    written = records.export(course, assignment_id, output, sheet, pending_as_zero=pending_as_zero)
    say(f"Scores written to {output}: {len(written.filled)}.")
    say_grouped("No score is written for these:", written.held_back)
    say_list("Note:", written.notes)
