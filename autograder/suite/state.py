"""What stands behind the `student` and `reference` fixtures while a check runs."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autograder.checks.calling import forget_as_returned
from autograder.runtime.calls import Cache, Call, Respondent, recording_key
from autograder.runtime.faults import class_like
from autograder.runtime.objects import reseed, reseed_if_used
from autograder.runtime.outcomes import Fault, FaultKind, Outcome
from autograder.suite.tracker import CallTracker
from autograder.values import wire
from autograder.values.handles import Handle
from autograder.values.snapshot import Snapshot

Exchange = tuple[Call, Outcome]
MAX_FAILURE_TYPES = 256


class CallFailed(Exception):
    """The student's function gave no value. A subclass has the type of what it raised, too."""

    fault: Fault


class _CallFailedAssertion(CallFailed, AssertionError):
    """A failed call is a failed assertion, unless an AssertionError is what the check expects."""


class DeferredFailure(NamedTuple):
    """Something wrong with one reply, which may or may not come to fail the check."""

    failure: Exception
    exchange: Exchange


@dataclass
class FixtureState:
    """Who answers for a fixture at the moment, and what they have been asked in this example."""

    respondent: Respondent | None = None
    solution: Respondent | None = None  # tells the form that the student's results should have
    is_solution: bool = False  # this is the `reference` fixture
    variables: Collection[str] = ()  # the names that are values, and not functions
    reference: "FixtureState | None" = None  # the other fixture, which starts examples with this
    leeway: dict[Call, float] | None = None  # noted by the assertions, during a dry run
    kept: Cache[Hashable, Any] = field(default_factory=Cache)  # see `RemoteFunction.remember`
    with_state: Collection[str] = ()  # the sources of this check's formulas that have a state
    has_failed: bool = False  # this student, in some exercise
    lenient: bool = False  # a result without the solution's form reaches the check unchanged
    wrap: Callable[[Call, Any], Any] | None = None  # applied to each result, in a trial

    def __post_init__(self) -> None:
        self._failure_types: dict[Hashable, type[Exception]] = {}
        self._snapshot: Snapshot | None = None
        self.restorations = 0  # how often `reset` has found a change
        self.begin(0)

    def take_snapshot(self, roots: list[dict[str, Any]]) -> None:
        """Note the state of the checks and the solution, for `reset` to return to."""
        self._snapshot = Snapshot(roots)
        self._snapshot.restore()
        reseed()

    def reset(self) -> bool:
        """Put the checks, the solution and the global random generators back as they were loaded.

        Tell whether anything had changed. If so, what the solution has answered in the meantime
        may depend on that, and is forgotten.
        """
        if self._snapshot is None:
            return False
        changed = self._snapshot.restore() | reseed_if_used()
        self.restorations += changed
        assert self.solution and self.reference
        self.solution.reset(keep=not changed)
        self.reference.kept.settle(keep=not changed)
        return changed

    def begin(self, case: int, max_calls: int | None = None, *, live: bool = False) -> None:
        """Start an example. `case` is a number that no other example has.

        The reference's replies are usually kept between students. With `live` it is run afresh: an
        object that had to be rebuilt might not be the one that the kept replies came from.
        """
        self.tracker = CallTracker(case)
        forget_as_returned()
        self.log: list[Exchange] = []
        self.names: set[str] = set()  # of all that was asked for
        self.has_secret = False  # the example has handed over secret data
        self.suspect: DeferredFailure | None = None  # to blame if the check itself raises an error
        self.invalid_parts: list[Any] = []  # the parts that did not fit, and were not passed back
        self.form_mismatches: list[Any] = []  # what `lenient` has let through
        self.deferred: list[DeferredFailure] = []  # these fail the example, even if it passes
        self._max_calls = max_calls
        self._live = live and self.is_solution
        if self._live:
            reseed()
        if self.reference:
            self.reference.begin(-case, live=live)

    def release(self) -> None:
        """Let go of the last student's replies, which may be large, and leave no trace of them."""
        self.respondent = None
        self.has_failed = False
        self.begin(0)
        self.reset()

    def ask(self, call: Call) -> Outcome:
        """Make a call. If it gives no value, raise what the check should see."""
        if self.respondent is None:
            raise RuntimeError("call `student` in the check itself, not in a fixture")
        if len(self.log) == self._max_calls:
            raise AssertionError(f"It was still unfinished after {len(self.log):,} calls.")
        for each in call.formulas if self.with_state else ():
            # Even if this student never calls it: the solution must not then do so for them.
            each.has_state |= each.source in self.with_state
        outcome = self.respondent.fetch([call])[0] if self._live else self.respondent.ask(call)
        self.names.add(call.name)
        if not self.is_solution:
            self.log.append((call, outcome))
        if outcome.fault is None:
            return outcome
        if self.is_solution:
            raise RuntimeError(f"the reference's {call.name} failed: {summary(outcome.fault)}")
        raise self._failure(call, outcome, outcome.fault)

    def just_asked(self, call: Call) -> Outcome | None:
        """Return the last outcome, if that was a value for the same function and arguments."""
        if not self.log or len(call.steps) > 1:
            return None
        last, outcome = self.log[-1]
        is_same = recording_key(last) == recording_key(call)
        return outcome if is_same and not outcome.fault else None

    def solution_outcome(self, call: Call) -> Outcome | None:
        """Return what the solution gives for a call, or None if there is no asking it."""
        return self.solution.ask(call) if self.solution and call.repeatable else None

    def blame(self, deferred: DeferredFailure) -> Exception:
        """Make this call the one that the feedback shows, and return the error to raise."""
        if not self.log or self.log[-1][0] is not deferred.exchange[0]:
            self.log.append(deferred.exchange)
        self.suspect = deferred
        return deferred.failure

    def _failure(self, call: Call, outcome: Outcome, fault: Fault) -> Exception:
        """Make the exception for a fault, of a type that `pytest.raises` recognises."""
        right = self.solution_outcome(call)
        expected = right.fault.ancestors if right and right.fault else ()
        base = CallFailed if "builtins.AssertionError" in expected else _CallFailedAssertion
        key = base, fault.ancestors
        if key not in self._failure_types:
            if len(self._failure_types) > MAX_FAILURE_TYPES:
                self._failure_types.clear()
            self._failure_types[key] = class_like(fault.ancestors, base)
        text = fault.text if fault.kind == FaultKind.RAISED else summary(fault)
        failure = self._failure_types[key](text)
        vars(failure)["fault"] = fault
        deferred = DeferredFailure(failure, (call, outcome))
        if _could_pass_unnoticed(set(fault.ancestors), set(expected)):
            self.deferred.append(deferred)
        if right and right.fault and (expected, right.fault.text) == (fault.ancestors, fault.text):
            return failure  # the solution raises the same, so it explains no later error
        return self.blame(deferred)


def _could_pass_unnoticed(raised: set[str], expected: set[str]) -> bool:
    """Tell whether a check might swallow a failure that is not the exception it waits for.

    A StopIteration quietly ends a loop over `map`. A stub's NotImplementedError is a RuntimeError,
    and a function that is missing, and so raised nothing, still fails with an Exception.
    """
    unexpected = raised - expected
    if "builtins.StopIteration" in unexpected:
        return True
    return bool(expected) and ("builtins.NotImplementedError" in unexpected or not raised)


def summary(fault: Fault) -> str:
    """Put a fault in one line, for an author."""
    if fault.kind == FaultKind.CPU:
        return f"it was stopped after {fault.text} s of CPU time"
    last = fault.frames[-1] if fault.frames else None
    file = f"{last.place}:" if last and last.place.endswith(".py") else "line "
    where = f" ({file}{last.line})" if last else ""
    if last and fault.type_name == "AssertionError" and not fault.text:
        return f"`{last.code}` fails{where}"
    return f"{fault.type_name or fault.kind} {fault.text}".strip() + where


def plain_value(outcome: Outcome) -> Any:
    """Decode the value of an outcome. Bytes that are no value become a handle that says so."""
    try:
        return wire.decode(outcome.value)
    except wire.WireError:
        return Handle("unreadable data")
