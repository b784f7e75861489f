"""Mutants: a right answer with one small change.

A mutation replaces one node of the answer's syntax tree, and has a kind, such as "sign". The audit
grades the mutants, to prove that the checks notice each. The diagnosis runs them as mistakes that
no author has to list: a student whose outputs are those of a mutant is told its kind, in `WORDS`.

The diagnosis has further mutations of its own. The audit skips those, because they often leave the
output as it was. To add a kind, yield it from `_all_mutations_in` and give it words in `WORDS`.
"""

import ast
import copy
import difflib
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from autograder.assignment.lesson import Lesson
from autograder.diagnosis.named import Mistake
from autograder.runtime.calls import Respondent
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.source.definitions import definition_in
from autograder.source.statements import statements
from autograder.suite.reference import SOLUTION, Reference


class Mutation(NamedTuple):
    """One node of a syntax tree, and what takes its place."""

    kind: str
    node: ast.AST
    replacement: ast.AST


@dataclass(frozen=True)
class Mutant:
    """The solution with one change, as the audit reports it."""

    function: str  # the top-level function or class that was changed
    old: str  # the lines that differ
    new: str
    source: str  # of the whole solution


class Mutator:
    """A syntax tree that can be written out with any one mutation."""

    def __init__(self, tree: ast.Module) -> None:
        self.source = ast.unparse(tree)
        self.definitions = [
            each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)
        ]
        self._parents = {
            child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)
        }

    def apply(self, mutation: Mutation) -> str:
        """The code with this mutation. Only the nodes above it are copied, which is quick."""
        node, replacement = mutation.node, mutation.replacement
        while parent := self._parents.get(node):
            node, replacement = parent, _with_child(parent, node, replacement)
        return ast.unparse(replacement)


def _with_child(parent: ast.AST, old: ast.AST, new: ast.AST) -> ast.AST:
    copied = copy.copy(parent)
    for name, value in ast.iter_fields(parent):
        if isinstance(value, list):
            setattr(copied, name, [new if each is old else each for each in value])
        elif value is old:
            setattr(copied, name, new)
    return copied


# Mutants for the audit


def mutants_of(solution: str) -> list[Mutant]:
    """Every different mutant of some code's functions and classes."""
    mutator = Mutator(ast.parse(solution))
    return [
        mutant
        for definition in mutator.definitions
        for mutant in _mutants(definition.name, mutator, _mutations_in(definition))
    ]


def mutants_in_lines(name: str, source: str, lines: Container[int]) -> list[Mutant]:
    """Every different mutant of these lines, under this name. Code with a syntax error has none."""
    found = list(statements(source))
    tree = ast.Module([each for each in found if isinstance(each, ast.stmt)], [])
    if len(tree.body) < len(found):
        return []
    mutations = (each for each in _mutations_in(tree) if getattr(each.node, "lineno", 0) in lines)
    return _mutants(name, Mutator(tree), mutations)


def _mutants(name: str, mutator: Mutator, mutations: Iterable[Mutation]) -> list[Mutant]:
    return [
        Mutant(name, *_differing_lines(mutator.source, source), source)
        for source in dict.fromkeys(map(mutator.apply, mutations))
        if source != mutator.source
    ]


def _differing_lines(before: str, after: str) -> tuple[str, str]:
    """The lines that were removed and those that were added, each joined into one."""
    _, _, *lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=0)
    removed = [line[1:].strip() for line in lines if line.startswith("-")]
    added = [line[1:].strip() for line in lines if line.startswith("+")]
    return " ".join(removed), " ".join(added)


# Mutants for the diagnosis

# The likeliest first, since two mutants can give the same outputs.
WORDS = {
    "early_return": "its `return` is inside a loop, which then runs only once",
    "wrong_length": "it takes len() of the wrong argument",
    "sign": "one of its signs is reversed",
    "missing_brackets": "one pair of its brackets is missing",
    "misplaced_brackets": "one pair of its brackets is in the wrong place",
    "product": "it has the entry-by-entry product * where the matrix product @ is due",
    "largest": "it takes the largest entry, as np.max does, where np.maximum is due",
    "function": "it calls a similar function in place of the right one",
    "comparison": "one of its comparisons points the wrong way",
    "swapped_arguments": "two arguments in one of its calls are swapped",
    "dropped_function": "one of its function calls is left out",
    "dropped_term": "one of its terms or factors is left out",
    "wrong_variable": "it uses one variable in place of another",
    "operator": "one of its operators is another, such as * for /",
    "constant": "one of its numbers, a constant or an axis, is another",
    "axis": "it works along the wrong axis",
}
LEAD = "You get exactly what a right answer gives when "  # how every mutant's hint starts
_CAUSE_SUFFIX = "_slip"  # as stored results and hints.dat have it
EARLY_RETURN = "early_return" + _CAUSE_SUFFIX
# A mutant can make a loop endless. It is given up after a call that takes this much CPU time.
LEAST_SECONDS, MOST_SECONDS = 0.1, 0.5
TIMES_THE_SOLUTION = 10


def mutants_as_mistakes(
    assignment: Lesson, reference: Reference, exercise: str, solution_seconds: float
) -> list[Mistake]:
    """Every mutant of one exercise's solution and right alternatives, likeliest first.

    `solution_seconds` is what the solution's slowest example took.
    """
    alternatives = [each for each in reference.answers if not each.hint]
    sources = [each.source() for each in alternatives if each.exercise == exercise]
    with suppress(StopIteration):  # the solution may be no def at all
        solution = definition_in(assignment.secret / SOLUTION, exercise, assignment.exercises)
        sources.insert(0, "\n".join(solution))
    seconds = min(max(LEAST_SECONDS, TIMES_THE_SOLUTION * solution_seconds), MOST_SECONDS)
    mistakes = []
    for source, kind in _kinds_by_source(sources).items():
        with suppress(Exception, OutOfTime), cpu_limit(MOST_SECONDS):
            exec(source, namespace := dict(reference.namespace))
            respondent = Respondent.of(namespace, seconds, give_up=True)
            hint = f"{LEAD}{WORDS[kind]}."
            mistakes.append(Mistake(kind + _CAUSE_SUFFIX, exercise, hint, respondent))
    return mistakes


def _kinds_by_source(sources: Iterable[str]) -> dict[str, str]:
    """Each changed piece of code, with the likeliest kind of mutation that gives it."""
    by_kind: dict[str, list[str]] = {kind: [] for kind in WORDS}
    for mutator in map(Mutator, map(ast.parse, sources)):
        for definition in mutator.definitions:
            for mutation in _all_mutations_in(definition):
                if (changed := mutator.apply(mutation)) != mutator.source:
                    by_kind[mutation.kind].append(changed)
    kinds: dict[str, str] = {}
    for kind, changed_sources in by_kind.items():
        for changed in changed_sources:
            kinds.setdefault(changed, kind)
    return kinds


# The mutations that both use

# What each operator is changed into.
_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_KIND_OF_OPERATOR: dict[type, str] = {ast.Add: "sign", ast.Sub: "sign", ast.MatMult: "product"}
_SIMILAR_FUNCTIONS = (
    ("sum", "mean"),
    ("max", "min"),
    ("maximum", "minimum"),
    ("argmax", "argmin"),
    ("zeros", "ones"),
    ("zeros_like", "ones_like"),
    ("any", "all"),
    ("log", "log2"),
)
_OTHER_FUNCTION = dict(_SIMILAR_FUNCTIONS) | {second: first for first, second in _SIMILAR_FUNCTIONS}


def _mutations_in(definition: ast.AST) -> Iterator[Mutation]:
    """Every change of an operator, a term, a constant, an axis or a function."""
    for node in _code_in(definition):
        for kind, replacement in _replacements(node):
            yield Mutation(kind, node, replacement)


def _code_in(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that a student writes. Signatures are the stub's, and so are left out."""
    children = node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    for child in children:
        if not (isinstance(child, ast.keyword) and child.arg == "strict"):  # of zip
            yield child
            yield from _code_in(child)


def _but(node: ast.AST, **fields: object) -> Any:
    """A copy of a node, but with these fields."""
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _replacements(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """What a node can be changed into, each with the kind of that mutation."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        kind = _KIND_OF_OPERATOR.get(type(node.op), "operator")
        for other in _OPERATORS.get(type(node.op), ()):
            yield kind, _but(node, op=other())
    match node:
        case ast.BinOp(left=left, right=right):
            yield "dropped_term", left
            yield "dropped_term", right
        case ast.AugAssign():
            yield "dropped_term", ast.Pass()
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            yield "sign", operand
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            yield "comparison", operand
        case ast.Compare(ops=[first, *rest]):
            for other in _OPERATORS.get(type(first), ()):
                yield "comparison", _but(node, ops=[other(), *rest])
        case ast.Constant(value=bool(value)):
            yield "constant", _but(node, value=not value)
        case ast.Constant(value=int(number) | float(number)):
            yield "constant", _but(node, value=number + 1)
            if number:
                smaller = number - 1 if type(number) is int else number / 2
                yield "constant", _but(node, value=smaller)
        case ast.Attribute(attr="T", value=matrix):
            yield "axis", matrix
        case ast.Attribute(attr=name) if name in _OTHER_FUNCTION:
            yield "function", _but(node, attr=_OTHER_FUNCTION[name])
        case ast.Call(keywords=keywords) if any(each.arg == "axis" for each in keywords):
            yield "axis", _but(node, keywords=[each for each in keywords if each.arg != "axis"])
        case ast.Call(func=ast.Name(id="max" | "min" as name)):
            yield "function", _but(node, func=ast.Name(_OTHER_FUNCTION[name]))


# The mutations that only the diagnosis uses


def _all_mutations_in(definition: ast.AST) -> Iterator[Mutation]:
    """Every mutation of a function, or of the methods of a class."""
    yield from _mutations_in(definition)
    for node in _code_in(definition):
        if isinstance(node, ast.BinOp):
            yield from _brackets_round_operands(node)
        elif isinstance(node, ast.Call):
            yield from _miswritten_call(node)
    for function in ast.walk(definition):
        if isinstance(function, ast.FunctionDef):
            yield from _early_returns(function)
            yield from _wrong_lengths(function)
            yield from _wrong_variables(function)
            yield from _swapped_arguments(function)


def _brackets_round_operands(node: ast.BinOp) -> Iterator[Mutation]:
    """(a + b) * c becomes a + (b * c), and f(a) * c becomes f(a * c)."""
    left = node.left
    for inner, side, other in ((left, "left", "right"), (node.right, "right", "left")):
        if isinstance(inner, ast.BinOp):
            is_sum = isinstance(inner.op, ast.Add | ast.Sub)
            kind = "missing_brackets" if is_sum else "misplaced_brackets"
            bound_first = _but(node, **{side: getattr(inner, other)})
            yield Mutation(kind, node, _but(inner, **{other: bound_first}))
    if isinstance(left, ast.Call) and len(left.args) == 1:
        inside = _but(node, left=left.args[0])
        yield Mutation("misplaced_brackets", node, _but(left, args=[inside]))


def _miswritten_call(call: ast.Call) -> Iterator[Mutation]:
    """np.maximum(a, b) becomes np.max(a); f(a + b) becomes a + b, f(a) + b or a + f(b)."""
    match call:
        case ast.Call(func=ast.Attribute(attr="maximum"), args=[one, other]):
            largest = _but(call.func, attr="max")
            for entries in (one, other):
                yield Mutation("largest", call, _but(call, func=largest, args=[entries]))
        case ast.Call(args=[argument]):
            yield Mutation("dropped_function", call, argument)
            if isinstance(argument, ast.BinOp | ast.UnaryOp):
                sides = ("left", "right") if isinstance(argument, ast.BinOp) else ("operand",)
                for side in sides:
                    narrower = _but(call, args=[getattr(argument, side)])
                    yield Mutation("misplaced_brackets", call, _but(argument, **{side: narrower}))


def _early_returns(function: ast.FunctionDef) -> Iterator[Mutation]:
    """The lines after a loop are indented into it, or into a loop within it."""
    for index, statement in enumerate(function.body):
        rest = function.body[index + 1 :]
        if rest and isinstance(rest[-1], ast.Return):
            for loop in ast.walk(statement):
                if isinstance(loop, ast.For | ast.While):
                    yield Mutation("early_return", loop, _but(loop, body=[*loop.body, *rest]))


def _wrong_lengths(function: ast.FunctionDef) -> Iterator[Mutation]:
    """len() is taken of another argument."""
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Name(id="len"), args=[measured]):
                for parameter in function.args.args:
                    yield Mutation("wrong_length", measured, ast.Name(parameter.arg))


def _wrong_variables(function: ast.FunctionDef) -> Iterator[Mutation]:
    """A variable is read in place of one whose name differs by a single letter."""
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    variables = {each.arg for each in function.args.args}
    variables |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    for name in names:
        if isinstance(name.ctx, ast.Load) and name.id in variables:
            for other in sorted(variables - {"_"}):
                if _differ_by_a_letter(name.id, other):
                    yield Mutation("wrong_variable", name, ast.Name(other))


def _differ_by_a_letter(one: str, other: str) -> bool:
    return len(one) == len(other) and sum(a != b for a, b in zip(one, other, strict=True)) == 1


def _swapped_arguments(function: ast.FunctionDef) -> Iterator[Mutation]:
    """Two neighbouring arguments change places, in a call to a plain name."""
    for call in ast.walk(function):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            for index, (first, second) in enumerate(pairwise(call.args)):
                swapped = [*call.args[:index], second, first, *call.args[index + 2 :]]
                yield Mutation("swapped_arguments", call, _but(call, args=swapped))
