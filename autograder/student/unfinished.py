"""Lets Run All reach the end of a notebook whose stubs are not all filled in.

A lesson's plots call the student's functions. When one of those is still a stub, the cell ends
with a calm line in place of a traceback, and counts as a success, so that Jupyter goes on.

This module is imported with the package in every kernel, so it imports nothing heavy.
"""

import os
import sys
import traceback
from types import FrameType, TracebackType
from typing import Any

from autograder.source.cells import outline
from autograder.source.compiled import names_mentioned


def in_nbgrader() -> bool:
    """Whether nbgrader is running this notebook, for Validate or to grade it."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def kernel_shell() -> Any:
    """IPython's shell if this process is a notebook's kernel, and otherwise None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def go_on_past_stubs() -> None:
    """Start to do so, if this is a kernel in which nobody else handles exceptions.

    Never under nbgrader, which would give a test cell its points for not failing.
    """
    shell = kernel_shell()
    if shell and not in_nbgrader() and not shell.custom_exceptions:
        cells = WaitingCells(shell)
        # IPython turns the handler into a method of the shell, which a bound method cannot be.
        shell.set_custom_exc(
            (Exception,),
            lambda _shell, _type, error, frames, tb_offset=None: cells.handle(error, frames),
        )
        shell.events.register("post_run_cell", cells.after_cell)


class WaitingCells:
    """Tells a cell that only waits for a stub from one that has an error of its own."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._stub: str | None = None  # the one that the running cell has met
        self._unset: dict[str, str] = {}  # names that waiting cells would have set, and their stub

    def handle(self, error: BaseException, frames: TracebackType) -> None:
        """Show an exception as a calm line if a stub is behind it, and otherwise as usual."""
        self._stub = self._stub_behind(error, frames)
        if self._stub is None:
            self._shell.showtraceback((type(error), error, frames))
            return
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")  # or the cell would show empty axes
        if isinstance(error, NameError):
            print(f"This needs {error.name} from a cell above, which waited for {self._stub}.")
        else:
            print(f"Still to do: {self._stub}. Run this cell again when you have written it.")

    def after_cell(self, result: Any) -> None:
        """Let a waiting cell count as a success, and note which names it has left unset."""
        stub, self._stub = self._stub, None
        if result is None or stub is None:
            return
        result.error_in_exec = None
        cell = outline(self._shell.transform_cell(result.info.raw_cell))
        self._unset |= dict.fromkeys(cell.defines | cell.imports, stub)

    def _stub_behind(self, error: BaseException, frames: TracebackType) -> str | None:
        """The name of the unwritten function, class or variable that caused an exception."""
        if isinstance(error, NameError):
            return self._unset.get(error.name or "")
        stack = [frame for frame, _ in traceback.walk_tb(frames)]
        if isinstance(error, NotImplementedError):
            code = stack[-1].f_code
            is_stub = self._is_students(stack[-1]) and not error.args and code.co_name != "<module>"
            return code.co_qualname.removesuffix(".__init__") if is_stub else None
        for frame in filter(self._is_students, stack):
            for name in sorted(names_mentioned(frame.f_code)):
                if frame.f_globals.get(name) is ... and not name.startswith("_"):
                    return name  # a variable's stub is `name = ...`
        return None

    def _is_students(self, frame: FrameType) -> bool:
        """Whether some running code is in the notebook, or in a module beside it."""
        in_notebook = frame.f_globals is self._shell.user_global_ns
        return in_notebook or os.path.dirname(frame.f_code.co_filename) == os.getcwd()
