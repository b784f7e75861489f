"""Reads an author's plain `assert`, which by itself tells a student nothing.

Where it compares the last thing that the check asked for with a literal, as `account.balance == 40`
does, both values are known, and the failure is diagnosed like that of `assert_matches`.
"""

import ast
import linecache
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from autograder.checks.failures import Mismatch
from autograder.diagnosis.forms import alike
from autograder.suite.check import Case
from autograder.suite.state import plain_value


def as_mismatch(case: Case) -> Case:
    """The same case with a Mismatch as its failure, if its `assert` shows what is expected."""
    failure = case.failure
    if type(failure) is not AssertionError or failure.args or not case.log or case.outcome.fault:
        return case
    if not (frames := list(traceback.walk_tb(failure.__traceback__))):
        return case
    frame, line = frames[-1]
    linecache.checkcache(filename := frame.f_code.co_filename)
    test = _tests_by_line("".join(linecache.getlines(filename))).get(line)
    if test and (compared := _compared_with(case.call.steps[-1].name, test)):
        with suppress(ValueError):  # it is no literal
            got, expected = plain_value(case.outcome), ast.literal_eval(compared)
            if not alike(got, expected):
                return replace(case, failure=Mismatch(got, expected))
    return case


@lru_cache(maxsize=8)
def _tests_by_line(source: str) -> dict[int, ast.expr]:
    """The condition of each `assert` in a file, under each of its lines."""
    asserts = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assert))
    return {
        n: each.test for each in asserts for n in range(each.lineno, (each.end_lineno or 0) + 1)
    }


def _compared_with(name: str, test: ast.expr) -> ast.expr | None:
    """What `.name` or `.name(...)` must equal for a condition to hold, if it is used only once."""
    if sum(isinstance(each, ast.Attribute) and each.attr == name for each in ast.walk(test)) != 1:
        return None
    is_and = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
    for part in ast.iter_child_nodes(test) if is_and else [test]:
        match part:
            case ast.Compare(
                ast.Attribute(attr=read) | ast.Call(ast.Attribute(attr=read)),
                [ast.Eq() | ast.Is()],
                [other],
            ) if read == name:
                return other
    return None
