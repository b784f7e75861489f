"""What each line of a function reads and sets, and what decides that it runs."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from autograder.source.names import in_loops, in_own_scope, reads


@dataclass
class Line:
    """What the syntax tree says of one line."""

    reads: list[str] = field(default_factory=list)
    binds: set[str] = field(default_factory=set)
    subscripts: list[ast.Subscript] = field(default_factory=list)
    loop: ast.For | ast.While | None = None  # that starts here
    returns: ast.Return | None = None
    is_fork: bool = False  # that return is one of several ways out of its function
    test: ast.expr | None = None  # of the `if` that starts here
    guard: tuple[ast.expr, bool] | None = None  # the test that lets it run, and with which outcome


def lines_of(function: ast.FunctionDef) -> dict[int, Line]:
    """The lines of a function, and of those inside it, by their numbers."""
    lines: dict[int, Line] = defaultdict(Line)
    nodes = [each for each in ast.walk(function) if isinstance(each, ast.stmt | ast.expr)]
    for node in sorted(nodes, key=lambda each: (each.lineno, each.col_offset)):
        line = lines[node.lineno]
        match node:
            case ast.Name(name, ast.Store()):
                line.binds.add(name)
            case ast.Name(name) | ast.AugAssign(ast.Name(name)) if name not in line.reads:
                line.reads.append(name)
            case ast.Subscript():
                line.subscripts.append(node)
            case ast.For() | ast.While():
                line.loop = node
            case ast.Return():
                line.returns = node
            case ast.If(test):
                line.test = test
            case ast.FunctionDef():
                for fork in _forks_of(node):
                    lines[fork.lineno].is_fork = True
    for statement, test, outcome in _guarded_in(function):
        if statement.lineno != test.lineno:
            lines[statement.lineno].guard = test, outcome
    return dict(lines)


def _guarded_in(function: ast.FunctionDef) -> Iterator[tuple[ast.stmt, ast.expr, bool]]:
    """Each statement that a test decides on, with the outcome on which it runs.

    Outside a loop, an `else` mostly has the general case, and its test is then beside the point.
    """
    nodes = list(ast.walk(function))
    repeated = in_loops(nodes)
    below = dict(pairwise(function.body))
    for node in (each for each in nodes if isinstance(each, ast.If)):
        otherwise = node.orelse
        if not otherwise and node in below and isinstance(node.body[-1], ast.Return):
            otherwise = [below[node]]
        if node in repeated or len(node.body) == 1:
            yield from ((each, node.test, True) for each in node.body)
        if node in repeated or _returns_constant(otherwise):
            yield from ((each, node.test, False) for each in otherwise)


def _returns_constant(block: list[ast.stmt]) -> bool:
    match block:
        case [ast.Return(ast.Constant())]:
            return True
    return False


def operands_of(test: ast.expr) -> list[ast.expr]:
    """The values that a condition compares or combines."""
    match test:
        case ast.BoolOp(values=parts):
            return [each for part in parts for each in operands_of(part)]
        case ast.UnaryOp(ast.Not(), part):
            return operands_of(part)
        case ast.Compare(left, _, others):
            return [left, *others]
    return [test]


def _forks_of(function: ast.FunctionDef) -> list[ast.Return]:
    """The returns of a function that has several, or has one in a loop.

    One that calls the function again is left out, since its value was made somewhere else.
    """
    nodes = [each for statement in function.body for each in in_own_scope(statement)]
    returns = [each for each in nodes if isinstance(each, ast.Return)]
    if len(returns) == 1 and returns[0] not in in_loops(nodes):
        return []
    return [each for each in returns if function.name not in reads(each)]


def returned_by(statement: ast.Return | None) -> str:
    """The variable, or the "function()", whose value is returned whole or from its start."""
    value = statement.value if statement else None
    match value:
        case ast.Subscript(whole, ast.Slice(None | ast.Constant(0), _, None)) | ast.Call(
            ast.Name("list" | "tuple"), [whole]
        ):
            value = whole
    match value:
        case ast.Name(name):
            return name
        case ast.Call(ast.Name(name)):
            return f"{name}()"
    return ""
