"""Mistakes that no author has to list: every right answer, with one small thing changed."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from autograder.assignment.model import Assignment
from autograder.diagnosis.mutants import Edit, Editable, but, code_in, mutations_in
from autograder.diagnosis.named import Mistake
from autograder.runtime.calls import Respondent
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.source.definitions import definition_in
from autograder.suite.reference import SOLUTION, Reference

# The kinds of slip that the diagnosis knows: how each is made, and what a student is told.
#
# Slips are the audit's mutations and some more. The audit skips the extra ones, because they often
# leave the output as it was.
# To add a kind, yield it from `slips_in` and give it words in `WORDS`.


# The likeliest first, since two slips can give the same outputs.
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


def slips_in(definition: ast.AST) -> Iterator[Edit]:
    """Every slip in a function, or in the methods of a class."""
    yield from mutations_in(definition)
    for node in code_in(definition):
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


def _brackets_round_operands(node: ast.BinOp) -> Iterator[Edit]:
    """(a + b) * c becomes a + (b * c), and f(a) * c becomes f(a * c)."""
    left = node.left
    for inner, side, other in ((left, "left", "right"), (node.right, "right", "left")):
        if isinstance(inner, ast.BinOp):
            is_sum = isinstance(inner.op, ast.Add | ast.Sub)
            kind = "missing_brackets" if is_sum else "misplaced_brackets"
            bound_first = but(node, **{side: getattr(inner, other)})
            yield Edit(kind, node, but(inner, **{other: bound_first}))
    if isinstance(left, ast.Call) and len(left.args) == 1:
        inside = but(node, left=left.args[0])
        yield Edit("misplaced_brackets", node, but(left, args=[inside]))


def _miswritten_call(call: ast.Call) -> Iterator[Edit]:
    """np.maximum(a, b) becomes np.max(a); f(a + b) becomes a + b, f(a) + b or a + f(b)."""
    match call:
        case ast.Call(func=ast.Attribute(attr="maximum"), args=[one, other]):
            largest = but(call.func, attr="max")
            for entries in (one, other):
                yield Edit("largest", call, but(call, func=largest, args=[entries]))
        case ast.Call(args=[argument]):
            yield Edit("dropped_function", call, argument)
            if isinstance(argument, ast.BinOp | ast.UnaryOp):
                sides = ("left", "right") if isinstance(argument, ast.BinOp) else ("operand",)
                for side in sides:
                    narrower = but(call, args=[getattr(argument, side)])
                    yield Edit("misplaced_brackets", call, but(argument, **{side: narrower}))


def _early_returns(function: ast.FunctionDef) -> Iterator[Edit]:
    """The lines after a loop are indented into it, or into a loop within it."""
    for index, statement in enumerate(function.body):
        rest = function.body[index + 1 :]
        if rest and isinstance(rest[-1], ast.Return):
            for loop in ast.walk(statement):
                if isinstance(loop, ast.For | ast.While):
                    yield Edit("early_return", loop, but(loop, body=[*loop.body, *rest]))


def _wrong_lengths(function: ast.FunctionDef) -> Iterator[Edit]:
    """len() is taken of another argument."""
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Name(id="len"), args=[measured]):
                for parameter in function.args.args:
                    yield Edit("wrong_length", measured, ast.Name(parameter.arg))


def _wrong_variables(function: ast.FunctionDef) -> Iterator[Edit]:
    """A variable is read in place of one whose name differs by a single letter."""
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    variables = {each.arg for each in function.args.args}
    variables |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    for name in names:
        if isinstance(name.ctx, ast.Load) and name.id in variables:
            for other in sorted(variables - {"_"}):
                if _differ_by_a_letter(name.id, other):
                    yield Edit("wrong_variable", name, ast.Name(other))


def _differ_by_a_letter(one: str, other: str) -> bool:
    return len(one) == len(other) and sum(a != b for a, b in zip(one, other, strict=True)) == 1


def _swapped_arguments(function: ast.FunctionDef) -> Iterator[Edit]:
    """Two neighbouring arguments change places, in a call to a plain name."""
    for call in ast.walk(function):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            for index, (first, second) in enumerate(pairwise(call.args)):
                swapped = [*call.args[:index], second, first, *call.args[index + 2 :]]
                yield Edit("swapped_arguments", call, but(call, args=swapped))


# Mistakes that no author has to list: every right answer, with one small thing changed.


LEAD = "You get exactly what a right answer gives when "  # how every slip's hint starts
EARLY_RETURN = "early_return_slip"
# A slip can make a loop endless. It is given up after a call that takes this much CPU time.
LEAST_SECONDS, MOST_SECONDS = 0.1, 0.5
TIMES_THE_SOLUTION = 10


def slips_of(
    assignment: Assignment, reference: Reference, exercise: str, solution_seconds: float
) -> list[Mistake]:
    """Every slip in the solution of one exercise, and in its right alternatives.

    `solution_seconds` is what the solution's slowest example took.
    """
    alternatives = [each for each in reference.answers if not each.hint]
    sources = [each.source() for each in alternatives if each.exercise == exercise]
    with suppress(StopIteration):  # the solution may be no def at all
        solution = definition_in(assignment.secret / SOLUTION, exercise, assignment.exercises)
        sources.insert(0, "\n".join(solution))
    seconds = min(max(LEAST_SECONDS, TIMES_THE_SOLUTION * solution_seconds), MOST_SECONDS)
    return slips_from(sources, exercise, reference.namespace, seconds)


def slips_from(
    sources: Iterable[str], exercise: str, namespace: dict[str, Any], seconds: float
) -> list[Mistake]:
    """Every slip in these right answers, likeliest first. Each runs in a copy of `namespace`."""
    slips = []
    for source, kind in _changed(sources).items():
        with suppress(Exception, OutOfTime), cpu_limit(MOST_SECONDS):
            exec(source, slipped := dict(namespace))
            respondent = Respondent.of(slipped, seconds, give_up=True)
            slips.append(Mistake(f"{kind}_slip", exercise, f"{LEAD}{WORDS[kind]}.", respondent))
    return slips


def _changed(sources: Iterable[str]) -> dict[str, str]:
    """Each changed piece of code, with the likeliest kind of slip that gives it."""
    by_kind: dict[str, list[str]] = {kind: [] for kind in WORDS}
    for program in map(Editable, sources):
        for definition in program.definitions:
            for change in slips_in(definition):
                if (changed := program.source_with(change)) != program.source:
                    by_kind[change.kind].append(changed)
    kinds: dict[str, str] = {}
    for kind, changed_sources in by_kind.items():
        for changed in changed_sources:
            kinds.setdefault(changed, kind)
    return kinds
