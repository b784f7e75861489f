"""What the rules of the diagnosis look at, and what they conclude."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from autograder.diagnosis.named import Mistake
from autograder.execution.calls import Call, Respondent
from autograder.suite.check import Check


class Cause(NamedTuple):
    name: str
    message: str


@dataclass(frozen=True)
class Sample:
    """One call, what it returned, and what it should have."""

    call: Call
    got: Any
    expected: Any
    failed: bool


@dataclass(frozen=True)
class Context:
    check: Check
    student: Respondent
    reference: Respondent | None
    definitions: dict[str, Any]
    mistakes: list[Mistake]  # those listed for this exercise
    slips: Callable[[], list[Mistake]]  # slow to make, and seldom needed

    def parameter_names(self, call: Call, step: int = -1) -> list[str]:
        asked = call.steps[step]
        count = len(asked.arguments or ()) - len(asked.keywords)
        function = self.definitions.get(call.name)
        try:
            if asked.target is None:
                names = list(inspect.signature(function).parameters)  # type: ignore[arg-type]
            else:
                names = list(inspect.signature(getattr(function, asked.name)).parameters)[1:]
        except (TypeError, ValueError, AttributeError):
            names = []
        unnamed = [f"argument_{index + 1}" for index in range(len(names), count)]
        return [*(names + unnamed)[:count], *asked.keywords]
