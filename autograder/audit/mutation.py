"""Grades every small change to the solution, to find what the checks would let through."""

import ast
import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from autograder.audit.claims import Proof, Trial, as_diff, grade_trials
from autograder.audit.equivalence import equals_solution
from autograder.checks.failures import ATOL, RTOL
from autograder.diagnosis.mutants import Mutant, mutants_in_lines, mutants_of
from autograder.engines.engine import CheckEngine
from autograder.errors import UserError
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.objects import reseed
from autograder.source.names import binds
from autograder.suite.reference import importable, shown_path
from autograder.values.compare import agrees, comparable
from autograder.workers.pool import Pool

# survivors.toml, where an author says why an answer that the audit made up is right after all.


SURVIVORS = "survivors.toml"
OTHER_CONTENTS = "other contents"  # in place of a mutant's line, for the answer of that name
Excuse = tuple[str, str]  # a function, and the changed line


class _Entry(Struct, forbid_unknown_fields=True):
    function: str
    line: str
    reason: str


class _File(Struct, forbid_unknown_fields=True):
    right: list[_Entry] = []


def read_excuses(folder: Path) -> list[Excuse]:
    path = folder / SURVIVORS
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        entries = msgspec.convert(tomllib.loads(text), _File).right
    except ValueError as error:
        raise UserError(f"{shown_path(path)}: {error}") from None
    for entry in entries:
        if not entry.reason.strip():
            raise UserError(f"{shown_path(path)}: give the reason why `{entry.line}` is right.")
    return [(entry.function, entry.line) for entry in entries]


def how_to_excuse(function: str, line: str) -> str:
    return (
        f"Add a check that it fails. Or, if it is right, add this to {SURVIVORS}:\n"
        f'  [[right]]\n  function = "{function}"\n  line = {json.dumps(line)}\n  reason = ""'
    )


# Mutants of the statements that set the solution's variables. This runs in a worker.


SECONDS = 30.0  # to run one mutant of the whole solution


def assignments_to(name: str, source: str) -> Iterator[ast.stmt]:
    """Yield the top-level statements that give a variable a value."""
    for statement in ast.parse(source).body:
        is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
        if is_assignment and name in binds(statement):
            yield statement


def mutants_of_variables(engine: CheckEngine, solution: str) -> list[Mutant]:
    """Return the mutants of each variable whose value can be compared.

    A fitted model has none: nobody could tell whether a changed setting made it another answer.
    """
    assignment, solved = engine.job.lesson, engine.reference.namespace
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


def has_same_value(engine: CheckEngine, mutant: Mutant) -> bool:
    """Say whether a mutant of a variable comes to the solution's value, and so is right."""
    namespace: dict[str, Any] = {"__name__": "solution"}
    expected = engine.reference.namespace[mutant.function]
    reseed()
    with (
        suppress(Exception, OutOfTime),
        importable(engine.job.lesson.secret),
        cpu_limit(SECONDS),
    ):
        exec(mutant.source, namespace)
        return agrees(namespace[mutant.function], expected, RTOL, ATOL)
    return False


# Grades every small change to the solution, to find what the checks would let through.


def prove_mutants_lose(pool: Pool, solution: str, excuses: list[Excuse]) -> Proof:
    """A mutant must lose points, be excused by the author, or equal the solution."""
    exercises = pool.job.lesson.exercises
    mutants = mutants_of(solution) + pool.run(mutants_of_variables, solution)
    trials = [
        Trial([each.source], each.function if each.function in exercises else None)
        for each in mutants
    ]
    problems, set_aside = [], []
    survivors: list[Excuse] = []
    for mutant, result in zip(mutants, grade_trials(pool, trials), strict=True):
        if result.status != "graded":
            problems.append(f"{as_diff(mutant, 'breaks a check')}\n{result.message}")
        elif result.score == result.max_score:
            survivors.append((mutant.function, mutant.new))
            if survivors[-1] in excuses:
                continue
            if reason := _why_it_is_the_solution(pool, solution, mutant):
                set_aside.append(as_diff(mutant, reason))
            else:
                advice = how_to_excuse(mutant.function, mutant.new)
                problems.append(f"{as_diff(mutant, 'keeps full marks')}\n{advice}")
    problems += [
        f"{SURVIVORS} calls `{line}` right, but no such mutant of {function} keeps full marks."
        for function, line in excuses
        if (function, line) not in survivors and line != OTHER_CONTENTS
    ]
    lose, right = len(mutants) - len(survivors), sum(each in excuses for each in survivors)
    aside = f", {len(set_aside)} are set aside" if set_aside else ""
    claim = f"Of {len(mutants)} mutants, {lose} lose points{aside} and {right} are marked as right"
    return Proof(claim, problems, set_aside)


def _why_it_is_the_solution(pool: Pool, solution: str, mutant: Mutant) -> str | None:
    if mutant.function in pool.job.lesson.variables:
        return "has the solution's value" if pool.run(has_same_value, mutant) else None
    count = pool.run(equals_solution, solution, mutant)
    return f"equals the solution on {count} fresh inputs" if count else None
