"""One check, ready to be run again and again without pytest."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from hypothesis.errors import UnsatisfiedAssumption

from autograder.checks.failures import Unusable
from autograder.execution.calls import Call
from autograder.execution.outcomes import Outcome
from autograder.suite.proxy import FixtureState
from autograder.suite.reference import shown_path
from autograder.values import wire
from autograder.values.compare import Misshapen

DROPPED = (Unusable, UnsatisfiedAssumption)
_NO_PASS = (AssertionError, Misshapen, pytest.fail.Exception, pytest.skip.Exception, *DROPPED)


@dataclass
class Case:
    """One example of a check, as one student met it."""

    log: list[tuple[Call, Outcome]]
    failure: BaseException | None = None

    @property
    def call(self) -> Call:
        return self.log[-1][0]

    @property
    def outcome(self) -> Outcome:
        return self.log[-1][1]


@dataclass
class Check:
    id: str
    title: str
    exercise: str
    points: float
    edge: bool  # counts only when the exercise's ordinary checks pass
    body: Callable[..., Any]
    fixtures: dict[str, Any]
    examples: list[bytes]
    script: list[Call] = field(default_factory=list)  # what it asked of the reference solution

    @property
    def place(self) -> tuple[Path, int]:
        code = inspect.unwrap(self.body).__code__
        return Path(code.co_filename), code.co_firstlineno

    @property
    def where(self) -> str:
        return f"{shown_path(self.place[0])}:{self.place[1]}"

    def attempt(self, example: bytes, student: FixtureState) -> Case:
        """An exception that the student's code did not cause is the check's bug, and propagates."""
        student.log, student.failure = [], None
        try:
            self.body(**self.fixtures, **wire.decode(example))
        except _NO_PASS as failure:
            return Case(student.log, failure)
        except Exception:
            if student.failure is None:
                raise
            return Case(student.log, student.failure)
        return Case(student.log)

    def rehearse(self, student: FixtureState) -> None:
        """Run with the solution as the student: drop unusable examples, and note the calls."""
        cases = {example: self.attempt(example, student) for example in self.examples}
        cases = {key: case for key, case in cases.items() if not isinstance(case.failure, DROPPED)}
        self.examples = list(cases)
        for case in cases.values():
            if case.failure:
                raise case.failure
        if not cases:
            raise ValueError("none of this check's examples is usable")
        calls = [call for case in cases.values() for call, _ in case.log]
        if self.exercise not in {call.name for call in calls}:
            raise ValueError(f"this check never calls student.{self.exercise}")
        self.script = [call for call in dict.fromkeys(calls) if call.repeatable]
