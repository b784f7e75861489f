"""Writes a check that tells a surviving mutant from the solution, for the author to paste.

It runs in a worker.
"""

import ast
import textwrap
import zlib

import numpy as np

from autograder.audit.equivalence import differing_calls
from autograder.audit.mutants import Mutant
from autograder.checks.failures import ATOL, RTOL
from autograder.diagnosis.evidence import Context
from autograder.diagnosis.pasting import lines_for
from autograder.engines.engine import CheckEngine
from autograder.runtime.calls import Call, Respondent
from autograder.suite.check import Check
from autograder.suite.state import plain_value
from autograder.values.compare import agrees, flatten
from autograder.values.printing import imports_for, literal
from autograder.values.readings import is_reading

MAX_CHARACTERS = 1500


def telling_check(engine: CheckEngine, solution: str, mutant: Mutant, exercise: str) -> str:
    """Return a check that the solution passes and the mutant fails, or "" if none is found.

    `exercise` is the one that the mutant changes, or "" if it changes a helper.
    """
    if exercise in engine.job.lesson.variables:
        return _as_check(exercise, [], f"assert_matches(student.{exercise}, reference.{exercise})")
    checks = [each for each in engine.suite.checks if exercise in ("", each.exercise)]
    own = {call: check for check in checks if not check.has_secret for call in check.calls}
    own = {
        call: check for call, check in own.items() if call.name == check.owner and _is_plain(call)
    }
    found = []
    for call, seed, expected, got in differing_calls(engine, solution, mutant, list(own)):
        only_shape = not got.fault and agrees(plain_value(got), plain_value(expected), RTOL, ATOL)
        text = _written(engine, own[seed], call, ", exact_shape=True" * only_shape)
        if 0 < len(text) <= MAX_CHARACTERS:
            found.append((_leaves_range(call, list(own)), len(text), text))
    return min(found)[2] if found else ""


def _is_plain(call: Call) -> bool:
    """A figure, a gradient or a changed argument is read by an assertion that we cannot write."""
    return not (call.reads_figure or is_reading(call.steps[-1].name))


def _leaves_range(call: Call, usual: list[Call]) -> int:
    """Count the arguments with a sign that the checks never give them: those may be forbidden."""

    def signs(calls: list[Call], position: int) -> set[float]:
        values = (each.arguments()[position : position + 1] for each in calls)
        return {float(sign) for each in values for sign in np.sign(flatten(tuple(each)))}

    alike = [each for each in usual if each.title == call.title]
    positions = range(len(call.arguments()))
    return sum(not signs([call], each) <= signs(alike, each) for each in positions)


def _written(engine: CheckEngine, check: Check, call: Call, options: str) -> str:
    name, arguments = call.name, call.arguments()
    imports = ["import numpy as np"]
    if len(call.steps) == 1 and not call.steps[0].keywords:
        at = ", ".join(map(literal, arguments)) + "," * (len(arguments) == 1)
        body = f"at = ({at})\nassert_matches(student.{name}, reference.{name}, at=at{options})"
        return _as_check(check.exercise, imports + imports_for(arguments), body)
    namespace = engine.reference.namespace
    lines = lines_for(call, Context(check, Respondent.of(namespace), None, namespace, []))
    if not lines:
        return ""
    *steps, last = map(ast.unparse, ast.parse(lines).body)
    inner = textwrap.indent("\n".join([*steps, f"return {last}"]), "    ")
    compared = f"assert_matches(result(student.{name}), result(reference.{name}){options})"
    return _as_check(check.exercise, imports, f"def result({name}):\n{inner}\n{compared}")


def _as_check(exercise: str, imports: list[str], body: str) -> str:
    imports = [each for each in imports if "np." in body or each != "import numpy as np"]
    return "\n".join(
        [
            *imports,
            "from autograder.checks import assert_matches",
            f'@pytest.mark.points(1, exercise="{exercise}")',
            f"def test_case_{zlib.crc32(body.encode()) % 10_000}(student, reference):",
            textwrap.indent(body, "    "),
        ]
    )
