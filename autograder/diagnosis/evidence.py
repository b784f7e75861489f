"""What the rules of the diagnosis look at, and what they conclude."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autograder.diagnosis.named import Align, Mistake
from autograder.runtime.calls import Call, Respondent
from autograder.suite.check import Check

MIN_EVIDENCE = 3  # distinct values or samples, before a pattern is more than chance
MAX_CHANCE = 0.001  # that a pattern which is told, such as an order, is there by accident


class Cause(NamedTuple):
    """Why an answer is wrong."""

    name: str  # by which the class report and the JSON know it
    message: str


@dataclass(frozen=True)
class Sample:
    """One call, what it returned, and what it should have."""

    call: Call
    got: Any
    expected: Any
    failed: bool
    align: Align | None = None


@dataclass(frozen=True)
class Context:
    """What a rule may consult beside the failing calls."""

    check: Check
    student: Respondent
    solution: Respondent | None  # on a student's machine, a recording of it
    definitions: dict[str, Any]  # where parameter names are looked up
    mistakes: list[Mistake]  # those listed for this exercise
    stub_modules: Mapping[str, list[str]] = field(default_factory=dict)  # with their exercises
    may_quote: bool = True  # a message may hold keys and values of the right result

    def parameter_names(self, call: Call) -> list[str]:
        """A name for each argument of a call's last step, made up where none can be found."""
        asked = call.steps[-1]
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


def has_many_digits(number: float) -> bool:
    """Whether a number is hard to hit by chance, as one of three digits or fewer is not."""
    return bool(number != float(f"{number:.3g}"))


def part_at(position: int) -> str:
    """What a student calls one part of a tuple, as "second value"."""
    ordinals = ("first", "second", "third", "fourth")
    return f"{ordinals[position]} value" if position < len(ordinals) else f"value at [{position}]"


def data_shape(arguments: list[Any]) -> tuple[int, ...]:
    """The shape of the last argument with the most axes, which in most signatures is the data."""
    shapes = [each.shape for each in arguments if isinstance(each, np.ndarray)]
    return max(reversed(shapes), key=len, default=())
