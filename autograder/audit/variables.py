"""Mutants of the statements that set the solution's variables. This runs in a worker."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from autograder.audit.line_mutants import mutants_in_lines
from autograder.checks.failures import ATOL, RTOL
from autograder.diagnosis.mutants import Mutant
from autograder.execution.kept import reseed
from autograder.execution.limits import OutOfTime, cpu_limit
from autograder.grading.workbench import Workbench
from autograder.source.names import binds
from autograder.suite.reference import importable
from autograder.values.compare import agrees, comparable

SECONDS = 30.0  # to run one mutant of the whole solution


def assignments_to(name: str, source: str) -> Iterator[ast.stmt]:
    """Yield the top-level statements that give a variable a value."""
    for statement in ast.parse(source).body:
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
        if is_assignment and name in binds(statement):
            yield statement


def mutants_of_variables(bench: Workbench, solution: str) -> list[Mutant]:
    """Return the mutants of each variable whose value can be compared.

    A fitted model has none: nobody could tell whether a changed setting made it another answer.
    """
    assignment, solved = bench.job.assignment, bench.reference.namespace
    mutants: list[Mutant] = []
    for name in assignment.variables:
        if name not in assignment.choices and comparable(solved[name]):
            lines = {
                line
                for statement in assignments_to(name, solution)
                for line in range(statement.lineno, (statement.end_lineno or 0) + 1)
            }
            mutants += mutants_in_lines(name, solution, lines)
    return mutants


def has_same_value(bench: Workbench, mutant: Mutant) -> bool:
    """Say whether a mutant of a variable comes to the solution's value, and so is right."""
    namespace: dict[str, Any] = {"__name__": "solution"}
    expected = bench.reference.namespace[mutant.function]
    reseed()
    with (
        suppress(Exception, OutOfTime),
        importable(bench.job.assignment.secret),
        cpu_limit(SECONDS),
    ):
        exec(mutant.source, namespace)
        return agrees(namespace[mutant.function], expected, RTOL, ATOL)
    return False
