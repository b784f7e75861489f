"""Tells whether a mutant that keeps full marks simply is the solution, written another way.

`reshape(-2)` does what `reshape(-1)` does, and no author should have to say so. Both versions are
run on many fresh inputs, and on inputs that make their comparisons tie. This is evidence and no
proof, so any doubt leaves the mutant to the author. It runs in a worker.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from autograder.audit.variations import Variations, constants_in
from autograder.audit.watching import WatchedCode
from autograder.checks.failures import ATOL, RTOL
from autograder.diagnosis.mutants import Mutant
from autograder.execution.calls import Call, Respondent
from autograder.execution.kept import reseed
from autograder.execution.outcomes import FaultKind, Outcome
from autograder.grading.workbench import Workbench
from autograder.suite.state import plain_value
from autograder.values.compare import agrees, all_finite, comparable
from autograder.values.handles import handle_of

FRESH_INPUTS = 400
TRIES_AT_A_TIE = 2  # after each fresh input
MIN_AGREEING = 100  # distinct inputs that reach the changed line, and give a finite result
SECONDS = 0.5  # for one call
MAX_OVERRUNS = 6


class _Doubt(Exception):
    """The two versions differ, or cannot be compared."""


def equals_solution(bench: Workbench, solution: str, mutant: Mutant) -> int:
    """Return the number of fresh inputs that show a mutant to equal the solution, or else 0."""
    original = ast.unparse(ast.parse(solution))
    before, after = original.split("\n"), mutant.source.split("\n")
    changed = [
        n for n, pair in enumerate(zip(before, after, strict=False), 1) if pair[0] != pair[1]
    ]
    if len(changed) != 1 or len(before) != len(after):
        return 0
    calls = [call for check in bench.suite.checks for call in check.calls]
    calls = [call for call in calls if call.steps[-1].arguments is not None]  # no mere reads
    if mutant.function in bench.job.assignment.exercises:
        calls = [call for call in calls if call.name == mutant.function]
    with suppress(Exception):  # after any difference or error, the two are not shown to be equal
        sources = original, mutant.source
        namespace = bench.reference.namespace
        watches = [
            WatchedCode(source, mutant.function, changed[0], namespace) for source in sources
        ]
        return _Comparison(watches, Variations(constants_in(*sources))).run(calls)
    return 0


class _Comparison:
    """Puts the same varied calls to the solution and to a mutant."""

    def __init__(self, watches: list[WatchedCode], variations: Variations) -> None:
        self._watches = watches
        self._variations = variations
        self._versions = [Respondent.of(watch.namespace, SECONDS) for watch in watches]
        self._cases = count(1)
        self._agreeing: set[tuple[tuple[bytes, ...] | None, ...]] = set()
        self._overruns = 0

    def run(self, calls: list[Call]) -> int:
        variations = self._variations
        for _ in range(FRESH_INPUTS):
            call = variations.of(variations.pick(calls))
            near_misses = self._compare(call)
            for _ in range(TRIES_AT_A_TIE if near_misses else 0):
                self._compare(variations.towards_tie(call, *variations.pick(near_misses)))
        thorough = all(watch.was_thorough for watch in self._watches)
        return len(self._agreeing) if thorough and len(self._agreeing) >= MIN_AGREEING else 0

    def _compare(self, call: Call) -> list[tuple[float, float]]:
        """Raise _Doubt unless both agree on a call. Return the comparisons that did not tie."""
        solution_watch = self._watches[0]
        reached_before, solution_watch.reached = solution_watch.reached, set()
        for watch in self._watches:
            watch.near_misses = []
        usable = [self._agree_on(each) for each in self._with_state(call)]
        if all(usable) and solution_watch.reached:
            self._agreeing.add(tuple(step.arguments for step in call.steps))
        solution_watch.reached |= reached_before
        return [pair for watch in self._watches for pair in watch.near_misses]

    def _with_state(self, call: Call) -> Iterator[Call]:
        """Yield a call as a case of its own. For a class, also read all that its object holds."""
        case = next(self._cases)
        call = Call(tuple(replace(step, case=case) for step in call.steps), call.callables)
        root = call.root
        yield call
        if isinstance(self._watches[0].namespace.get(root.name), type):
            yield call.then("__dict__", None, {}, root.serial, case=case)

    def _agree_on(self, call: Call) -> bool:
        """Raise _Doubt on a difference. Return whether the agreement tells anything."""
        expected, got = (self._ask(version, call) for version in self._versions)
        if expected.fault and expected.fault.kind == FaultKind.CPU:
            self._overruns += 1
            if self._overruns > MAX_OVERRUNS:
                raise _Doubt
            return False
        if expected.fault or got.fault:
            if _fault_type(expected) != _fault_type(got):
                raise _Doubt
            return False
        value = plain_value(expected)
        if (handle := handle_of(value)) and handle.type_name == call.name and expected == got:
            return True  # the object itself, from its class or a method. Its state is read next
        # Any other object, a figure or a changed argument could hide a difference.
        if not comparable(value) or expected.drew or expected.changed or got.changed:
            raise _Doubt
        if not agrees(plain_value(got), value, RTOL, ATOL, exact_shape=True):
            raise _Doubt
        return all_finite(value)

    def _ask(self, version: Respondent, call: Call) -> Outcome:
        reseed()
        return version.fetch([call])[0]


def _fault_type(outcome: Outcome) -> tuple[str, str] | None:
    return (outcome.fault.kind, outcome.fault.type_name) if outcome.fault else None
