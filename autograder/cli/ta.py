"""Commands for collecting, grading and returning work."""

from pathlib import Path

import click

from autograder.cli.base import (
    EXISTING,
    OUTPUT,
    assignment_argument,
    course_command,
    jobs_option,
    unconfined_option,
)
from autograder.course.assignment import load_assignment
from autograder.course.settings import Course

json_option = click.option("--json", "json_file", type=OUTPUT, help="Write the results here too.")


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
    from autograder.grading.batch import score_files
    from autograder.grading.job import Job
    from autograder.reports.summary import summarise
    from autograder.reports.terminal import progress

    job = Job.of(course, load_assignment(course, assignment_id), unconfined=unconfined)
    results, max_score = score_files(job, list(paths), jobs, progress)
    summarise(assignment_id, results, max_score, json_file)
