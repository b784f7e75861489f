"""Works out, without running anything, what each name in a student's program stands for."""

import ast
import builtins
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autograder.source import stubs
from autograder.source.cells import PlannedCell
from autograder.source.names import (
    DEFINITIONS,
    Path,
    assignments,
    binds,
    dotted,
    in_own_scope,
)

Cells = Iterable[PlannedCell]

MAX_ALIAS_CHAIN = 20


@dataclass(frozen=True, eq=False)
class Statement:
    """One top-level statement of a notebook or of a module beside it."""

    node: ast.stmt
    place: str
    lines: list[str]  # of its cell
    scope: "Scope"
    position: int  # among the statements of that scope

    def is_among(self, given: Collection[str]) -> bool:
        """Tell whether this is one of the course's own statements, known by their fingerprints.

        A hints.dat from an earlier release knows them by a digest of their text instead.
        """
        text = "".join(self.lines[self.node.lineno - 1 : self.node.end_lineno])
        digest = hashlib.sha256("".join(text.split()).encode()).hexdigest()[:16]
        return stubs.fingerprint(self.node) in given or digest in given


class Outside(NamedTuple):
    """Something that is not the student's helper: a library's, the course's, or an exercise."""

    name: str
    is_guess: bool = False  # it may come from this `import *`, or from another


class Binding(NamedTuple):
    """One way in which a name got its value. With no field set, it is a local value."""

    imported: Path = ()
    alias_of: Path = ()
    statement: Statement | None = None
    replaces: bool = False  # False where it may not have run, or only changed the value


@dataclass(eq=False)
class Scope:
    """The names of a notebook, a module, a function or a comprehension."""

    parent: "Scope | None" = None
    bindings: dict[str, list[Binding]] = field(default_factory=lambda: defaultdict(list))
    star_imports: list[Path] = field(default_factory=list)

    def inside(self, node: ast.AST) -> "Scope":
        """Return the scope of a function or comprehension that stands in this one."""
        scope = Scope(self)
        inner = [each for child in ast.iter_child_nodes(node) for each in in_own_scope(child)]
        declared = (each for each in inner if isinstance(each, ast.Global | ast.Nonlocal))
        not_local = {name for each in declared for name in each.names}
        for name, binding, changes_only in _bindings_in(inner):
            if name not in not_local and not changes_only:
                scope.bindings[name].append(binding)
        return scope

    def live(self, name: str, before: int | None) -> list[Binding]:
        """List the bindings that may hold at a top-level position, or at the end for None."""
        live: list[Binding] = []
        for each in self.bindings.get(name, ()):
            if before is not None and each.statement and each.statement.position >= before:
                break
            live = [each] if each.replaces else [*live, each]
        return live


class Program:
    """A notebook and the modules beside it, as far as their source tells."""

    def __init__(
        self,
        cells: Cells,
        modules: Mapping[str, str],
        exercises: Collection[str] = (),
        given: Collection[str] = (),
    ) -> None:
        """`modules` are sources by file name. `given` are fingerprints of the course's code."""
        self._exercises = exercises
        self._given = given
        self.statements: list[Statement] = []
        self._notebook = self._read(cells)
        self._modules = {
            name.removesuffix(".py"): self._read([PlannedCell(name, source)])
            for name, source in modules.items()
        }

    def _read(self, cells: Cells) -> Scope:
        """Read the statements that the runner would keep, so that the graded code is judged."""
        scope = Scope()
        for cell in cells:
            lines = cell.source.split("\n")
            for node in cell.statements():
                if not isinstance(node, ast.stmt) or cell.is_stub(node):
                    continue
                if cell.gives_way(node) and binds(node) & scope.bindings.keys():
                    continue
                position = len(self.statements)
                for part in _taken_apart(node):
                    self.statements.append(Statement(part, cell.place, lines, scope, position))
                    _bind(self.statements[-1])
        return scope

    def definitions(self, exercise: str) -> list[Outside | Statement]:
        """List what an exercise is: statements, or a library's function under a new name."""
        others = {name for name in self._exercises if name != exercise}
        return list(self._meanings((exercise,), self._notebook, None, others, 0))

    def meanings(
        self, path: Path, scope: Scope, before: int | None, exercise: str
    ) -> Iterator[Outside | Statement]:
        """Yield all that a dotted name may stand for, where `exercise` uses it."""
        others = {name for name in self._exercises if name != exercise}
        return self._meanings(path, scope, before, others, 0)

    def _meanings(
        self, path: Path, scope: Scope, before: int | None, others: set[str], chain: int
    ) -> Iterator[Outside | Statement]:
        if chain > MAX_ALIAS_CHAIN:  # names that are aliases of each other
            return
        name, *attributes = path
        while scope.parent and name not in scope.bindings:
            scope = scope.parent
        if name in others and not scope.parent:
            # Another exercise is held to its own rule, so its callers are not charged as well.
            yield Outside(".".join(path))
            return

        bindings = scope.live(name, before)
        for each in bindings:
            if each.imported:
                yield from self._imported((*each.imported, *attributes), others, chain)
            elif each.alias_of:
                position = each.statement.position if each.statement else before
                target = (*each.alias_of, *attributes)
                yield from self._meanings(target, scope, position, others, chain + 1)
            elif each.statement:
                is_given = each.statement.is_among(self._given)
                yield Outside(".".join(path)) if is_given else each.statement
        if not bindings:
            yield Outside(".".join(path))
            is_certain = len(scope.star_imports) == 1 and not hasattr(builtins, name)
            for module in scope.star_imports:
                for meaning in self._imported((*module, *path), others, chain):
                    is_guess = isinstance(meaning, Outside) and not is_certain
                    yield Outside(".".join((*module, *path)), True) if is_guess else meaning

    def _imported(self, path: Path, others: set[str], chain: int) -> Iterator[Outside | Statement]:
        module, *inside = path
        if module in self._modules and inside:
            yield from self._meanings(tuple(inside), self._modules[module], None, others, chain + 1)
        yield Outside(".".join(path))


def aliases_in(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Return the pairs of an assignment that only give a second name, as in `la = np.linalg`."""
    pairs = assignments(node)
    return [(name, value) for name, value in pairs if isinstance(name, ast.Name) and dotted(value)]


def _taken_apart(node: ast.stmt) -> list[ast.stmt]:
    """Turn `a, b = f(), g()` into two statements, so that `a` is not held to account for `g`."""
    pairs = assignments(node)
    if len(pairs) < 2:
        return [node]
    return [ast.copy_location(ast.Assign([target], value), node) for target, value in pairs]


def _bind(statement: Statement) -> None:
    """Enter the names that a top-level statement sets or changes into its scope."""
    node, scope = statement.node, statement.scope
    is_definition = isinstance(node, DEFINITIONS)
    always_runs = is_definition or not hasattr(node, "body")
    for name, binding, changes_only in _bindings_in(list(in_own_scope(node))):
        if name == "*":
            scope.star_imports.append(binding.imported[:-1])
            continue
        replaces = always_runs and not changes_only and not isinstance(node, ast.AugAssign)
        scope.bindings[name].append(binding._replace(statement=statement, replaces=replaces))


def _bindings_in(nodes: list[ast.AST]) -> Iterator[tuple[str, Binding, bool]]:
    """Yield each name that these nodes set, its binding, and whether only a part of it is set."""
    aliased: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                for each in aliases:
                    path = tuple(each.name.split("."))
                    yield each.asname or path[0], Binding(path if each.asname else path[:1]), False
            case ast.ImportFrom(module=module, names=aliases):
                for each in aliases:
                    path = (*(module.split(".") if module else ()), each.name)
                    yield each.asname or each.name, Binding(path), False
            case ast.AnnAssign(target, value=None):
                aliased.add(target)  # it is only declared
            case ast.Assign() | ast.AnnAssign():
                for alias, value in aliases_in(node):
                    aliased.add(alias)
                    yield dotted(alias)[0], Binding(alias_of=dotted(value)), False
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name, Binding(), False
            case ast.arg(name) | ast.Name(name, ast.Store()) if node not in aliased:
                yield name, Binding(), False
            case ast.Attribute(owner, ctx=ast.Store()) | ast.Subscript(owner, ctx=ast.Store()):
                for name in dotted(owner)[:1]:
                    yield name, Binding(), True
