"""Callable arguments that a student can read and paste."""

import hashlib
from functools import cache
from types import CodeType
from typing import Any

import numpy as np


class Formula:
    def __init__(self, source: str, values: dict[str, Any]) -> None:
        self.source = source
        self.values = values
        self._function = eval(_compiled(source), {"np": np, **values})
        numbers = [(name, np.asarray(value).tolist()) for name, value in values.items()]
        self.key = hashlib.sha256(repr((source, numbers)).encode()).hexdigest()[:24]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


def formula(source: str, /, **values: Any) -> Formula:
    """A function to hand to a student's function: `formula("lambda w: A @ w", A=A)`.

    Any callable can be handed over, but only a formula can be shown in the feedback.
    """
    if not source.startswith("lambda "):
        raise ValueError('write a formula as text, as in formula("lambda w: A @ w", A=A)')
    return Formula(source, values)


@cache
def _compiled(source: str) -> CodeType:
    return compile(source, "<formula>", "eval")
