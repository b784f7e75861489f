"""Calls as data, and whoever answers them: a sandbox, a local namespace or a recording."""

import hashlib
import uuid
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograder.checks.formulas import Formula
from autograder.execution.invoke import Functions
from autograder.execution.outcomes import MAX_CALLS, Fault, Outcome, Step, encode_message
from autograder.execution.stops import Stopped
from autograder.values import wire

MAX_KEPT = 50_000


@dataclass(frozen=True)
class Call:
    steps: tuple[Step, ...] = ()
    callables: dict[str, wire.AnyCallable] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return self.steps[0].name

    @property
    def title(self) -> str:
        """The function, or the method that is called last."""
        last = self.steps[-1]
        return f"{self.name}.{last.name}" if last.target is not None and last.name else self.name

    @property
    def repeatable(self) -> bool:
        """A formula always gives the same answers. Any other callable may count its calls."""
        return all(isinstance(function, Formula) for function in self.callables.values())

    @property
    def size(self) -> int:
        return sum(len(each) for step in self.steps for each in step.arguments or ())

    def then(
        self, name: str, args: Iterable[Any], kwargs: dict[str, Any], target: int | None
    ) -> "Call":
        """This call with one more step."""
        callables = dict(self.callables)

        def register(function: wire.AnyCallable) -> str:
            key = function.key if isinstance(function, Formula) else uuid.uuid4().hex
            callables[key] = function
            return key

        encoded = tuple(wire.encode(each, register) for each in (*args, *kwargs.values()))
        return Call((*self.steps, Step(name, encoded, tuple(kwargs), target)), callables)

    def arguments(self, step: int = -1) -> list[Any]:
        encoded = self.steps[step].arguments or ()
        return [wire.decode(each, self.callables.__getitem__) for each in encoded]

    def with_argument(self, position: int, value: Any) -> "Call":
        *before, last = self.steps
        encoded = list(last.arguments or ())
        encoded[position] = wire.encode(value)
        changed = Step(last.name, tuple(encoded), last.keywords, last.target)
        return Call((*before, changed), self.callables)


Answerer = Callable[[list[Call]], list[Outcome]]


def digest(message: Any) -> bytes:
    return hashlib.sha256(encode_message(message)).digest()[:16]


class Respondent:
    """Asks each question once. After a fatal fault it asks no more."""

    def __init__(self, answer: Answerer) -> None:
        self._answer = answer
        self.known: dict[Call, Outcome] = {}
        self.stop: tuple[Call, Outcome] | None = None

    @classmethod
    def of(cls, namespace: dict[str, Any]) -> "Respondent":
        """For the author's own code, which runs in this process."""
        return cls(in_process(Functions(namespace)))

    def ask(self, call: Call) -> Outcome:
        if (outcome := self.known.get(call)) is None:
            if len(self.known) > MAX_KEPT:
                self.known.clear()
            outcome = self.fetch([call])[0]
        return outcome

    def fetch(self, calls: list[Call]) -> list[Outcome]:
        """Many calls in one request."""
        if len(calls) > MAX_CALLS:
            return self.fetch(calls[:MAX_CALLS]) + self.fetch(calls[MAX_CALLS:])
        try:
            outcomes = [] if self.stop or not calls else self._answer(calls)
        except Stopped as stopped:
            culprit = calls[stopped.index if 0 <= stopped.index < len(calls) else 0]
            self.stop = culprit, Outcome(fault=stopped.fault)
        if self.stop:
            return [self.stop[1]] * len(calls)
        self.known.update(zip(calls, outcomes, strict=True))
        return outcomes


def in_process(functions: Functions) -> Answerer:
    """For the author's code in the grader, and for students' code on their own machines."""

    def answer_one(call: Call) -> Outcome:
        keys = {id(function): key for key, function in call.callables.items()}
        return functions.perform(
            call.steps, call.callables.__getitem__, lambda function: keys.get(id(function), "")
        )

    def answer(calls: list[Call]) -> list[Outcome]:
        with redirect_stdout(functions.output), np.errstate(all="ignore"):
            return [answer_one(call) for call in calls]

    return answer


def from_recording(*tables: dict[bytes, Outcome]) -> Answerer:
    unknown = Outcome(fault=Fault("missing"))

    def look_up(key: bytes) -> Outcome:
        return next((table[key] for table in tables if key in table), unknown)

    return lambda calls: [look_up(digest(call.steps)) for call in calls]
