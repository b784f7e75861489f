"""The visible checks on a student's own machine: in a notebook, or on a saved file."""

import os
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from autograder.course.assignment import HINTS, VISIBLE_CHECKS, Assignment
from autograder.course.result import Result
from autograder.course.submission import Submission
from autograder.diagnosis.faults import note_on
from autograder.errors import UserError
from autograder.execution.invoke import Functions
from autograder.reports.terminal import check_text
from autograder.student.visible import VisibleChecks, time_limit


def check_in_notebook(exercise: str, namespace: dict[str, Any]) -> None:
    folder = Path(namespace.get("__file__", "here")).absolute().parent
    exercise = getattr(exercise, "__name__", exercise)  # check(sigmoid) is a natural slip
    try:
        checks = VisibleChecks(_checks_in(folder), folder / HINTS, Functions(namespace))
        result = checks.run(exercise)
    except UserError as error:
        print(error, file=sys.stderr)
        return
    text = check_text({exercise: result})
    # nbgrader sees a failure only if the cell raises.
    if os.environ.get("NBGRADER_EXECUTION") and not result.passed:
        raise AssertionError(text)
    if "IPython" not in sys.modules or not hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        print(text)
        return
    from IPython.display import display

    from autograder.reports.pages import check_fragment

    display({"text/plain": text, "text/html": check_fragment(exercise, result)}, raw=True)


def _checks_in(folder: Path) -> Path:
    if not (folder / VISIBLE_CHECKS).is_file():
        raise UserError(
            f"There is no {VISIBLE_CHECKS} in {folder}. Keep your work in one folder with the "
            "files that came with the assignment."
        )
    return folder / VISIBLE_CHECKS


def check_submission(submission: Submission, folder: Path, hints: Path) -> Result:
    """Run a saved file's cells in `folder`, which holds the checks, and then check them all."""
    from autograder.execution.notebook import Notebook

    os.environ["MPLBACKEND"] = "Agg"  # plt.show() must not wait for a window to be closed
    notebook = Notebook()
    checks = VisibleChecks(_checks_in(folder), hints, notebook)
    with (
        chdir(folder),
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        open(os.devnull) as nothing,
        mock.patch.object(sys, "stdin", nothing),
        redirect_stdout(notebook.output),
        redirect_stderr(notebook.output),
        warnings.catch_warnings(action="ignore"),
    ):
        for cell in submission.code:
            for _, node in notebook.parse(cell.place, cell.source):
                with time_limit() as expired:
                    fault = notebook.execute(cell.place, node)
                if fault and fault.type_name == "KeyboardInterrupt" and not expired.is_set():
                    raise KeyboardInterrupt
        results = {name: checks.run(name) for name in checks.exercises}
    # Lines that fail because of a wrong function would only repeat its message.
    problems = [
        fault
        for fault in notebook.problems
        if not any(frame.function in results for frame in fault.frames)
    ]
    notes = tuple(note for fault in problems if (note := note_on(fault)))
    return Result(submission.student, "graded", results, notes=notes)


def answered_by(submission: Submission, assignments: list[Assignment]) -> Assignment:
    """The assignment whose exercises a file defines."""

    def share(assignment: Assignment) -> float:
        found = [name for name in assignment.exercises if submission.defining(name)]
        return len(found) / len(assignment.exercises)

    best = max(assignments, key=share, default=None)
    if best is None or not share(best):
        raise UserError(f"{submission.filename} defines no exercise of this course.")
    return best
