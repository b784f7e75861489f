"""`check("name")`: the visible checks on what a running notebook or script has defined.

The outcome is shown as HTML in a notebook, and as text elsewhere. A failure raises nothing, so that
Run All goes on, except under nbgrader, whose Validate looks only for exceptions.
"""

import importlib
import linecache
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from autograder.assignment.model import HINTS
from autograder.diagnosis.faults import NOT_IMPLEMENTED
from autograder.engines.checks.hints import Hints, read_hints
from autograder.errors import UserError
from autograder.reports.pages import render
from autograder.reports.terminal import finding_text, printable
from autograder.runtime.invoke import Functions
from autograder.runtime.outcomes import Shortage
from autograder.source.cells import PlannedCell
from autograder.source.module_cells import is_same, written_by
from autograder.source.scopes import Cells
from autograder.student.carried import carried_folder
from autograder.student.kernel import authors_notebook, in_nbgrader, kernel_shell, too_slow_for
from autograder.student.visible import (
    CHOSEN,
    FORM_ONLY,
    NOT_RUN,
    UNTRIED,
    VisibleChecks,
    with_message,
)
from autograder.submission.result import ExerciseResult

# Showing the outcome


HIDDEN_CHECKS_FOLLOW = "These are the visible checks. After you submit, hidden checks follow."


class Status(NamedTuple):
    """How one outcome of a check is announced."""

    word: str  # in text
    phrase: str  # in HTML
    sign: str
    colour: str


PASSES = Status("passes", "passes.", "✓", "#2e7d32")
FAILS = Status("FAILS", "fails.", "✗", "#b3261e")
TO_DO = Status("still to do", "is still to do.", "○", "#808080")
UNCHECKED = Status("not checked", "is not checked.", "○", "#808080")
ANSWERED = Status("is one of the options", "is one of the options.", "○", "#808080")
WELL_FORMED = Status("has the right form", "has the right form.", "○", "#808080")
WRITTEN = Status("is written, but was not run", "is written, but was not run.", "○", "#808080")
_BY_CAUSE = {
    NOT_IMPLEMENTED: TO_DO,
    NOT_RUN: UNCHECKED,
    CHOSEN: ANSWERED,
    FORM_ONLY: WELL_FORMED,
    UNTRIED: WRITTEN,
}


def status_of(result: ExerciseResult) -> Status:
    """Work that is not yet written, or not yet run, is not called a failure."""
    return _BY_CAUSE.get(result.mistake or "", PASSES if result.passed else FAILS)


def check_text(results: dict[str, ExerciseResult], notes: Sequence[str] = ()) -> str:
    """A line for each exercise, with the first thing to mend below each that fails."""
    lines = []
    for name, result in results.items():
        lines.append(f"{name}: {status_of(result).word}")
        if result.findings:
            lines.append(textwrap.indent(finding_text(result.findings[0]), "    ") + "\n")
    lines += notes
    if any(map(_was_checked, results.values())):
        lines.append(HIDDEN_CHECKS_FOLLOW)
    return printable("\n".join(lines).rstrip())


def check_html(exercise: str, result: ExerciseResult) -> str:
    """The same for one exercise, with its plot. Every value is escaped."""
    return render(
        "check",
        exercise=exercise,
        status=status_of(result),
        finding=result.findings[0] if result.findings else None,
        outlook=HIDDEN_CHECKS_FOLLOW if _was_checked(result) else None,
    )


def _was_checked(result: ExerciseResult) -> bool:
    return status_of(result) in (PASSES, FAILS)


# Checking


class CheckFailed(AssertionError):
    """Makes a check's cell fail, which is all that nbgrader's Validate looks at."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback, all of whose lines would be ours."""
        return str(self).split("\n")


def check_in_session(exercise: str, namespace: dict[str, Any]) -> None:
    """Check one exercise among these definitions, and show the outcome."""
    if not isinstance(exercise, str):  # check(sigmoid), without quotes, is a natural mistake
        names = (name for name, value in namespace.items() if value is exercise and name[0] != "_")
        exercise = getattr(exercise, "__name__", None) or next(names, repr(exercise))
    if notebook := authors_notebook():
        _check_for_author(exercise, namespace, notebook.parent)
        return
    own_folder = _own_folder(namespace)
    folder = carried_folder() or own_folder
    shell = kernel_shell()
    in_notebook = shell is not None
    try:
        hints = read_hints(folder / HINTS)
        checks = VisibleChecks(folder, hints, Functions(namespace), own_folder, live=in_notebook)
        if shell and folder != own_folder:
            _require_module_in_notebook(exercise, folder, hints)
        checks.load_modules()
        result = checks.run(exercise, _code_behind(namespace))
        if shell and result.passed:
            result = _apply_time_limit(exercise, result, hints)
    except (UserError, Shortage) as error:
        if in_nbgrader():
            raise CheckFailed(str(error)) from None
        print(error, file=sys.stderr)
        return
    text = check_text({exercise: result})
    if in_nbgrader() and not result.passed:
        raise CheckFailed(text)
    if in_notebook:
        from IPython.display import display

        display({"text/plain": text, "text/html": check_html(exercise, result)}, raw=True)
    else:
        print(text)


def _check_for_author(exercise: str, namespace: dict[str, Any], folder: Path) -> None:
    # By name, so that a standalone notebook does not carry all that it imports.
    author = importlib.import_module("autograder.student.author")
    try:
        print(author.report(exercise, namespace, folder))
    except UserError as error:
        print(error, file=sys.stderr)


def _own_folder(namespace: dict[str, Any]) -> Path:
    """The folder that a script is in. A notebook is in the current one."""
    script = namespace.get("__file__")
    return Path(script).absolute().parent if script else Path.cwd()


def _code_behind(namespace: dict[str, Any]) -> Cells:
    """The text of a script, or every cell that a notebook has run so far."""
    if script := namespace.get("__file__"):
        return [PlannedCell("your file", "".join(linecache.getlines(script)))]
    return [PlannedCell("your cell", source) for source in namespace.get("_ih", ())]


def _apply_time_limit(exercise: str, result: ExerciseResult, hints: Hints) -> ExerciseResult:
    """The same result, unless the answer comes from a statement that the grader would stop."""
    setup = [source for _, source in hints.given.setup]
    # Without the lesson's cells, a slow set-up could not be told from the student's own code.
    found = hints.given.checks and too_slow_for(exercise, kernel_shell(), hints.limits, setup)
    if not found:
        return result
    statement, is_sure = found
    if not is_sure:
        print(f"Your {exercise} may need {statement}", file=sys.stderr)
        return result
    failed = replace(result, checks=tuple(replace(each, passed=False) for each in result.checks))
    return with_message(failed, f"Your {exercise} needs {statement}", "timeout")


def _require_module_in_notebook(exercise: str, carried: Path, hints: Hints) -> None:
    """A standalone notebook is handed in alone, so an answer that is only in a file is lost."""
    history = kernel_shell().history_manager.input_hist_raw
    for filename, exercises in hints.stub_modules.items():
        if exercise in exercises and Path(filename).is_file():
            stub, saved = (
                (folder / filename).read_text("utf-8-sig", errors="replace")
                for folder in (carried, Path.cwd())
            )
            if not is_same(saved, [stub, *written_by(history, filename, stub)][-1]):
                raise UserError(
                    f"Run the cell that starts with `%%writefile {filename}`. If you have edited "
                    "that file itself, first copy your code into the cell: the cell replaces the "
                    "file, and only this notebook is handed in."
                )
