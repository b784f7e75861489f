"""Looks at the values of a running function's variables, and runs none of the student's code."""

import ast
import operator
from collections import ChainMap
from contextlib import suppress
from types import BuiltinMethodType, FrameType
from typing import Any

import numpy as np

from autograder.source.names import reads
from autograder.values.printing import shown

MAX_ITEMS = 30  # of a list that is looked into
MAX_VALUE_CHARACTERS = 40
PLAIN = (type(None), bool, int, float, str, list, tuple, dict, set)
# These change nothing, so an expression with them can be worked out once more.
_PURE_FUNCTIONS = (abs, len, max, min, sum)
_PURE_METHODS = ("count", "index")


def value_of(expression: ast.expr, frame: FrameType) -> Any:
    """Work out an expression on small, plain values. For any other, the result is `...`."""
    visible = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins)
    values = {name: visible.get(name, ...) for name in reads(expression)}
    methods = (each.attr for each in ast.walk(expression) if isinstance(each, ast.Attribute))
    if all(each in _PURE_METHODS for each in methods) and all(map(_is_harmless, values.values())):
        with suppress(Exception):
            return eval(compile(ast.Expression(expression), "<part>", "eval"), values)
    return ...


def _is_harmless(value: Any) -> bool:
    return is_small(value) or any(value is each for each in _PURE_FUNCTIONS)


def described(value: Any) -> str:
    """What follows a variable's name in a sentence, or nothing if no short words fit."""
    if type(value) is BuiltinMethodType and type(value.__self__) in PLAIN:
        return f"is the method `{value.__name__}`"
    if type(value) is np.ndarray:
        return f"has shape {value.shape}"
    if text := printed(value):
        return f"is {text}"
    return f"has {len(value):,} items" if type(value) in (list, tuple) else ""


def printed(value: Any) -> str:
    """A value as text, or nothing if that would be long."""
    text = shown(value) if is_small(value) else ""
    return text if len(text) <= MAX_VALUE_CHARACTERS else ""


def is_small(value: Any, depth: int = 3) -> bool:
    """Whether a value is plain and quick to print. That runs none of the student's code."""
    if type(value) in (list, tuple, set, dict):
        items = [*value, *value.values()] if type(value) is dict else value
        return depth > 0 and len(items) <= MAX_ITEMS and all(is_small(n, depth - 1) for n in items)
    if type(value) is int:
        return value.bit_length() < 100
    return type(value) in PLAIN or isinstance(value, np.number)


def copy_of(value: Any) -> Any:
    """A value that later changes to a small list, dict or set leave as it is."""
    return value.copy() if type(value) in (list, dict, set) and len(value) <= MAX_ITEMS else value


def differ(new: Any, old: Any) -> bool:
    """Compare by identity, since `==` could run the student's code."""
    if new is old or type(new) is not type(old) or type(new) not in (list, dict, set):
        return new is not old
    pairs = (new.values(), old.values()) if type(new) is dict else (new, old)
    return len(new) != len(old) or (type(new) is not set and any(map(operator.is_not, *pairs)))


def is_as_before(value: Any, before: Any) -> bool:
    """Whether two small values are equal."""
    return is_small(value) and is_small(before) and bool(value == before)
