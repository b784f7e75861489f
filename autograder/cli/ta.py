"""Commands for grading work and exporting the grades."""

from pathlib import Path
from typing import TYPE_CHECKING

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
from autograder.reports.terminal import progress, say, say_grouped, say_list, table
from autograder.settings.course import Course
from autograder.submission.students import State

if TYPE_CHECKING:
    from autograder.workflow.grade import Batch

json_option = click.option("--json", "json_file", type=OUTPUT, help="Write the results here too.")


@course_command
def status(course: Course) -> None:
    """Show how far each assignment is, and what to run next."""
    from autograder.workflow.status import course_status

    rows = course_status(course)
    cells = [
        {
            "Assignment": each.assignment,
            "Released": "yes" if each.released else "no",
            "To collect": each.to_collect,
            "Collected": each.collected,
            "Graded": each.graded,
            "For a human": each.for_a_human,
            "In doubt": each.in_doubt,
            "Returned": each.returned,
        }
        for each in rows
    ]
    if not cells:
        return say("This course has no assignment yet.")
    table(list(cells[0]), (list(row.values()) for row in cells))
    say_list("Note:", (note for each in rows for note in each.notes))
    say_list("Next:", dict.fromkeys(each.next_command for each in rows if each.next_command))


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
    from autograder.assignment.loading import load_assignment
    from autograder.engines.job import Job
    from autograder.reports.summary import summarise
    from autograder.workflow import grade as grading

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    try:
        batch = grading.grade(
            course, job, jobs=jobs, force=force, scheduler=scheduler, progress=progress
        )
    except grading.BrokenCourse as broken:
        notes = [grading.NOTHING_CHANGED]
        summarise(assignment_id, broken.results, broken.max_score, json_file, notes)
    else:
        notes = _closing_words(course, assignment_id, batch)
        summarise(assignment_id, batch.results, batch.max_score, json_file, notes)


def _closing_words(course: Course, assignment_id: str, batch: "Batch") -> list[str]:
    unchanged = len(batch.results) - batch.graded_now
    lines = [f"Graded {batch.graded_now} now. Unchanged: {unchanged}.", *batch.notices]
    waiting = [each for each in batch.standings if each.state == State.GRADED and each.pending]
    if waiting:
        lines.append(f"Waiting for manual grades: {len(waiting)}. Run `autograder serve`.")
    lines.append(f"Feedback pages are in {course.folder('feedback', 'STUDENT', assignment_id)}.")
    if batch.changes:
        lines.append(f"Totals that changed: {len(batch.changes)}. `autograder history` says why.")
    held = {each.student.id for each in batch.standings if not each.final}
    for change in batch.changes:
        so_far = ", which is not final" if change.student in held else ""
        lines.append(f"  - {change.student}: from {change.before} to {change.after}{so_far}")
    return lines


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
    from autograder.assignment.loading import load_assignment
    from autograder.engines.job import Job
    from autograder.reports.summary import summarise
    from autograder.workers.batch import score_files

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    results, max_score = score_files(job, course.private_dir, list(paths), jobs, progress)
    summarise(assignment_id, results, max_score, json_file)


@course_command
@any_assignment_argument
@click.option("--into", type=INPUT, help="The LMS's own grade sheet.")
@click.option("--column", metavar="NAME", help="The column of that sheet to fill.")
@click.option("--totals", is_flag=True, help="One row for each student, with the term's total.")
@click.option("--by-question", is_flag=True, help="A column for each exercise and question of ID.")
@click.option("--output", type=OUTPUT, help="The CSV file to write. Those two have a default.")
@click.option("--pending-as-zero", is_flag=True, help="Count answers that no TA has graded as 0.")
def export(
    course: Course,
    assignment_id: str | None,
    into: Path | None,
    column: str | None,
    totals: bool,
    by_question: bool,
    output: Path | None,
    pending_as_zero: bool,
) -> None:
    """Write grades as CSV, or fill in an LMS's sheet. With no ID, the whole term."""
    from autograder.workflow import export as exporting

    if (into or column) and not (into and column and assignment_id):
        raise click.UsageError("Filling a sheet needs all of ID, --into and --column.")
    if totals and (assignment_id or by_question):
        raise click.UsageError("--totals is for the whole term, and takes no ID or --by-question.")
    if by_question and (into or not assignment_id):
        raise click.UsageError("--by-question needs an ID, and fills no sheet.")
    if totals:
        output = output or Path("totals.csv")
        written = exporting.export_totals(course, output, pending_as_zero=pending_as_zero)
    elif by_question and assignment_id:
        output = output or Path(f"{assignment_id}-by-question.csv")
        written = exporting.export_by_question(
            course, assignment_id, output, pending_as_zero=pending_as_zero
        )
    elif output:
        sheet = (into, column) if into and column else None
        written = exporting.export(
            course, assignment_id, output, sheet, pending_as_zero=pending_as_zero
        )
    else:
        raise click.UsageError("Name the file to write with --output.")
    say(f"Scores written to {output}: {len(written.filled)}.")
    say_grouped("No score is written for these:", written.held_back)
    say_list("Note:", written.notes)
