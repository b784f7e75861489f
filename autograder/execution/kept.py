"""The results of earlier steps, kept alive so that later steps can use them."""

import random
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograder.execution.drawing import axes_of
from autograder.execution.links import AXES, FIGURE, Link, follow
from autograder.execution.outcomes import Step

MAX_CASES = 3  # the solution serves the student's case, the `reference` fixture's, and fixtures'
RandomState = tuple[Any, Any]


@dataclass(slots=True)
class Kept:
    """The result of one step."""

    step: Step
    result: Any
    figure: Any  # what it drew, or None
    random_state: RandomState | None  # from just before it ran
    last_used_by: int  # the serial of the latest call that may have changed the result


class KeptResults(dict[int, Kept]):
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

    def mark_used(self, history: tuple[Step, ...], by: Step) -> None:
        for step in history:
            self[step.serial].last_used_by = by.serial


class RecentCases:
    """The kept results of the last few cases. Older ones are released."""

    def __init__(self) -> None:
        self._cases: dict[int, KeptResults] = {}

    def results_of(self, case: int) -> KeptResults:
        results = self._cases[case] = self._cases.pop(case, KeptResults())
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


def random_fingerprint() -> tuple[Any, ...]:
    """Return a value that changes whenever a generator that `reseed` seeds is used."""
    _, numpy_key, *numpy_position = np.random.get_state()
    torch = sys.modules.get("torch")
    torch_state = torch and torch.get_rng_state().numpy().tobytes()
    return random.getstate(), np.asarray(numpy_key).tobytes(), numpy_position, torch_state
