"""Runs a notebook's cells as "restart and run all" would, going on past whatever fails."""

import __future__

import ast
import linecache
from collections.abc import Iterator
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.text import SList
from traitlets.config import Config

import autograder
from autograder.course.frames import Frame
from autograder.execution.faults import clip
from autograder.execution.invoke import Functions
from autograder.execution.outcomes import MAX_PROBLEMS, Fault
from autograder.execution.statements import Invalid, bound_by, statements
from autograder.execution.stops import Hangup

_IDLE_MAGICS = "matplotlib timeit pip conda uv debug pdb autoreload reset bash sh script"


class QuietShell(InteractiveShell):
    """IPython with no shell escapes: `!pip install` must change nothing."""

    def system(self, cmd: str) -> None:
        pass

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> SList:
        return SList()

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def ask_exit(self) -> None:
        raise SystemExit


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


class Notebook(Functions):
    def __init__(self) -> None:
        shell = QuietShell.instance(config=Config(HistoryManager={"enabled": False}))
        shell.reset()
        for magic in _IDLE_MAGICS.split():
            shell.register_magic_function(_do_nothing, "line_cell", magic)
        super().__init__(shell.user_ns)
        autograder.check = _do_nothing  # an edited check cell still runs
        self.problems: list[Fault] = []
        self._flags = 0

    def parse(self, place: str, source: str) -> Iterator[tuple[int, ast.stmt]]:
        """The cell's valid statements, numbered. The invalid ones become problems."""
        lines = source.split("\n")
        linecache.cache[f"<{place}>"] = (len(source), None, lines, f"<{place}>")
        for index, node in enumerate(statements(source)):
            if isinstance(node, Invalid):
                self._invalid(place, node)
            else:
                yield index, node

    def execute(self, place: str, node: ast.stmt) -> Fault | None:
        name = "" if isinstance(node, ast.Assign | ast.AnnAssign) else bound_by(node)
        try:
            code = compile(ast.Module([node], []), f"<{place}>", "exec", self._flags, True)
        except (SyntaxError, RecursionError) as error:
            line = getattr(error, "lineno", None) or node.lineno
            return self._invalid(place, Invalid(line, getattr(error, "msg", str(error)), name))
        self._flags |= code.co_flags & __future__.annotations.compiler_flag
        try:
            exec(code, self.namespace)
        except Hangup:
            raise
        except BaseException as error:
            return self.record(self.explain(error, "", None), name)
        self.broken.pop(name, None)
        return None

    def _invalid(self, place: str, node: Invalid) -> Fault:
        code = linecache.getline(f"<{place}>", node.line).strip()
        frame = Frame(clip(place), node.line, clip(node.defines) or "<module>", clip(code))
        return self.record(
            Fault("syntax", "SyntaxError", clip(node.reason), (frame,)), node.defines
        )

    def record(self, fault: Fault, defines: str = "") -> Fault:
        if defines:
            self.broken[defines] = fault
        if len(self.problems) < MAX_PROBLEMS and fault not in self.problems:
            self.problems.append(fault)
        return fault
