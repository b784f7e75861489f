"""Finds the parts of an earlier result that still hold after an author has edited a check.

An exercise's result follows from the student's work, from its own checks, from all that the checks
share, and from which earlier exercises failed. Whenever that is in doubt, it is graded again.
"""

import ast
import hashlib
from collections.abc import Mapping

import msgspec

from autograder.course.assignment import HIDDEN_CHECKS, Assignment, digest_files
from autograder.course.result import ExerciseResult, Result
from autograder.suite.check import Check
from autograder.suite.definitions import names_in


def basis_of(assignment: Assignment, checks: list[Check], settings: object) -> dict[str, str]:
    """Return for each exercise a digest of all that its result follows from, but for the work.

    `settings` is whatever else can change a result, such as the limits.
    """
    files = assignment.files()
    hidden = files.pop((assignment.secret / HIDDEN_CHECKS).relative_to(assignment.root).as_posix())
    body = ast.parse(hidden).body
    mentioned = {name for node in body for name in names_in(node)}
    # A check that is a method, or that other code calls, counts as shared.
    separate = {_function_name(check) for check in checks} - mentioned
    own: dict[str, list[str]] = {name: [] for name in separate}
    shared = []
    for node in body:
        if isinstance(node, ast.FunctionDef) and node.name in separate:
            own[node.name].append(ast.dump(node))
        else:
            shared.append(ast.dump(node))
    common = digest_files(files), shared, settings

    def digest(exercise: str) -> str:
        facts = [
            (check.id, check.points, check.edge, check.examples, own.get(_function_name(check)))
            for check in checks
            if check.exercise == exercise
        ]
        return hashlib.sha256(msgspec.msgpack.encode((common, facts))).hexdigest()[:24]

    return {name: digest(name) for name in assignment.exercises}


def _function_name(check: Check) -> str:
    return check.id.partition("[")[0]


class Reuse:
    """One student's earlier result, set against the checks as they are now."""

    def __init__(self, previous: Result | None, basis: Mapping[str, str]) -> None:
        # A warning for the TA may have come from any exercise, and would be lost with its run.
        is_usable = previous and previous.status == "graded" and not previous.doubts
        self._before = previous.exercises if previous and is_usable else {}
        old_basis = previous.basis if previous else {}
        unchanged = [name for name in self._before if old_basis.get(name, "") == basis.get(name)]
        # The notebook must run in any case, since the notes on its statements come from that.
        self._unchanged = unchanged[1:] if len(unchanged) == len(basis) else unchanged

    def result_of(self, name: str, earlier: Mapping[str, ExerciseResult]) -> ExerciseResult | None:
        """Return an exercise's old result if it holds, given the new ones of those before it."""
        if name not in self._unchanged:
            return None
        same_helpers = all(
            each in self._before and _as_helper(self._before[each]) == _as_helper(result)
            for each, result in earlier.items()
        )
        return self._before[name] if same_helpers else None


def _as_helper(result: ExerciseResult) -> tuple[bool, bool]:
    """Return what later exercises depend on: whether it passed, and whether it was stopped."""
    return result.passed, any(finding.fatal for finding in result.findings)
