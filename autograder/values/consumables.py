"""Values that are used up by being read: generators, and NumPy's random generators."""

import copy
import sys
from typing import Any

import numpy as np

from autograder.values.kinds.containers import Items, map_leaves
from autograder.values.kinds.randomness import is_random_generator
from autograder.values.kinds.tensors import is_jax_key


def is_consumable(value: Any) -> bool:
    return isinstance(value, Items) or is_random_generator(value)


def fresh(value: Any) -> Any:
    """Copy what a call would use up in a value, so that the next call meets the same."""
    return map_leaves(value, _unused_copy)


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

    return map_leaves(value, another)


def _unused_copy(value: Any) -> Any:
    if isinstance(value, Items):
        return Items(value.remaining())
    return copy.deepcopy(value) if is_random_generator(value) else value
