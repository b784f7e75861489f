"""Commands for writing, proving and releasing assignments."""

import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from autograder.assignment import scaffold
from autograder.assignment.lesson import load_lesson
from autograder.assignment.lesson_cells import keep_cells
from autograder.cli.base import (
    FOLDER,
    OUTPUT,
    any_assignment_argument,
    assignment_argument,
    commands,
    course_command,
    course_option,
    jobs_option,
    unconfined_option,
)
from autograder.errors import UserError
from autograder.reports.terminal import say, say_list, show_proof
from autograder.settings.course import Course

if TYPE_CHECKING:
    from autograder.audit.proofs import Proof


@course_command
@any_assignment_argument
@unconfined_option
def demo(course: Course, assignment_id: str | None, unconfined: bool) -> None:
    """Take a simulated class through the whole cycle, in a scratch folder."""
    from autograder.workflow.demo import run_demo

    chosen = assignment_id or next(iter(course.lesson_ids()), None)
    if not chosen:
        raise UserError("This course has no assignment. Start one with `autograder new ID`.")
    scratch = run_demo(course, load_lesson(course, chosen), unconfined)
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if has_terminal and click.confirm("Start the grading page on this class?", default=True):
        from autograder.cli.serve import show_link
        from autograder.web.address import Address
        from autograder.web.server import serve

        serve(scratch, Address(), on_ready=show_link, unconfined=unconfined)


@commands.command()
@click.argument("folder", metavar="DIR", type=FOLDER, required=False)
@course_option
@click.option(
    "--from", "old", type=FOLDER, metavar="OLD", help="Last term's course, to start from."
)
def init(folder: Path | None, course: Path | None, old: Path | None) -> None:
    """Start a course, or add our settings to an nbgrader course."""
    root = folder or course
    if not root:
        raise click.UsageError("Name the folder for the course.")
    if old:
        from autograder.workflow.next_term import start_next_term

        dates, notes = start_next_term(root, old)
        say(f"Started a course in {root}, with the assignments and policy of {old}.")
        listed = (f"{id}: {f'was {date}' if date else 'had none'}" for id, date in dates.items())
        say_list("Set these due dates in course_config.py:", listed)
        say_list("Note:", notes)
    elif scaffold.start_course(root).adopted:
        say(f"Added course_config.py to {root}, and one call at the end of nbgrader_config.py.")
        say("nbgrader's commands and buttons now use autograder. `autograder new ID` goes on.")
    else:
        say(f"Started a course in {root}. In there, try `autograder demo`.")


@course_command
@assignment_argument
@click.option("--notebook", is_flag=True, help="Write it all in one notebook.")
def new(course: Course, assignment_id: str, notebook: bool) -> None:
    """Start an assignment, from a small one that works."""
    scaffold.new_assignment(course, assignment_id, notebook=notebook)
    if notebook:
        say(
            f"Edit reference/{assignment_id}/source.ipynb. Data go in assignments/{assignment_id}/."
        )
    else:
        say(f"Edit assignments/{assignment_id}/ (public) and reference/{assignment_id}/ (secret).")
    say(f"Then run `autograder audit {assignment_id}`.")


@course_command
@any_assignment_argument
@jobs_option
@unconfined_option
@click.option("--exercise", metavar="NAME", help="Only the quick proofs, for one exercise.")
def audit(
    course: Course,
    assignment_id: str | None,
    jobs: int | None,
    unconfined: bool,
    exercise: str | None,
) -> None:
    """Prove that the checks are fair, strong and secret."""
    if exercise:
        if not assignment_id:
            raise click.UsageError("Name the assignment that has this exercise.")
        sys.exit(0 if _passes_alone(course, assignment_id, exercise, jobs, unconfined) else 1)
    from autograder.workflow.release import passes_audit

    passed = True
    for each in [assignment_id] if assignment_id else course.all_ids():
        course.require(each)
        say(each, "bold")
        passed &= passes_audit(course, each, _show, jobs=jobs, unconfined=unconfined)
    sys.exit(0 if passed else 1)


def _passes_alone(
    course: Course, assignment_id: str, exercise: str, jobs: int | None, unconfined: bool
) -> bool:
    """Audit one exercise. This does without `workflow`, whose gradebook is slow to import."""
    from autograder.audit.lesson import audit_lesson
    from autograder.audit.proofs import all_hold
    from autograder.engines.job import Job

    lesson = load_lesson(course, assignment_id).narrowed_to(exercise)
    if lesson.markdown:  # so that the next round can do without Jupytext
        with suppress(OSError):
            course.make_work_dir()
            keep_cells(course, assignment_id, lesson.markdown)
    job = Job.of(course, lesson, unconfined=unconfined)
    passed = all_hold(audit_lesson(job, jobs or 1), _show)
    say(f"That was {exercise} alone. `autograder audit {assignment_id}` proves more.", "dim")
    return passed


def _show(proof: "Proof") -> None:
    show_proof(proof.claim, proof.problems)
    for note in proof.notes:
        say(textwrap.indent(note, " " * 8), "dim")


@course_command
@assignment_argument
@click.option("--standalone", is_flag=True, help="Also pack it into one notebook, as for Colab.")
def build(course: Course, assignment_id: str, standalone: bool) -> None:
    """Generate the folder that students get."""
    from autograder.workflow import build as building

    assignment = load_lesson(course, assignment_id)
    release = building.build(course, assignment)
    say(f"Built {release}")
    if standalone:
        path = building.write_standalone(course, assignment, release)
        say(f"Wrote {path}. Hand out that file alone.")


@course_command
@assignment_argument
@click.option("--force", is_flag=True, help="Release without an audit.")
@unconfined_option
def release(course: Course, assignment_id: str, force: bool, unconfined: bool) -> None:
    """Audit and build an assignment, and put it in the exchange."""
    from autograder.workflow import release as releasing

    releasing.release(course, assignment_id, skip_audit=force, unconfined=unconfined, show=_show)
    say(f"Released. Students run `nbgrader fetch_assignment {assignment_id}`.")


@course_command
@assignment_argument
@click.option("--output", type=FOLDER, help="Default: solutions/ID in the course.")
def solutions(course: Course, assignment_id: str, output: Path | None) -> None:
    """Write a solutions notebook, to hand out after the deadline."""
    from autograder.workflow.build import write_solutions

    folder = output or course.root / "solutions" / assignment_id
    say(f"Wrote {write_solutions(course, load_lesson(course, assignment_id), folder)}")


@course_command
@assignment_argument
@click.option("--output", type=OUTPUT, help="Default: gradescope/ID.zip in the course.")
@click.option(
    "--timeout",
    "minutes",
    type=click.IntRange(1, 1440),
    default=10,
    show_default=True,
    metavar="MINUTES",
    help="The autograder's timeout, as it is set on Gradescope.",
)
@unconfined_option
def gradescope(
    course: Course, assignment_id: str, output: Path | None, minutes: int, unconfined: bool
) -> None:
    """Write the autograder zip for Gradescope."""
    from autograder.integrations.gradescope.bundle import write_bundle

    output = output or course.root / "gradescope" / f"{assignment_id}.zip"
    write_bundle(course, load_lesson(course, assignment_id), output, unconfined, minutes)
    say(f"Wrote {output}. It holds the reference: give it to Gradescope alone.")
