"""Failures as data, which the diagnosis puts into words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograder.values.compare import Misshapen, conform

RTOL = 1e-5
ATOL = 1e-6

Path = tuple[list[int], list[float]]  # steps, and the loss after that many
LossPaths = tuple[Path, Path]  # the student's, and the expected


@dataclass(eq=False)
class Mismatch(AssertionError):
    """The last call returned `got`, where `expected` was due."""

    got: Any
    expected: Any
    exact_shape: bool = False
    rtol: float = RTOL
    atol: float = ATOL
    origin: str = "expected"  # what the expected value is, for a reader
    kink: bool = False  # many values are right here, and `expected` is the nearest one
    paths: Callable[[], LossPaths] | None = None

    def __str__(self) -> str:
        try:
            conform(self.got, self.expected, exact_shape=self.exact_shape)
        except Misshapen as problem:
            return f"returned {problem}"
        return f"returned {self.got!r}; {self.origin}: {self.expected!r}"


@dataclass(eq=False)
class Changed(AssertionError):
    positions: tuple[int, ...]

    def __str__(self) -> str:
        return f"changed its argument number {self.positions[0] + 1}"


class Unusable(Exception):
    """This example cannot tell right from wrong, so it is dropped."""
