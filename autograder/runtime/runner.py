"""Runs a submission as "Restart and Run All" would, going on past whatever fails.

This is the one runner behind grading and `autograder check FILE`. It hands out the work in small
actions, so that each caller can watch the time in its own way:

    for action in Runner(notebook, cells).actions():
        with some_time_limit():
            action.perform()
"""

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import NamedTuple

from autograder.runtime.notebook import Compiled, Notebook
from autograder.runtime.outcomes import Fault
from autograder.runtime.plan import LASTING_EFFECT, Stops, effects_of, needed
from autograder.source import names
from autograder.source.cells import Address, Origin, PlannedCell
from autograder.source.compiled import names_mentioned
from autograder.source.statements import Invalid

WHOLE_CELL = -1  # in place of a statement's index, while a cell is being compiled


class Action(NamedTuple):
    """Compiling one cell, or running one statement."""

    cell: int
    statement: int
    importing: bool  # a library may take long to import, through no fault of the student's
    perform: Callable[[], Fault | None]


class Runner:
    """One run through a submission's cells.

    `stops` leaves out what made an earlier run of the same cells hang or crash.
    """

    def __init__(
        self,
        notebook: Notebook,
        cells: Sequence[PlannedCell],
        stops: Stops | None = None,
    ) -> None:
        self._notebook = notebook
        self._cells = cells
        stops = stops or Stops()
        self._skip = stops.skipped
        self._skip_level = stops.skip_level
        self._after_setup = dict(notebook.namespace)
        self._compiled: dict[int, dict[int, Compiled | Invalid]] = {}  # by cell, then statement
        self._stubs: set[str] = set()  # names that nothing but a stub has defined so far
        self._too_early: dict[Address, Fault] = {}
        self._failed_cells: set[int] = set()

    def actions(self) -> Iterator[Action]:
        """Everything to do, in order. Perform each action before asking for the next."""
        origins = [cell.origin for cell in self._cells]
        examples = [index for index, origin in enumerate(origins) if origin is Origin.EXAMPLE]
        for index, origin in enumerate(origins):
            if origin not in (Origin.EXAMPLE, Origin.SETUP, Origin.CHECK):
                yield from self._compiling(index)
        if self._may_need(examples):
            for index in examples:
                yield from self._compiling(index)
            self._drop_unneeded_examples()

        for index, cell in enumerate(self._cells):
            for position in self._compiled.get(index, ()):
                yield self._running((index, position))
            broke_setup = cell.origin is Origin.EDITED_SETUP and index in self._failed_cells
            if (cell.origin is Origin.SETUP and cell.length != 0) or broke_setup:
                self._put_back(cell.provides)
        yield from self._second_chances()

    def _compiling(self, index: int) -> Iterator[Action]:
        if (index, WHOLE_CELL) not in self._skip and self._cells[index].length != 0:
            yield Action(index, WHOLE_CELL, False, partial(self._compile, index))

    def _compile(self, index: int) -> Fault | None:
        cell = self._cells[index]
        kept = self._compiled[index] = {}
        compiled = self._notebook.compile(cell.place, cell.source)
        for position, statement in enumerate(compiled[: cell.length]):
            stop = self._skip.get((index, position))
            if isinstance(statement, Invalid) or (
                not stop and needed(statement.node, self._skip_level)
            ):
                kept[position] = statement
            else:
                self._notebook.leave_out(cell.place, statement, stop)
        return None

    def _running(self, address: Address) -> Action:
        statement = self._compiled[address[0]][address[1]]
        node = statement.node if isinstance(statement, Compiled) else None
        importing = isinstance(node, names.IMPORTS)
        return Action(*address, importing, partial(self._run, address, statement))

    def _run(self, address: Address, statement: Compiled | Invalid) -> Fault | None:
        notebook, cell = self._notebook, self._cells[address[0]]
        bound, is_stub = set(), False
        if isinstance(statement, Compiled):
            bound, is_stub = names.binds(statement.node), cell.is_stub(statement.node)
            if cell.gives_way(statement.node) and any(map(self._is_answered, bound)):
                return None
        fault = notebook.run(cell.place, statement)
        if fault is None:
            self._stubs = self._stubs | bound if is_stub else self._stubs - bound
        elif cell.origin is Origin.EXAMPLE:
            notebook.forget(fault)  # the student did not write it
        else:
            self._failed_cells.add(address[0])
            if fault.type_name == "NameError" and _only_binds(statement):
                self._too_early[address] = fault
        return fault

    def _is_answered(self, name: str) -> bool:
        """Whether the student has defined `name`. A stub must not replace that."""
        if name in self._notebook.broken:
            return True  # wrongly, and the student is to be told of that
        is_from_setup = self._notebook.namespace.get(name) is self._after_setup.get(name)
        return not is_from_setup and name not in self._stubs

    def _put_back(self, variables: tuple[str, ...]) -> None:
        """Have the effect of running a set-up cell, without the time that it takes."""
        for name in self._after_setup.keys() & variables:
            self._notebook.namespace[name] = self._after_setup[name]

    def _second_chances(self) -> Iterator[Action]:
        """Retry the definitions that stand above a name they need, for as long as some succeed.

        Students run cells out of order. A retry never replaces a definition that worked.
        """
        while waiting := self._too_early:
            self._too_early = {}
            for address, fault in waiting.items():
                statement = self._compiled[address[0]][address[1]]
                assert isinstance(statement, Compiled)
                answered = self._notebook.namespace.keys() - self._stubs
                if answered.isdisjoint(names.binds(statement.node)):
                    self._notebook.forget(fault)
                    yield self._running(address)
            if len(self._too_early) == len(waiting):
                return

    def _may_need(self, examples: list[int]) -> bool:
        """A quick test, which most submissions fail, of whether any example cell matters."""
        provided = {name for index in examples for name in self._cells[index].provides}
        if LASTING_EFFECT in provided:
            return True
        provided = self._without_modules(provided) | names.INTROSPECTION
        # Compiled code lists its names, except in a magic, so few syntax trees need a walk.
        telling = provided | {"get_ipython"}
        return any(
            names_mentioned(each.code) & telling and names.reads(each.node) & provided
            for _, each in self._valid_statements()
        )

    def _without_modules(self, variables: set[str]) -> set[str]:
        """Leave out the set-up's modules: `plt.plot(x)` looks like a change to a variable."""
        return {n for n in variables if not isinstance(self._after_setup.get(n), ModuleType)}

    def _drop_unneeded_examples(self) -> None:
        """Keep only those statements of the example cells that the student's code depends on."""
        own: set[str] = set()
        for (index, _), statement in self._valid_statements():
            if self._cells[index].origin is not Origin.EXAMPLE:
                own |= names.binds(statement.node)
        keep, unresolved = self._trace_back(set())
        # A function may also use a variable that only an example further down sets.
        unresolved -= {LASTING_EFFECT, *own, *self._after_setup, *vars(builtins)}
        if unresolved:
            keep, _ = self._trace_back(unresolved)
        for index, cell in enumerate(self._cells):
            if cell.origin is Origin.EXAMPLE:
                compiled = self._compiled.get(index, {})
                self._compiled[index] = {n: compiled[n] for n in compiled if (index, n) in keep}

    def _trace_back(self, wanted_at_end: set[str]) -> tuple[set[Address], set[str]]:
        """The example statements that are needed, and the variables that nothing above provides.

        This walks up from the last statement, carrying the variables that later code reads. A
        function counts as reading its variables where it is defined, which is where the student's
        check saw them, so a later plot that reuses one of those names does not run.
        """
        wanted = {LASTING_EFFECT, *wanted_at_end}
        keep: set[Address] = set()
        for address, statement in reversed(list(self._valid_statements())):
            bound = names.binds(statement.node)
            if self._cells[address[0]].origin is Origin.EXAMPLE:
                affected = bound | self._changed_by(statement.node)
                reads_anything = wanted & names.INTROSPECTION
                if not (affected & wanted or (affected and reads_anything)):
                    continue
                keep.add(address)
            if not isinstance(statement.node, ast.If | ast.Try | ast.While):  # these may not bind
                wanted -= bound
            wanted |= names.reads(statement.node)
        return keep, wanted

    def _changed_by(self, node: ast.stmt) -> set[str]:
        handed_over = names.hands_over(node) - self._after_setup.keys()
        return self._without_modules(effects_of(node)) | handed_over

    def _valid_statements(self) -> Iterator[tuple[Address, Compiled]]:
        for index in sorted(self._compiled):
            for position, statement in self._compiled[index].items():
                if isinstance(statement, Compiled):
                    yield (index, position), statement


def _only_binds(statement: Compiled | Invalid) -> bool:
    """Tell whether a statement is a definition, an import or an assignment to names."""
    node = statement.node if isinstance(statement, Compiled) else None
    is_assignment = node and names.assignments(node) and names.binds(node)
    return bool(is_assignment) or isinstance(node, names.DEFINITIONS + names.IMPORTS)
