"""`check("name")`: the visible checks on what a running notebook or script has defined."""

import linecache
import sys
from pathlib import Path
from typing import Any

from autograder.course.assignment import HINTS
from autograder.errors import UserError
from autograder.execution.invoke import Functions
from autograder.grading.hints import read_hints
from autograder.source.cells import PlannedCell
from autograder.source.scopes import Cells
from autograder.student.carried import carried_folder
from autograder.student.report import check_html, check_text
from autograder.student.unfinished import in_nbgrader, kernel_shell
from autograder.student.visible import VisibleChecks


class CheckFailed(AssertionError):
    """Makes a check's cell fail, which is all that nbgrader's Validate looks at."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback, all of whose lines would be ours."""
        return str(self).split("\n")


def check_in_session(exercise: str, namespace: dict[str, Any]) -> None:
    """Check one exercise among these definitions, and show the outcome."""
    if not isinstance(exercise, str):  # check(sigmoid), without quotes, is a natural slip
        names = (name for name, value in namespace.items() if value is exercise and name[0] != "_")
        exercise = getattr(exercise, "__name__", None) or next(names, repr(exercise))
    own_folder = _own_folder(namespace)
    folder = carried_folder() or own_folder
    in_notebook = kernel_shell() is not None
    try:
        hints = read_hints(folder / HINTS)
        checks = VisibleChecks(folder, hints, Functions(namespace), own_folder, live=in_notebook)
        checks.load_modules()
        result = checks.run(exercise, _code_behind(namespace))
    except UserError as error:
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


def _own_folder(namespace: dict[str, Any]) -> Path:
    """The folder that a script is in. A notebook is in the current one."""
    script = namespace.get("__file__")
    return Path(script).absolute().parent if script else Path.cwd()


def _code_behind(namespace: dict[str, Any]) -> Cells:
    """The text of a script, or every cell that a notebook has run so far."""
    if script := namespace.get("__file__"):
        return [PlannedCell("your file", "".join(linecache.getlines(script)))]
    return [PlannedCell("your cell", source) for source in namespace.get("_ih", ())]
