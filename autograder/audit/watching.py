"""Rewrites the solution, or a mutant, so that it notes what its comparisons and branches meet.

Agreement on many inputs means little if none of them reaches the changed line, or stands on the
boundary between `<` and `<=`.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from autograder.values.compare import as_numbers

_WATCH = "_audit_watch_"
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class WatchedCode(ast.NodeTransformer):
    """One version of the code, rewritten to report here. `line` is the one that differs."""

    def __init__(self, source: str, function: str, line: int, namespace: dict[str, Any]) -> None:
        self.reached: set[int] = set()
        self.near_misses: list[tuple[float, float]] = []  # the two sides of recent comparisons
        self._line = line
        self._marks = 0  # the branches of the changed line
        self._operators: list[Callable[[Any, Any], Any] | None] = []  # by operand; None for a first
        self._needs_tie: set[int] = set()
        self._latest: dict[int, Any] = {}
        self._met: defaultdict[int, set[Any]] = defaultdict(set)  # True, False and "tie"
        definitions = [
            self.visit(node) if node.name == function else node
            for node in ast.parse(source).body
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        module = ast.fix_missing_locations(ast.Module(definitions, []))
        self.namespace = namespace | {_WATCH: self}
        exec(compile(module, "<mutant>", "exec"), self.namespace)

    @property
    def was_thorough(self) -> bool:
        """Whether each branch of the changed line ran, each comparison of numbers in its function
        came out both ways, and each comparison in that line met a tie."""
        if not self._marks or len(self.reached) < self._marks:
            return False
        return all(
            met >= ({True, False, "tie"} if operand in self._needs_tie else {True, False})
            for operand, met in self._met.items()
        )

    # What the rewritten code calls.

    def mark(self, branch: int, value: Any) -> Any:
        self.reached.add(branch)
        return value

    def side(self, operand: int, value: Any) -> Any:
        """Note one operand of a comparison, and how it stands to the operand before it."""
        self._latest[operand] = as_numbers(value)
        if compare := self._operators[operand]:
            left, right = self._latest[operand - 1], self._latest[operand]
            if left is not None and right is not None:
                with suppress(ValueError):  # two shapes, say, of different lengths
                    self._note(operand, compare, *np.broadcast_arrays(left, right))
        return value

    def _note(
        self, operand: int, compare: Callable[[Any, Any], Any], left: Any, right: Any
    ) -> None:
        self._met[operand].update(compare(left, right).ravel().tolist())
        if (left == right).any():
            self._met[operand].add("tie")
        elif left.size:
            self.near_misses.append((float(left.flat[0]), float(right.flat[0])))

    # The rewriting.

    def _call(self, method: str, number: int, value: ast.expr) -> ast.expr:
        function = ast.Attribute(ast.Name(_WATCH, ast.Load()), method, ast.Load())
        return ast.Call(function, [ast.Constant(number), value], [])

    def _marked(self, value: ast.expr) -> ast.expr:
        self._marks += 1
        return self._call("mark", self._marks, value)

    def visit(self, node: Any) -> Any:
        is_changed = getattr(node, "lineno", None) == self._line
        self.generic_visit(node)
        if isinstance(node, ast.Compare) and all(type(op) in _OPERATORS for op in node.ops):
            self._watch_operands(node, is_changed)
        if not is_changed or isinstance(node, ast.FunctionDef | ast.ClassDef):
            return node
        match node:
            case ast.stmt():
                return [ast.Expr(self._marked(ast.Constant(None))), node]
            case ast.IfExp():
                node.body, node.orelse = self._marked(node.body), self._marked(node.orelse)
            case ast.BoolOp():
                node.values = [self._marked(value) for value in node.values]
            case ast.Lambda():
                node.body = self._marked(node.body)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                node.elt = self._marked(node.elt)
        return node

    def _watch_operands(self, node: ast.Compare, needs_tie: bool) -> None:
        first = len(self._operators)
        self._operators += [None, *(_OPERATORS[type(op)] for op in node.ops)]
        if needs_tie:
            self._needs_tie.update(range(first, len(self._operators)))
        operands = enumerate([node.left, *node.comparators], first)
        node.left, *node.comparators = (self._call("side", *each) for each in operands)
