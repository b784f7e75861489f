"""A notebook's namespace, in which statements run one at a time and failures are only noted."""

import __future__

import ast
import asyncio
import inspect
import linecache
import sys
from collections.abc import Iterable
from functools import cached_property
from types import CodeType
from typing import Any, NamedTuple

from autograder.runtime.faults import clip
from autograder.runtime.invoke import Functions
from autograder.runtime.outcomes import MAX_PROBLEMS, Aborted, Fault, FaultKind
from autograder.runtime.shell import QuietShell, do_nothing
from autograder.source.names import binds, defined_by
from autograder.source.places import SETUP_PLACE, Frame, filename_of
from autograder.source.statements import COMPILE_FLAGS, Invalid, statements

# A kernel always has an event loop running, and statements that use these names rely on it.
_NEEDS_A_LOOP = frozenset({"create_task", "ensure_future", "gather", "get_running_loop"})


class Compiled(NamedTuple):
    """One compiled top-level statement of a cell."""

    node: ast.stmt
    code: CodeType
    is_result: bool  # it is an expression that ends its cell, whose value IPython keeps as `_`


class Notebook(Functions):
    """The variables of a notebook, and what went wrong while they were made."""

    def __init__(self, namespace: dict[str, Any] | None = None) -> None:
        super().__init__(QuietShell.fresh().user_ns if namespace is None else namespace)
        # An edited check cell still runs, and must not start the visible checks. The top package
        # is loaded already; importing it here would make a cycle.
        vars(sys.modules["autograder"])["check"] = do_nothing
        self.problems: list[Fault] = []
        self._flags = COMPILE_FLAGS

    def run_setup(self, sources: Iterable[str]) -> None:
        """Run the lesson's set-up cells, which come before any cell of a submission."""
        for source in sources:
            for statement in self.compile(SETUP_PLACE, source):
                self.run(SETUP_PLACE, statement)

    def compile(self, place: str, source: str) -> list[Compiled | Invalid]:
        """Compile a cell, and keep its source where tracebacks and `inspect` look for it."""
        filename = filename_of(place)
        lines = [f"{line}\n" for line in source.split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)
        nodes = list(statements(source))
        return [
            node if isinstance(node, Invalid) else self._compile(filename, node, node is nodes[-1])
            for node in nodes
        ]

    def _compile(self, filename: str, node: ast.stmt, is_last: bool) -> Compiled | Invalid:
        try:
            if is_last and isinstance(node, ast.Expr):
                code = compile(ast.Expression(node.value), filename, "eval", self._flags, True)
                return Compiled(node, code, True)
            code = compile(ast.Module([node], []), filename, "exec", self._flags, True)
        except (SyntaxError, RecursionError) as error:
            line = getattr(error, "lineno", None) or node.lineno
            return Invalid(line, getattr(error, "msg", str(error)), defined_by(node))
        self._flags |= code.co_flags & __future__.annotations.compiler_flag
        return Compiled(node, code, False)

    def run(self, place: str, statement: Compiled | Invalid) -> Fault | None:
        """Run one statement. If it fails, note that in `problems`, and return why."""
        if isinstance(statement, Invalid):
            return self._record(_syntax_fault(place, statement), statement.defines)
        name = defined_by(statement.node)
        try:
            value = self._evaluate(statement.code)
        except Aborted:
            raise
        except BaseException as error:
            fault = self.explain(error, "", None)
            if not name:  # a variable may still have an earlier value
                self.failed_assignments |= dict.fromkeys(binds(statement.node), fault)
            return self._record(fault, name)
        if statement.is_result and value is not None:
            self.namespace["_"] = value
        self.broken.pop(name, None)
        return None

    def leave_out(self, place: str, statement: Compiled, stop: Fault | None) -> None:
        """Note why a statement's names will be missing: it was stopped, or too many others were."""
        frame = _frame_at(place, statement.node.lineno, "")
        why = (stop.kind, stop.text) if stop else ("", "")
        self.broken |= dict.fromkeys(
            binds(statement.node), Fault(FaultKind.SKIPPED, *why, (frame,))
        )

    def _evaluate(self, code: CodeType) -> Any:
        awaits = code.co_flags & inspect.CO_COROUTINE
        if not awaits and _NEEDS_A_LOOP.isdisjoint(code.co_names):
            return eval(code, self.namespace)

        async def evaluate() -> Any:
            value = eval(code, self.namespace)
            return await value if awaits else value

        return self._loop.run_until_complete(evaluate())

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One loop for the whole notebook, so that a task can be awaited in a later cell."""
        return asyncio.new_event_loop()

    def _record(self, fault: Fault, defines: str) -> Fault:
        if defines:
            self.broken[defines] = fault
        if len(self.problems) < MAX_PROBLEMS and fault not in self.problems:
            self.problems.append(fault)
        return fault

    def forget(self, fault: Fault) -> None:
        """Take back a problem that the student need not hear of."""
        self.problems = [each for each in self.problems if each is not fault]


def _frame_at(place: str, line: int, function: str) -> Frame:
    code = linecache.getline(filename_of(place), line).strip()
    return Frame(clip(place), line, clip(function) or "<module>", clip(code))


def _syntax_fault(place: str, invalid: Invalid) -> Fault:
    frame = _frame_at(place, invalid.line, invalid.defines)
    return Fault(FaultKind.SYNTAX, "SyntaxError", clip(invalid.reason), (frame,))
