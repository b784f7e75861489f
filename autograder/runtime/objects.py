"""The results of earlier steps, kept alive so that later steps can use them.

A later step names an earlier step's result, or a part of it, by a `Link`. A link is a path and not
an address, so the same call can be put to the student's code, to the solution and to a named
mistake, and each finds its own object there. Only the results of the last few cases are kept.
"""

import inspect
import operator
import random
import sys
from collections.abc import Callable, Sized
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from autograder.runtime.drawing import axes_of
from autograder.runtime.outcomes import Step
from autograder.values import wire
from autograder.values.handles import Handle

MAX_CASES = 3  # the solution serves the student's case, the `reference` fixture's, and fixtures'
RandomState = tuple[Any, Any]
Path = tuple[Any, ...]  # indexes and keys, from the outside in

# Two parts that no path leads to: what the step drew, whatever it returned.
AXES = b"axes"
FIGURE = b"figure"
_PREFIX = "@"
CLASS_NAMES = "<classes>"  # read as an attribute, it names an object's class and its bases
_SIGNS = ("lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "neg", "abs", "contains")
# Called as methods, these go through Python's own operators, so that `a > b` may use `b.__lt__`.
OPERATORS: dict[str, Callable[..., Any]] = {"__str__": str, "__repr__": repr}
OPERATORS |= {f"__{name}__": getattr(operator, name) for name in _SIGNS}


class Sort(StrEnum):
    """What a check can do with an object that stayed behind. A new handle's key starts so."""

    ROUTINE = "routine"  # call it
    COLLECTION = "collection"  # also take its length, index it and loop over it
    OBJECT = "object"


def sort_of(value: Any) -> Sort:
    if inspect.isroutine(value):
        return Sort.ROUTINE
    return Sort.COLLECTION if isinstance(value, Sized) else Sort.OBJECT


class Link(NamedTuple):
    """The result of the step with this serial, or the part of it at an encoded path."""

    serial: int
    part: bytes = b""

    @classmethod
    def to(cls, serial: int, path: Path) -> "Link":
        return cls(serial, wire.encode(path) if path else b"")

    @classmethod
    def carried_by(cls, handle: Handle) -> "Link | None":
        """Return the link in a handle that was passed as an argument, if it holds one."""
        if not handle.key.startswith(_PREFIX):
            return None
        serial, _, part = handle.key.removeprefix(_PREFIX).partition(":")
        return cls(int(serial), bytes.fromhex(part))

    @property
    def is_drawing(self) -> bool:
        return self.part in (AXES, FIGURE)

    @property
    def path(self) -> Path:
        return wire.decode(self.part) if self.part and not self.is_drawing else ()

    def handle(self, type_name: str = "object", *, can_call: bool = False) -> Handle:
        """Make the handle as which this link travels."""
        return Handle(type_name, can_call, f"{_PREFIX}{self.serial}:{self.part.hex()}")


def follow(value: Any, path: Path) -> Any:
    """Return the part of a value that a path leads to."""
    for key in path:
        value = value[key]
    return value


@dataclass(slots=True)
class StepResult:
    """The result of one step."""

    step: Step
    result: Any
    figure: Any  # what it drew, or None
    random_state: RandomState | None  # from just before it ran
    last_used_by: int  # the serial of the latest call that may have changed the result
    arguments: list[Any]  # as it left them


class CaseResults(dict[int, StepResult]):
    """The results of one case, by serial."""

    def find(self, link: Link) -> Any:
        """Return the object that a link names."""
        kept = self[link.serial]
        if link.part == AXES:
            return axes_of(kept.result, kept.figure)
        return kept.figure if link.part == FIGURE else follow(kept.result, link.path)

    def stand_after(self, history: tuple[Step, ...]) -> bool:
        """Tell whether each step's result is kept, and no other call has used it since."""
        serials = {step.serial for step in history}
        return all(
            (kept := self.get(step.serial)) and kept.step == step and kept.last_used_by in serials
            for step in history
        )

    def note_raised(self, step: Step) -> None:
        """Keep a step that has no result, as a later history will have it."""
        self[step.serial] = StepResult(
            replace(step, raised=True), None, None, None, step.serial, []
        )

    def mark_used(self, history: tuple[Step, ...], by: Step) -> None:
        for step in history:
            self[step.serial].last_used_by = by.serial


class RecentCases:
    """The kept results of the last few cases. Older ones are released."""

    def __init__(self) -> None:
        self._cases: dict[int, CaseResults] = {}

    def results_of(self, case: int) -> CaseResults:
        results = self._cases[case] = self._cases.pop(case, CaseResults())
        if len(self._cases) > MAX_CASES:
            del self._cases[next(iter(self._cases))]
        return results


def random_state() -> RandomState:
    """Return the state of the two global random generators."""
    return random.getstate(), np.random.get_state()


def restore_random_state(state: RandomState) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])


def reseed() -> None:
    """Seed the global random generators, so that every run starts alike."""
    random.seed(0)
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


def reseed_if_used() -> bool:
    """Leave the generators as `reseed` does, and tell whether they were in another state."""
    is_used = _sample() != _sample_when_seeded("torch" in sys.modules)
    if is_used:
        reseed()
    return is_used


def _sample() -> tuple[Any, ...]:
    """Return a value that shows the generators' state, and seed again those it draws from."""
    drawn = random.random(), np.random.random()  # far quicker than reading their state
    random.seed(0)
    np.random.seed(0)
    torch = sys.modules.get("torch")
    return drawn, torch and torch.get_rng_state().numpy().tobytes()


@cache
def _sample_when_seeded(with_torch: bool) -> tuple[Any, ...]:
    reseed()
    return _sample()
