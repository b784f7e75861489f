"""Follows names through a whole notebook: what an answer is made from, and what may change it.

Everything is counted in statements, so it makes no difference where one cell ends and the next
begins. The answers err on the side of "may": they decide what is worth a second run, and the
checks still judge that run.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from autograder.source import names
from autograder.source.cells import Address, Origin, PlannedCell
from autograder.source.statements import valid_statements

_LESSONS_OWN = (Origin.CHECK, Origin.EXAMPLE, Origin.SETUP)
# `float(x)` and `x.copy()` are `x` under another name.
_COPYING_FUNCTIONS = ("float", "int", "list", "tuple", "array", "asarray", "copy", "deepcopy")
_COPYING_METHODS = ("copy", "item", "clone")
MAX_COPIES = 10  # of one answer


@dataclass(eq=False)
class Statement:
    """One top-level statement of a notebook or of a module beside it."""

    address: Address
    node: ast.stmt
    cell: PlannedCell

    @cached_property
    def binds(self) -> set[str]:
        return names.binds(self.node)

    @cached_property
    def reads(self) -> set[str]:
        return names.reads(self.node)

    @cached_property
    def affects(self) -> set[str]:
        """The names that it binds, or whose values it may change."""
        node = self.node
        declared = names.declares_global(node) if "global" in self.cell.source else set()
        return self.binds | names.changes(node) | names.hands_over(node) | declared

    @property
    def is_students(self) -> bool:
        return self.cell.origin not in _LESSONS_OWN

    @property
    def computes(self) -> bool:
        return names.computes(self.node)


def _statements_in(index: int, cell: PlannedCell) -> list[Statement]:
    return [
        Statement((index, position), node, cell)
        for position, node in enumerate(cell.statements())
        if isinstance(node, ast.stmt) and not cell.is_stub(node)
    ]


_cached = lru_cache(maxsize=256)(_statements_in)  # the lesson's own cells are in every notebook


@dataclass(frozen=True)
class Copy:
    """Another name for the value of an answer, such as `m` in `mean = m`."""

    expression: str  # a name, or a part such as `fit["w"]`
    name: str  # the name that it starts with
    since: Address  # the statement that gave it that value


class Dataflow:
    """The statements of one submission, stubs left out. `exercises` are in the lesson's order.

    An exercise that is a method is followed as its whole class.
    """

    def __init__(
        self, cells: Sequence[PlannedCell], modules: Mapping[str, str], exercises: Sequence[str]
    ) -> None:
        self._exercises = names.owners_of(exercises)
        self._end: Address = (len(cells), 0)
        self._modules = {filename.removesuffix(".py") for filename in modules}
        sources = [*cells, *(PlannedCell(*each) for each in modules.items())]
        self._all = [
            each
            for index, cell in enumerate(sources)
            for each in (_cached if cell.origin in _LESSONS_OWN else _statements_in)(index, cell)
        ]
        self._notebook = [each for each in self._all if each.address < self._end]
        imported = {
            n for each in self._all if isinstance(each.node, ast.Import) for n in each.binds
        }
        self._affecting: dict[str, list[Statement]] = defaultdict(list)
        for each in self._all:
            # `plt.plot(x)` looks like a change to a variable, and is none.
            for name in each.binds | (each.affects - imported):
                self._affecting[name].append(each)

    def is_answered(self, exercise: str) -> bool:
        """Tell whether anything but a stub binds an exercise."""
        name = names.owner_of(exercise)
        return any(name in each.binds for each in self._affecting.get(name, ()))

    def inputs_of(self, answer: str, without: Collection[str] = ()) -> set[str]:
        """Return the names that an answer is made from, directly or not, with its own.

        The names in `without` are neither returned nor followed.
        """
        found = [names.owner_of(answer)]
        known = set(found)
        for name in found:  # grows as names are found
            for each in self._affecting.get(name, ()):
                new = self._names_used_by(each).difference(known, without)
                known |= new
                found += new
        return known | set(self._affecting) if known & names.INTROSPECTION else known

    def _names_used_by(self, statement: Statement) -> set[str]:
        """A name that comes from a module beside the notebook is followed into that module."""
        if not self._modules:
            return statement.reads
        nodes = list(ast.walk(statement.node))
        attributes = {each.attr for each in nodes if isinstance(each, ast.Attribute)}
        return statement.reads | attributes | {n.name for n in nodes if isinstance(n, ast.alias)}

    def statements_of(self, answer: str, without: Collection[str] = ()) -> set[Statement]:
        """Return the statements that give those names their values."""
        inputs = self.inputs_of(answer, without)
        return {each for name in inputs for each in self._affecting.get(name, ())}

    def is_read(self, name: str) -> bool:
        """Tell whether any code may use a name."""
        used = (self._names_used_by(each) for each in self._all if not names.checked_by(each.node))
        return any(names.owner_of(name) in each or each & names.INTROSPECTION for each in used)

    def is_captured(self, function: str, answer: str) -> bool:
        """Tell whether an answer may take hold of a function while the notebook runs.

        `partial(f, 2)` and a default argument do. Replacing `f` afterwards does not reach them.
        """
        function = names.owner_of(function)
        return function in self.inputs_of(answer) and any(
            each.computes or function in names.reads(each.node, in_functions=False)
            for each in self.statements_of(answer)
            if each.cell.origin is not Origin.SETUP
        )

    def share_a_step(self, one: str, other: str) -> bool:
        """Tell whether `other` uses a value that was made on the way to `one`."""
        if (one := names.owner_of(one)) == names.owner_of(other):
            return False
        ones, others = self.statements_of(one, self._exercises), self.statements_of(other, [one])
        return any(each.is_students and each.computes for each in ones & others)

    def first_needed(
        self, answer: str, among: Collection[Address], may_change: Callable[[str], bool]
    ) -> Statement | None:
        """Find one of these statements that the answer's last value was computed from.

        Unlike `inputs_of` this follows their order, so an assignment ends what a name held before.
        `may_change` tells whether a call that is handed a variable counts as changing it.
        """
        origins: dict[str, Statement] = {}
        functions: dict[str, set[str]] = {}  # with what they will read when they are called
        modules: set[str] = set()

        def origin_of(read: set[str]) -> Statement | None:
            found = sorted(read)
            for name in found:  # grows as functions are followed
                found += sorted(functions.get(name, set()).difference(found))
            return next((origins[name] for name in found if name in origins), None)

        for each in self._notebook:
            origin = origin_of(each.reads) if each.computes else None
            changed = each.binds | (names.changes(each.node) - modules)
            if each.address in among:
                origin = each
                changed |= set(filter(may_change, names.hands_over(each.node) - modules))
            for name in each.binds:
                origins.pop(name, None)
                functions[name] = set() if each.computes else each.reads
            if isinstance(each.node, ast.Import):
                modules |= each.binds
            if origin:
                origins |= dict.fromkeys(changed, origin)
        return origin_of({names.owner_of(answer)})

    def checkpoints(self, exercise: str, *, only_if_rebound: bool = False) -> list[Address]:
        """Find the first and the last `check` of an answer, if later code may change what they saw.

        With `only_if_rebound`, that code must assign to something that the answer is made from.
        """
        if not (checks := self._checks_of(exercise)):
            return []
        sources = self.statements_of(exercise)

        def may_change(later: Statement) -> bool:
            is_action = later.is_students and later.computes and not only_if_rebound
            return is_action or (later in sources and not self._only_imports_again(later))

        last_change = max((each.address for each in self._notebook if may_change(each)), default=())
        return [each for each in dict.fromkeys((checks[0], checks[-1])) if each < last_change]

    def _only_imports_again(self, statement: Statement) -> bool:
        """Recognise a second `import numpy as np`, where nothing else ever sets `np`."""
        if not isinstance(statement.node, names.IMPORTS):
            return False
        text = ast.dump(statement.node)
        others = [each for name in statement.binds for each in self._affecting[name]]
        return others[0] is not statement and all(ast.dump(each.node) == text for each in others)

    def _checks_of(self, exercise: str) -> list[Address]:
        """Find the calls of `check` on an exercise, from where it has an answer."""
        name = names.owner_of(exercise)
        first = next((each.address for each in self._notebook if name in each.binds), ())
        checks = [e.address for e in self._notebook if names.checked_by(e.node) == exercise]
        return [each for each in checks if each > first] or checks

    def end_of(self, exercise: str) -> Address | None:
        """Find the first statement after an exercise, or None if it has no answer.

        It ends at its `check`, or at a second try below that, which `x = x + 1` is not. With no
        check, it ends where the next exercise is first bound.
        """
        name = names.owner_of(exercise)
        tries = [each for each in self._notebook if name in each.binds]
        if not tries:
            return None
        later = set(self._exercises[self._exercises.index(name) + 1 :])
        below = (each for each in self._notebook if each.address > tries[0].address)
        following = next((each.address for each in below if each.binds & later), self._end)
        checks = [each for each in self._checks_of(exercise) if tries[0].address < each < following]
        if not checks:
            return following
        afresh = (each.address for each in tries if name not in each.reads)
        cell, index = max(checks + [each for each in afresh if each < following])
        return cell, index + 1

    def copies_of(self, variable: str) -> list[Copy]:
        """Find the other names under which the student has the value of a variable."""
        cell, index = self.end_of(variable) or self._end
        found = [Copy(variable, variable, (cell, index - 1))]
        for copy in found:  # grows as names are found
            made = self._last_binding(copy.expression, copy.since)
            if made is None or len(found) > MAX_COPIES:
                continue
            for twin in _twins_in(made.node, copy.expression):
                name = names.root_name(twin)
                origin = self._last_binding(name, made.address)
                is_new = all(ast.unparse(twin) != each.expression for each in found)
                if origin and origin.is_students and is_new and name not in self._exercises:
                    found.append(Copy(ast.unparse(twin), name, origin.address))
        return found[1:]

    def _last_binding(self, name: str, until: Address) -> Statement | None:
        above = (each for each in reversed(self._notebook) if each.address <= until)
        return next((each for each in above if name in each.binds), None)


def _twins_in(node: ast.stmt, name: str) -> Iterator[ast.expr]:
    """Yield what an assignment copies into `name`, and the other targets that get the same."""
    pairs = names.assignments(node)
    for value in (value for target, value in pairs if names.dotted(target) == (name,)):
        twins = [_copied_by(value), *(target for target, other in pairs if other is value)]
        yield from (each for each in twins if names.root_name(each) not in ("", name))


def _copied_by(value: ast.expr) -> ast.expr:
    match value:
        case ast.Call(ast.Attribute(owner, method), []) if method in _COPYING_METHODS:
            return owner
        case ast.Call(function, [first]) if _is_one_of(function, _COPYING_FUNCTIONS):
            return first
    return value


def _is_one_of(function: ast.expr, known: Collection[str]) -> bool:
    return any(name in known for name in names.dotted(function)[-1:])


def reused_arguments(source: str, function: str) -> set[int]:
    """The positions at which a cell hands a function a variable that a later statement reads."""
    body = valid_statements(source)
    positions = set()
    for number, statement in enumerate(body):
        later = {name for each in body[number + 1 :] for name in names.reads(each)}
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and names.dotted(node.func) == (function,):
                given = enumerate(getattr(each, "id", "") for each in node.args)
                positions |= {position for position, name in given if name in later}
    return positions
