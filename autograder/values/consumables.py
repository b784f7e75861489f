"""Values that are used up by being read: generators, and NumPy's random generators."""

import copy
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograder.values.conversions import is_generator
from autograder.values.kinds.containers import Items
from autograder.values.kinds.randomness import is_random_generator
from autograder.values.kinds.tensors import is_jax_key
from autograder.values.plain import NUMERIC_TYPES


def is_consumable(value: Any) -> bool:
    return isinstance(value, Items) or is_random_generator(value)


def replayable(value: Any) -> Any:
    """Run each generator in a value to its end, so that its items can be copied and compared."""
    return _mapped(value, lambda leaf: Items(leaf) if is_generator(leaf) else leaf)


def fresh(value: Any) -> Any:
    """Copy what a call would use up in a value, so that the next call meets the same."""
    return _mapped(value, _unused_copy)


def reseeded(value: Any, number: int) -> Any:
    """Replace each random generator in a value by an unrelated one, which `number` selects."""

    def another(leaf: Any) -> Any:
        if is_jax_key(leaf):
            return sys.modules["jax"].random.fold_in(leaf, number % 2**32)
        if not is_random_generator(leaf):
            return leaf
        seed = [*copy.deepcopy(leaf).bytes(16), abs(number), int(number < 0)]
        is_legacy = isinstance(leaf, np.random.RandomState)
        return np.random.RandomState(seed) if is_legacy else np.random.default_rng(seed)

    return _mapped(value, another)


def _unused_copy(value: Any) -> Any:
    if isinstance(value, Items):
        return Items(value.remaining())
    return copy.deepcopy(value) if is_random_generator(value) else value


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change the leaves of a value.

    A container in which nothing changes stays the same object, because a student's result that a
    check passes back is recognised by its identity.
    """
    if type(value) in NUMERIC_TYPES:
        return value
    if type(value) in (tuple, list):
        if NUMERIC_TYPES.issuperset(map(type, value)):
            return value
        items = [_mapped(item, change) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if type(value) is dict:
        parts = {key: _mapped(item, change) for key, item in value.items()}
        return value if all(map(operator.is_, parts.values(), value.values())) else parts
    return change(value)
