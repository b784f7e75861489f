"""The shapes in a statement: what stays the same when code is renamed, laid out anew or padded.

Each expression and statement is hashed twice. Its *form* treats all variables alike. Its *flow*
puts in the place of each variable the hash of how it got its value, so the flow of a `return`
stands for all that the result depends on, and for nothing else. Dead code therefore adds shapes
of its own, and changes no other. The hashes are Python's, and hold only within one process.
"""

import ast
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from autograder.source.names import COMPREHENSIONS, DEFINITIONS, assignments, root_name

Lines = tuple[int, int]  # the first and the last

_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "annotation", "returns"}
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_SIGNS = {  # the comparisons that hold, by the sign of the difference
    -1: (ast.Lt, ast.LtE, ast.NotEq, ast.IsNot),
    0: (ast.Eq, ast.LtE, ast.GtE, ast.Is),
    1: (ast.Gt, ast.GtE, ast.NotEq, ast.IsNot),
}
_TURNED: dict[type, ast.cmpop] = {ast.Gt: ast.Lt(), ast.GtE: ast.LtE()}  # `a > b` is `b < a`
_EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)


class _Hashes(NamedTuple):
    form: int
    flow: int


_VARIABLE = _Hashes(0, 0)


class Shapes:
    """The shapes of some statements, and the names that their author chose.

    `fixed` are the names that a student cannot change: Python's and the assignment's. `imported`
    is what `import_aliases` gives for the whole notebook.
    """

    def __init__(
        self, body: Iterable[ast.stmt], fixed: Container[str], imported: Mapping[str, str]
    ) -> None:
        self.found: dict[int, Lines] = {}
        self.chosen: set[str] = set()
        self.reads: set[str] = set()  # the names that come from elsewhere
        self._fixed, self._imported = fixed, imported
        self._own_attributes = set[str]()
        self._values: dict[str, int] = {}  # the flow of each variable
        self._exits = 0  # the flow of all the ways out of the function so far
        self._lines = (1, 1)
        with suppress(RecursionError):  # what was found above that depth still counts
            self._block(body, _VARIABLE)

    def _block(self, body: Iterable[Any], within: _Hashes) -> None:
        """Read statements. `within` stands for the conditions and loops around them."""
        for node in _with_results_in_place(body):
            match node:
                case ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case ast.Import() | ast.ImportFrom():
                    self._imported = {**self._imported, **import_aliases([node])}
                case ast.If(test) | ast.While(test) if _outcome(test) is False:
                    self._block(node.orelse, within)
                case ast.If(test) if _outcome(test):
                    self._block(node.body, within)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._definition(node)
                case _:
                    self._statement(node, within)
            if isinstance(node, _EXITS):
                break

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        self._set(node.name, 0)
        outside = self._values.copy(), self._exits
        self._exits = 0
        if isinstance(node, ast.ClassDef):
            self._own_attributes |= _attributes_of(node)
        else:
            self._parameters(node.args)
        self._block(node.body, _VARIABLE)
        self._values, self._exits = outside

    def _statement(self, node: Any, within: _Hashes) -> None:
        if isinstance(node, ast.stmt):
            body = getattr(node, "body", None)
            last = body[0].lineno - 1 if body else node.end_lineno or 0
            self._lines = (node.lineno, max(node.lineno, last))
        own = self._header(node, within)
        placed = self._keep("within", [own, within])
        match node:
            case ast.Expr(ast.Call(ast.Attribute(owner))) if root_name(owner) in self._values:
                self._change(root_name(owner), placed.flow)  # as by `found.append(x)`
            case _ if isinstance(node, _EXITS):
                self._exits = hash((self._exits, placed.flow))
                self.found.setdefault(self._exits, self._lines)
        for name in _BLOCKS:
            if block := getattr(node, name, None):
                self._block(block, _Hashes(hash((name, own.form)), hash((name, placed.flow))))

    def _header(self, node: Any, within: _Hashes) -> _Hashes:
        """Hash a statement without its blocks, and set the variables that it sets."""
        if isinstance(node, ast.AugAssign):
            pairs: Any = [(node.target, ast.BinOp(node.target, node.op, node.value))]
        elif isinstance(node, ast.For):
            pairs = [(node.target, ast.Starred(node.iter, ast.Load()))]
        elif not (pairs := assignments(node)):
            return self._fields(node, skipped=_BLOCKS)
        values = {value: self._hash(value) for value in dict.fromkeys(value for _, value in pairs)}
        for target, value in pairs:
            self._assign(target, values[value].flow, within)
        return self._keep("for" if isinstance(node, ast.For) else "=", [*values.values()])

    def _assign(self, target: ast.expr, flow: int, within: _Hashes = _VARIABLE) -> None:
        match target:
            case ast.Name(name) if within.flow and self._values.get(name, flow) != flow:
                self._change(name, hash((flow, within.flow)))  # the old value may survive
            case ast.Name(name):
                self._set(name, flow)
            case ast.Tuple(parts) | ast.List(parts):
                for index, part in enumerate(parts):
                    self._assign(part, hash((flow, index)), within)
            case _:
                self._change(root_name(target), hash((self._hash(target).flow, flow, within.flow)))

    def _set(self, name: str, flow: int) -> None:
        self._values[name] = flow
        if name not in self._fixed:
            self.chosen.add(name)

    def _change(self, name: str, flow: int) -> None:
        self._values[name] = hash((self._values.get(name, 0), flow))

    def _parameters(self, arguments: ast.arguments) -> None:
        named = (each for each in ast.iter_child_nodes(arguments) if isinstance(each, ast.arg))
        for index, each in enumerate(named):
            self._set(each.arg, hash(("parameter", index)))

    def _hash(self, node: Any) -> _Hashes:
        if isinstance(node, ast.Name):
            return self._name(node.id)
        if isinstance(node, ast.Constant):
            return _leaf(hex(node.value) if type(node.value) is int else repr(node.value))
        if isinstance(node, ast.Attribute):
            return self._attribute(node)
        if isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
            return self._scope(node)
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _TURNED:
            node = ast.Compare(node.comparators[0], [_TURNED[type(node.ops[0])]], [node.left])
        if isinstance(node, list):
            return _joined("list", [self._hash(each) for each in node])
        if isinstance(node, ast.AST):
            return self._fields(node) if node._fields else _leaf(type(node).__name__)
        return _leaf(node)

    def _name(self, name: str) -> _Hashes:
        if name in self._values:
            return _Hashes(0, self._values[name])
        if name in self._imported:
            return _leaf(self._imported[name].rpartition(".")[2])
        self.reads.add(name)
        return _leaf(name) if name in self._fixed else _VARIABLE

    def _attribute(self, node: ast.Attribute) -> _Hashes:
        owner = node.value.id if isinstance(node.value, ast.Name) else ""
        if owner in self._imported and owner not in self._values:
            return _leaf(node.attr)  # the same, however it was imported
        is_own = node.attr in self._own_attributes and node.attr not in self._fixed
        return _joined("." if is_own else node.attr, [self._hash(node.value)])

    def _scope(self, node: Any) -> _Hashes:
        """Hash a lambda or a comprehension, whose variables are its own."""
        outside = self._values.copy()
        clauses = []
        if isinstance(node, ast.Lambda):
            self._parameters(node.args)
        for clause in getattr(node, "generators", ()):
            clauses.append(self._hash(ast.Starred(clause.iter, ast.Load())))
            self._assign(clause.target, clauses[-1].flow)
            clauses.append(self._hash(clause.ifs))
        hashes = self._keep("scope", [self._fields(node, ("args", "generators")), *clauses])
        self._values = outside
        return hashes

    def _fields(self, node: ast.AST, skipped: Container[str] = ()) -> _Hashes:
        names = (name for name in node._fields if name not in _IGNORED_FIELDS)
        parts = [self._hash(getattr(node, name)) for name in names if name not in skipped]
        return self._keep(type(node).__name__, parts)

    def _keep(self, kind: str, parts: list[_Hashes]) -> _Hashes:
        hashes = _joined(kind, parts)
        for each in hashes:
            self.found.setdefault(each, self._lines)
        return hashes


def _with_results_in_place(body: Iterable[Any]) -> list[Any]:
    """Read `result = value` and `return result` as `return value`, if nothing between uses it."""
    nodes = list(body)
    match nodes[-1:]:
        case [ast.Return(ast.Name(result))]:
            uses = (each for each in reversed(nodes[:-1]) if _mentions(each, result))
            match next(uses, None):
                case ast.Assign([ast.Name(name)], value) as last if name == result:
                    nodes.remove(last)
                    nodes[-1] = ast.copy_location(ast.Return(value), last)
    return nodes


def _mentions(node: ast.AST, name: str) -> bool:
    return any(isinstance(each, ast.Name) and each.id == name for each in ast.walk(node))


def _outcome(test: ast.expr) -> bool | None:
    """Decide a condition such as `False` or `1 > 2`. Return None for any that is not so plain."""
    match test:
        case ast.Constant(value):
            return bool(value)
        case ast.Compare(ast.Constant(int(left)), [sign], [ast.Constant(int(right))]):
            return type(sign) in _SIGNS[(left > right) - (left < right)]
    return None


def _leaf(value: object) -> _Hashes:
    return _Hashes(hash(value), hash(value))


def _joined(kind: str, parts: list[_Hashes]) -> _Hashes:
    forms, flows = zip(*parts, strict=True) if parts else ((), ())
    return _Hashes(hash((kind, forms)), hash((kind, flows)))


def _attributes_of(node: ast.ClassDef) -> set[str]:
    """Return the methods that a class defines, and the attributes that it sets."""
    stored = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
    methods = {each.name for each in node.body if isinstance(each, DEFINITIONS)}
    return methods | {each.attr for each in stored if isinstance(each.ctx, ast.Store)}


def import_aliases(body: Iterable[ast.AST]) -> dict[str, str]:
    """Map each name that these statements import to the name that it has in its library."""
    imports = (each for each in body if isinstance(each, ast.Import | ast.ImportFrom))
    return {
        alias.asname or alias.name.partition(".")[0]: alias.name
        for each in imports
        for alias in each.names
    }
