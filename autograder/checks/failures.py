"""Failures as data, which the diagnosis puts into words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograder.values.compare import Misshapen, conform, contrast
from autograder.values.printing import shown

RTOL = 1e-5
ATOL = 1e-6

Path = tuple[list[int], list[float]]  # steps, and the loss after that many
LossPaths = tuple[Path, Path]  # the student's, and the expected


@dataclass(eq=False)
class Mismatch(AssertionError):
    """The last call returned `got`, in place of `expected`."""

    got: Any
    expected: Any
    exact_shape: bool = False
    rtol: float = RTOL
    atol: float = ATOL
    origin: str = "expected"  # what the expected value is, for a reader
    cause: tuple[str, str] | None = None  # a name and a message, if the assertion knows why
    # With many right answers: `align(got, other)` rearranges another result to be nearest `got`.
    align: Callable[[Any, Any], Any] | None = None
    paths: Callable[[], LossPaths] | None = None

    def __str__(self) -> str:
        try:
            conform(self.got, self.expected, exact_shape=self.exact_shape)
        except Misshapen as problem:
            return f"returned {problem}"
        return f"returned {shown(self.got)}; {self.origin}: {shown(self.expected)}"

    @property
    def contrast(self) -> str:
        """A sentence on where the two values differ, or "" if printing both says it best."""
        return contrast(self.got, self.expected, self.rtol, self.atol, exact_shape=self.exact_shape)


@dataclass(eq=False)
class Changed(AssertionError):
    """The last call changed its arguments at these positions."""

    positions: tuple[int, ...]

    def __str__(self) -> str:
        return f"changed its argument number {self.positions[0] + 1}"


@dataclass(eq=False)
class Explained(AssertionError):
    """An assertion knows what is wrong, and says it in whole sentences for the student."""

    message: str
    cause: str

    def __str__(self) -> str:
        return self.message


class Unusable(Exception):
    """This example cannot tell right from wrong, so it is dropped."""
