"""Values that are used up by being read: generators, and NumPy's random generators."""

import copy
from collections.abc import Callable
from typing import Any

from autograder.values.conversions import is_generator
from autograder.values.kinds.containers import Items
from autograder.values.kinds.randomness import is_random_generator


def is_consumable(value: Any) -> bool:
    return isinstance(value, Items) or is_random_generator(value)


def replayable(value: Any) -> Any:
    """Run each generator in a value to its end, so that its items can be copied and compared."""
    return _mapped(value, lambda leaf: Items(leaf) if is_generator(leaf) else leaf)


def fresh(value: Any) -> Any:
    """Copy what a call would use up in a value, so that the next call meets the same."""
    return _mapped(value, _unused_copy)


def _unused_copy(value: Any) -> Any:
    if isinstance(value, Items):
        return Items(value.remaining())
    return copy.deepcopy(value) if is_random_generator(value) else value


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_mapped(item, change) for item in value])
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    return change(value)
