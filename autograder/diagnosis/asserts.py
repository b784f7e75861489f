"""Reads an author's plain `assert`, which by itself tells a student nothing.

Where it compares the last thing that the check asked for with a literal, as `account.balance == 40`
does, both values are known, and the failure is diagnosed like that of `assert_matches`. So it is
where it compares a call with the same call to the solution, or asserts a call that gives a bool.

A check with several assertions in a row stops at the first that fails. What its other calls gave
must still be looked at, or a cause would be named that fits only one input.
"""

import ast
import linecache
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from autograder.checks.failures import Mismatch
from autograder.diagnosis.evidence import Context
from autograder.diagnosis.forms import alike
from autograder.runtime.calls import Call
from autograder.source.names import root_name
from autograder.suite.check import Case
from autograder.suite.state import plain_value

MAX_OTHER_CALLS = 30


def as_mismatch(case: Case, context: Context) -> Case:
    """The same case with a Mismatch as its failure, if its `assert` shows what is expected."""
    failure = case.failure
    if type(failure) is not AssertionError or failure.args or not case.log or case.outcome.fault:
        return case
    if not (frames := list(traceback.walk_tb(failure.__traceback__))):
        return case
    frame, line = frames[-1]
    linecache.checkcache(filename := frame.f_code.co_filename)
    test = _tests_by_line("".join(linecache.getlines(filename))).get(line)
    if not (test and (part := _part_on(case.call.steps[-1].name, test))):
        return case
    got, due = plain_value(case.outcome), _solutions_value(case.call, context)
    expected = None
    match part:
        case ast.Compare(
            ast.Call(ast.Attribute(), theirs, keywords),
            comparators=[ast.Call(ast.Attribute(ast.Name("reference")), ours, same)],
        ) if list(map(ast.dump, theirs + keywords)) == list(map(ast.dump, ours + same)):
            expected = due
        case ast.Compare(comparators=[other]):
            with suppress(ValueError):  # it is no literal
                expected = [ast.literal_eval(other)]
        case _ if due and type(due[0]) is bool:
            expected = due
    if expected and not alike(got, expected[0]):
        return replace(case, failure=Mismatch(got, expected[0]))
    return case


def other_calls(case: Case, mismatch: Mismatch, context: Context) -> list[Case]:
    """The check's other calls to the same function, judged by the solution's results."""
    due = _solutions_value(case.call, context)
    if case.call.steps[1:] or not (due and alike(mismatch.expected, due[0])) or mismatch.align:
        return []
    calls = [n for n in context.check.script if n.name == case.call.name and not n.steps[1:]]
    cases = []
    for call in calls[:MAX_OTHER_CALLS]:
        if call != case.call and (due := _solutions_value(call, context)):
            outcome = context.student.ask(call)
            failure = Mismatch(plain_value(outcome), due[0], mismatch.exact_shape)
            is_right = not outcome.fault and alike(failure.got, failure.expected)
            cases.append(Case([(call, outcome)], None if is_right else failure))
    return cases


def _solutions_value(call: Call, context: Context) -> list[Any]:
    """A list of that one value, or an empty one if it is unknown or secret."""
    if not (context.solution and call.repeatable) or context.check.has_secret:
        return []
    outcome = context.solution.ask(call)
    return [] if outcome.fault else [plain_value(outcome)]


@lru_cache(maxsize=8)
def _tests_by_line(source: str) -> dict[int, ast.expr]:
    """The condition of each `assert` in a file, under each of its lines."""
    asserts = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assert))
    return {
        n: each.test for each in asserts for n in range(each.lineno, (each.end_lineno or 0) + 1)
    }


def _part_on(name: str, test: ast.expr) -> ast.expr | None:
    """The part of a condition that tests the student's `.name` or `.name(...)`, if only one does.

    It is that value compared for equality, or the value alone, with or without `not`.
    """
    uses = (
        each for each in ast.walk(test) if isinstance(each, ast.Attribute) and each.attr == name
    )
    if sum(root_name(each) != "reference" for each in uses) != 1:
        return None
    is_and = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
    for part in getattr(test, "values", ()) if is_and else [test]:
        match part:
            case ast.Compare(value, [ast.Eq() | ast.Is()]) | ast.UnaryOp(ast.Not(), value) | value:
                read = value.func if isinstance(value, ast.Call) else value
                if isinstance(read, ast.Attribute) and read.attr == name:
                    return None if root_name(read) == "reference" else part
    return None
