"""Callable arguments that a student can read and paste."""

import copy
import hashlib
from functools import cache
from types import CodeType
from typing import Any

import numpy as np

from autograder.source.names import is_arithmetic
from autograder.values import wire
from autograder.values.conversions import is_generator
from autograder.values.kinds.objects import Pasteable
from autograder.values.plain import is_numeric
from autograder.values.printing import literal
from autograder.values.snapshot import Stateful


class Formula(Pasteable, Stateful):
    """A lambda that keeps its text and its constants. Equal formulas have equal keys."""

    def __init__(self, source: str, values: dict[str, Any]) -> None:
        self.source = source
        self.is_pure = is_arithmetic(source) and all(map(is_numeric, values.values()))
        if self.is_pure:  # so that nothing else holds its arrays
            values = {name: copy.copy(value) for name, value in values.items()}
        self.values = values
        self._function = eval(_compiled(source), {"np": np, **values})
        contents = [(name, _contents(value)) for name, value in values.items()]
        self.key = hashlib.sha256(repr((source, contents)).encode()).hexdigest()[:24]
        self.has_state = False  # until a call is seen to change its constants

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def as_source(self, indent: int) -> str:
        """Write the lambda with its constants as default arguments."""
        head, _, body = self.source.partition(":")
        defaults = [f"{name}={literal(value)}" for name, value in self.values.items()]
        return ", ".join([head, *defaults]) + f":{body}"

    def constants(self) -> list[Any]:
        return list(self.values.values())


# Python's error messages name an object's type, and to a student this is a plain function.
Formula.__name__ = "function"


def formula(source: str, /, **values: Any) -> Formula:
    """Make a function to hand to a student's function, from its text and its constants.

    Any callable can be handed over, but only a formula can be shown in the feedback.

    >>> gradient = formula("lambda w: A @ w", A=np.diag([2.0, 3.0]))
    >>> gradient(np.ones(2))
    array([2., 3.])
    """
    if not source.startswith("lambda "):
        raise ValueError('write a formula as text, as in formula("lambda w: A @ w", A=A)')
    return Formula(source, values)


def _contents(value: Any) -> Any:
    """Return what a constant adds to its formula's key. Releases store keys made from numbers."""
    if isinstance(value, Formula):
        return value.key
    if is_generator(value):  # to encode it would use it up
        return "generator"
    if type(value) in (np.ndarray, bool, int, float, str) or isinstance(value, np.generic):
        return np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        try:
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array.tolist()
        except ValueError:  # ragged
            pass
    return None if value is None else wire.encode(value, repr, keep=repr)


@cache
def _compiled(source: str) -> CodeType:
    return compile(source, "<formula>", "eval")
