"""What a check sees as `student` and `reference`."""

import builtins
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np

from autograder.checks.calling import Arguments, Watched
from autograder.checks.failures import Mismatch
from autograder.execution.calls import Call, Respondent
from autograder.execution.outcomes import Fault, Outcome, Step
from autograder.values import wire
from autograder.values.compare import Misshapen, conform, flatten

T = TypeVar("T")
_EXPECTABLE = ("ValueError", "TypeError", "LookupError", "KeyError", "IndexError")


class CallFailed(AssertionError):
    """The student's function gave no value."""


@dataclass
class FixtureState:
    """Who answers for a fixture at the moment, and what they have been asked."""

    respondent: Respondent | None = None
    solution: Respondent | None = None  # the reference, on the student's side
    is_solution: bool = False
    log: list[tuple[Call, Outcome]] = field(default_factory=list)
    failure: AssertionError | None = None
    kept: dict[Hashable, Any] = field(default_factory=dict)

    def ask(self, call: Call) -> Outcome:
        if self.respondent is None:
            raise RuntimeError("call `student` in the check itself, not in a fixture")
        outcome = self.respondent.ask(call)
        if not self.is_solution:
            self.log.append((call, outcome))
        if fault := outcome.fault:
            if self.is_solution:
                raise RuntimeError(f"the reference's {call.name} failed: {_summary(fault)}")
            raise self.failed(_failure_type(fault.type_name)(_summary(fault)))
        return outcome

    def failed(self, failure: AssertionError) -> AssertionError:
        self.failure = failure
        return failure


def _summary(fault: Fault) -> str:
    where = f" (line {fault.frames[-1].line})" if fault.frames else ""
    return f"{fault.type_name or fault.kind} {fault.text}{where}"


@cache
def _failure_type(name: str) -> type[CallFailed]:
    """So that `pytest.raises(ValueError)` sees the student's ValueError."""
    if name not in _EXPECTABLE:
        return CallFailed
    return type("CallFailed", (CallFailed, getattr(builtins, name)), {})


class Module:
    def __init__(self, side: FixtureState) -> None:
        self._side = side

    def __getattr__(self, name: str) -> "RemoteFunction":
        if name.startswith("_"):
            raise AttributeError(name)
        return RemoteFunction(self._side, name)


@dataclass
class History:
    """Everything done so far to an object, and to the objects that came from it."""

    call: Call = field(default_factory=Call)


class RemoteFunction(Watched):
    def __init__(
        self,
        side: FixtureState,
        name: str,
        history: History | None = None,
        target: int | None = None,
    ) -> None:
        self._side = side
        self._name = name
        self._history = history
        self._target = target

    def _perform(self, args: Arguments, kwargs: dict[str, Any]) -> tuple[Call, Outcome, Any]:
        history = self._history or History()
        call = history.call.then(self._name, args, kwargs, self._target)
        outcome = self._side.ask(call)
        history.call = call
        return call, outcome, _value(self._side, outcome, history)

    def raw(self, *args: Any, **kwargs: Any) -> Any:
        return self._perform(args, kwargs)[2]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call, _, value = self._perform(args, kwargs)
        return _in_expected_form(self._side, call, value)

    def changes(self, *args: Any) -> tuple[int, ...]:
        """Leaves an object as it was, so that it keeps in step with the reference's."""
        call = (self._history or History()).call.then(self._name, args, {}, self._target)
        return tuple(i for i in self._side.ask(call).changed if 0 <= i < len(args))

    def remember(self, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
        if not self._side.is_solution or self._history:
            return compute()
        key = (purpose, Call().then(self._name, at, {}, None))
        if key not in self._side.kept:
            self._side.kept[key] = compute()
        return self._side.kept[key]  # type: ignore[no-any-return]


class Remote:
    """An object, or a returned function, that stays on its own side."""

    def __init__(self, side: FixtureState, history: History, type_name: str) -> None:
        self._side = side
        self._history = history
        self._index = len(history.call.steps) - 1
        self.type_name = type_name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        past = self._history.call
        call = Call((*past.steps, Step(name, None, (), self._index)), past.callables)
        value = _value(self._side, self._side.ask(call), History(call))
        if isinstance(value, Remote):
            return RemoteFunction(self._side, name, self._history, self._index)
        return _in_expected_form(self._side, call, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return RemoteFunction(self._side, "", self._history, self._index)(*args, **kwargs)


def plain_value(outcome: Outcome) -> Any:
    try:
        return wire.decode(outcome.value)
    except wire.WireError:
        return wire.Opaque("unreadable data")


def _value(side: FixtureState, outcome: Outcome, history: History) -> Any:
    value = plain_value(outcome)
    return Remote(side, history, value.type_name) if isinstance(value, wire.Opaque) else value


def _in_expected_form(side: FixtureState, call: Call, value: Any) -> Any:
    """A check's arithmetic must never meet None, nan or a wrong shape, and be blamed for it."""
    if side.solution is None or not call.repeatable or (due := side.solution.ask(call)).fault:
        return value
    expected = plain_value(due)
    if isinstance(expected, wire.Opaque):
        if isinstance(value, Remote):
            return value
        raise side.failed(Mismatch(value, expected))
    if expected is None:
        return value
    try:
        conformed = conform(value, expected)
    except Misshapen:
        raise side.failed(Mismatch(value, expected)) from None
    if not np.isfinite(flatten(conformed)).all() and np.isfinite(flatten(expected)).all():
        raise side.failed(Mismatch(value, expected))
    return conformed
