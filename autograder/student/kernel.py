"""What importing `check` adds to the kernel of a student's notebook.

Run All reaches the end of an unfinished notebook. A lesson's plots call the student's functions.
When one of those is still a stub, `WaitingCells` ends the cell with a calm line in place of a
traceback, and lets it count as a success, so that Jupyter goes on.

Each top-level statement is timed, as the grader will time it. It may take as long as it likes:
`StatementLog` only notes the slow ones, so that `check()` can tell which answers the grader would
never get to see.

This module is imported with the package in every kernel, so it imports nothing heavy.
"""

import ast
import inspect
import os
import sys
import traceback
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType, TracebackType
from typing import Any

from autograder.runtime.clocks import TICK_SECONDS, Clocks, OwnClocks, own_import_clock
from autograder.source.cells import Address, PlannedCell, outline
from autograder.source.compiled import names_mentioned
from autograder.source.dataflow import Dataflow
from autograder.source.names import IMPORTS
from autograder.source.statements import statements


def in_nbgrader() -> bool:
    """Whether nbgrader is running this notebook, for Validate or to grade it."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def kernel_shell() -> Any:
    """IPython's shell if this process is a notebook's kernel, and otherwise None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def authors_notebook() -> Path | None:
    """The source notebook in the current folder, if that is an assignment's secret one."""
    folder = Path.cwd()
    found = (path for name in ("source.ipynb", "source.md") if (path := folder / name).is_file())
    return next(found, None) if folder.parent.name == "reference" else None


def set_up_for_author(shell: Any) -> None:
    """Let a source notebook find its files as the grader will: public ones by name.

    They are linked and the folder stays, so that nothing which the notebook writes is released.
    """
    if notebook := authors_notebook():
        shell.user_ns.setdefault("__file__", str(notebook))
        public = Path("..", "..", "assignments", notebook.parent.name)
        for path in public.glob("[!._]*"):
            with suppress(FileExistsError):
                Path(path.name).symlink_to(path)


def go_on_past_stubs() -> None:
    """Install `WaitingCells`, if this is a kernel in which nobody else handles exceptions.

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


# Timing statements


@dataclass(frozen=True)
class TimedStatement:
    """One top-level statement that a kernel ran."""

    cell: int  # its index in the kernel's history
    cell_id: str | None  # if the editor gives one
    source: str  # of the cell
    line: int  # not counting blank lines at the top of the cell
    used: Clocks  # less the time for importing


class StatementLog:
    """Notes how long each top-level statement takes in a kernel, if that is more than a tick."""

    def __init__(self, shell: Any) -> None:
        self.statements: list[TimedStatement] = []
        self._shell = shell
        self._run_code = shell.run_code  # IPython calls this once for each statement
        self._is_timing = False
        self._cell_id: str | None = None
        shell.run_code = self._timed
        shell.events.register("pre_run_cell", self._forget_earlier_run)

    @classmethod
    def of(cls, shell: Any) -> "StatementLog":
        """Return the shell's log, which starts at the first call. It outlives a new import."""
        if not hasattr(shell, "autograder_log"):
            shell.autograder_log = cls(shell)
        log: StatementLog = shell.autograder_log
        return log

    def _forget_earlier_run(self, cell: Any) -> None:
        """A cell that runs again, edited or not, is in the notebook only once."""
        if not self._is_timing:
            self._cell_id = getattr(cell, "cell_id", None)
            self.statements = [
                each
                for each in self.statements
                if (each.cell_id or each.source) != (self._cell_id or cell.raw_cell.rstrip("\n"))
            ]

    async def _timed(self, code: CodeType, *arguments: Any, **options: Any) -> Any:
        if self._is_timing:  # a magic such as %%capture runs a cell inside its own statement
            return await self._run_code(code, *arguments, **options)
        history = self._shell.history_manager.input_hist_raw
        cell, source = len(history) - 1, history[-1]
        clocks, imported = OwnClocks(), own_import_clock().total
        self._is_timing = True
        try:
            return await self._run_code(code, *arguments, **options)
        finally:
            self._is_timing = False
            cpu, asleep = clocks.read()
            if cpu + asleep > TICK_SECONDS:
                line = min((line for *_, line in code.co_lines() if line), default=1)
                used = Clocks(cpu - (own_import_clock().total - imported), asleep)
                self.statements.append(TimedStatement(cell, self._cell_id, source, line, used))


def too_slow_for(
    exercise: str, shell: Any, limits: Clocks, setup: Collection[str]
) -> tuple[str, bool] | None:
    """Describe a statement that the grader would stop, and tell whether an exercise must need it.

    The `setup` cells have no limit. This is None if the exercise needs no such statement.
    """
    history = shell.history_manager.input_hist_raw
    setup = {source.strip() for source in setup}
    slow = [
        each
        for each in StatementLog.of(shell).statements
        if (each.used.cpu > limits.cpu or each.used.asleep > limits.asleep)
        and each.source.strip() not in setup
        and history[each.cell : each.cell + 1] == [each.source]  # %reset may have cleared it
    ]
    if not slow:
        return None
    flow = Dataflow([PlannedCell("", source) for source in history], {}, [exercise])
    timed = {address: each for each in slow for address in _addresses_of(each)}

    def is_like_a_model(name: str) -> bool:
        """`train(net, X)` is meant to change the network, and seldom the data."""
        value = shell.user_ns.get(name)
        is_code = inspect.isroutine(value) or inspect.isclass(value)
        return hasattr(value, "__dict__") and not (is_code or hasattr(value, "shape"))

    for is_sure, may_change in ((True, is_like_a_model), (False, lambda name: True)):
        if culprit := flow.first_needed(exercise, timed, may_change):
            return _describe(timed[culprit.address], culprit.node.lineno, limits), is_sure
    return None


def _addresses_of(timed: TimedStatement) -> list[Address]:
    """Find what was timed among its cell's statements. Under %%time, that is all of them."""
    text = timed.source.lstrip()
    line = timed.line + timed.source[: -len(text)].count("\n")
    return [
        (timed.cell, index)
        for index, node in enumerate(statements(timed.source))
        if isinstance(node, ast.stmt)
        and not isinstance(node, IMPORTS)
        and not text.startswith("%%timeit")  # which repeats its code, and binds nothing
        and (text.startswith("%%") or node.lineno <= line <= (node.end_lineno or line))
    ]


def _describe(timed: TimedStatement, line: int, limits: Clocks) -> str:
    code = timed.source.split("\n")[line - 1].strip()
    what = "the cell with" if timed.source.lstrip().startswith("%%") else "the statement"
    if timed.used.cpu > limits.cpu:
        took, limit = f"took {timed.used.cpu:.1f} s", limits.cpu
    else:
        took, limit = f"slept or waited for {timed.used.asleep:.1f} s", limits.asleep
    return (
        f"{what} `{code}`, which {took}. The grader stops a statement after {limit:g} s, the time "
        "limit, and leaves it out. Make it faster, and run its cell again. If you have deleted it, "
        "restart the kernel."
    )
