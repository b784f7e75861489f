"""One check, ready to be run again and again without pytest."""

import inspect
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from hypothesis.errors import UnsatisfiedAssumption

from autograder.assignment.model import shown_line
from autograder.checks.compare import comparisons
from autograder.checks.failures import Mismatch, Unusable
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import Outcome
from autograder.source.names import owner_of
from autograder.suite.baseline import Baseline
from autograder.suite.replies import FormMismatch, InvalidPart
from autograder.suite.state import CallFailed, Exchange, FixtureState, plain_value, summary
from autograder.suite.tracker import linked_in
from autograder.values import wire
from autograder.values.compare import Incomparable, Misshapen, comparable, flatten

DROPPED = (Unusable, UnsatisfiedAssumption)
_NO_PASS = (
    AssertionError,
    CallFailed,
    Misshapen,
    pytest.fail.Exception,
    pytest.skip.Exception,
    *DROPPED,
)
# A check that loops until the student's code converges must end even if that never happens.
MIN_CALLS_ALLOWED = 5_000
CALLS_ALLOWED_PER_DRY_RUN_CALL = 20


@dataclass
class Case:
    """One example of a check, as one student met it. A failure is about the last call."""

    log: list[Exchange]
    failure: BaseException | None = None
    form_mismatches: list[FormMismatch] = field(default_factory=list)  # let through when lenient

    @property
    def call(self) -> Call:
        return self.log[-1][0]

    @property
    def outcome(self) -> Outcome:
        return self.log[-1][1]


@dataclass
class Check:
    """An author's pytest function, with its fixtures set up and its examples drawn."""

    id: str
    title: str
    exercise: str
    points: float
    edge: bool  # counts only when the exercise's ordinary checks pass
    body: Callable[..., Any]
    fixtures: dict[str, Any]
    examples: list[bytes]  # each is the encoded arguments, by name
    calls: list[Call] = field(default_factory=list)  # what it asked of the solution
    script: list[Call] = field(default_factory=list)  # those calls that can be sent in advance
    max_calls: int = MIN_CALLS_ALLOWED  # in one example
    with_objects: set[bytes] = field(default_factory=set)  # examples that use the reference's
    slowest_example: float = 0.0  # seconds of CPU time, on the solution
    baseline: Baseline | None = None  # if the script is all that the check asks
    comparisons: list[Mismatch] = field(default_factory=list)  # in the dry run, until judged
    uses_reference: bool = False  # it asks for the solution to its own exercise
    formulas_with_state: set[str] = field(default_factory=set)  # by source
    has_state: bool = False  # its dry run changed something that had to be put back
    has_secret: bool = False  # no feedback or release may show its inputs

    @property
    def owner(self) -> str:
        """The name under which its calls reach the exercise: for a method, that of the class."""
        return owner_of(self.exercise)

    @property
    def place(self) -> tuple[Path, int]:
        code = inspect.unwrap(self.body).__code__
        return Path(code.co_filename), code.co_firstlineno

    @property
    def where(self) -> str:
        return shown_line(*self.place)

    def attempt(self, example: bytes, student: FixtureState) -> Case:
        """Run the check on one example.

        An exception that the student's code did not cause is the check's bug, and propagates.
        """
        return self._attempt(example, student, self.max_calls)

    def _attempt(self, example: bytes, student: FixtureState, max_calls: int | None) -> Case:
        case = zlib.crc32(example, zlib.crc32(self.id.encode()))
        student.begin(case, max_calls, live=example in self.with_objects)
        student.with_state = self.formulas_with_state
        failure: BaseException | None = None
        try:
            self.body(**self.fixtures, **wire.decode(example))
        except _NO_PASS as error:
            failure = _root_cause(error)
        except Exception as error:
            failure = _students_doing(error, student, is_dry_run=max_calls is None)
            if failure is None:
                raise
        if student.deferred:
            failure = student.blame(student.deferred[0])
        if isinstance(failure, AssertionError) and not isinstance(
            failure, CallFailed | FormMismatch
        ):
            self._point_at_own_variable(student)
        return Case(student.log, failure, student.form_mismatches)

    def _point_at_own_variable(self, student: FixtureState) -> None:
        """Where an assertion compares two variables, the feedback is about the exercise's."""
        own = [each for each in student.log if each[0].name == self.exercise]
        if own and own[-1][0].reads_variable:
            last = student.log[-1]
            if last[0].reads_variable and last is not own[-1]:
                student.log.append(own[-1])

    def dry_run(self, student: FixtureState) -> None:
        """Run with the solution as the student: drop unusable examples, and note the calls.

        An example in which one call builds on another is left out of the script. Its calls go one
        at a time, so that the student's objects meet exactly what the check does, in its order.
        """
        student.reset()
        usable = []
        self.comparisons = []
        replies: dict[Call, Outcome] = {}
        leeway = student.leeway = {}
        for example in self.examples:
            started = time.process_time()
            token = comparisons.set(self.comparisons)
            try:
                case = self._attempt(example, student, None)
            finally:
                comparisons.reset(token)
            self.slowest_example = max(self.slowest_example, time.process_time() - started)
            if isinstance(case.failure, DROPPED):
                continue
            if isinstance(case.failure, CallFailed):
                problem = AssertionError(summary(case.failure.fault))
                raise problem.with_traceback(case.failure.__traceback__)
            if case.failure:
                raise case.failure
            usable.append(example)
            self.has_secret |= student.has_secret
            calls = [call for call, _ in case.log]
            self.calls += calls
            replies.update(case.log)
            if not student.tracker.uses_results:
                self.script += calls
            if student.reference and student.reference.tracker.uses_objects:
                self.with_objects.add(example)
            if student.reference and self.owner in student.reference.names:
                self.uses_reference = True
            self.max_calls = max(self.max_calls, CALLS_ALLOWED_PER_DRY_RUN_CALL * len(calls))
        student.leeway = None
        if not usable:
            raise ValueError("none of this check's examples is usable")
        if self.owner not in {call.name for call in self.calls}:
            raise ValueError(f"this check never calls student.{self.owner}")
        self.examples = usable
        self.calls, self.script = _repeatable(self.calls), _repeatable(self.script)
        formulas = [each for call in replies for each in call.formulas]
        self.formulas_with_state = {each.source for each in formulas if each.has_state}
        self.has_state = student.reset() or not all(call.repeatable for call in replies)
        if len(self.script) == len(replies) and not self.has_state:
            self.baseline = Baseline(replies, leeway)


def _repeatable(calls: list[Call]) -> list[Call]:
    return [call for call in dict.fromkeys(calls) if call.repeatable]


def _students_doing(
    error: Exception, student: FixtureState, *, is_dry_run: bool
) -> Exception | None:
    """Return the failure behind an error in the check's own code, or None if the check is at fault.

    The check ran without error on the solution. So a reply that was unlike the solution's is taken
    to be the cause.
    """
    if student.invalid_parts:
        return student.invalid_parts[-1]._failure()  # type: ignore[no-any-return]
    if isinstance(error, Incomparable):
        if is_dry_run or all(comparable(plain_value(outcome)) for _, outcome in student.log):
            return None
        return AssertionError("It returns an object that cannot be compared.")
    if isinstance(error, ZeroDivisionError) and not (is_dry_run or student.suspect):
        gave_zero = any(0 in flatten(plain_value(outcome)) for _, outcome in student.log)
        return AssertionError("It gives a 0, and the check divides by 0.") if gave_zero else None
    return student.blame(student.suspect) if student.suspect else None


def _root_cause(failure: BaseException) -> BaseException:
    """Where an assertion compared an `InvalidPart`, return the failure that says why."""
    if isinstance(failure, Mismatch):
        for part in linked_in(failure.got):
            if isinstance(part, InvalidPart):
                return part._failure()
    return failure
