"""Makes fresh inputs from those of the checks, by varying their numbers and their sizes.

Drawing again from the checks' strategies would not do: a strategy that always gives a rate of 1
hides a mutant under every seed. So inputs are varied far beyond what any check draws, even where
that leaves the exercise's domain. A difference there only means that the author is asked.
"""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.execution.calls import Call
from autograder.values import wire
from autograder.values.compare import as_numbers, flatten, unflatten

_GRID = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)  # sums and products of these tie often
_SCALES = (1e-9, 1e-3, 0.1, 1.0, 1.0, 1.0, 10.0, 1e3)
_LARGEST_COUNT = 2000  # an integer argument may be a size or a number of steps
_MAX_CLASSES = 3  # whole numbers with no more distinct values than this are taken for labels


def constants_in(*sources: str) -> list[float]:
    """Return the numbers that some code holds, since its thresholds will be among them."""
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sorted({float(n) for n in values if isinstance(n, int | float) and abs(n) < 1e300})


class Variations:
    """A seeded source of varied calls."""

    def __init__(self, constants: list[float]) -> None:
        self.rng = np.random.default_rng(0)
        self._special = [*_GRID, *constants, *(-each for each in constants)]

    def pick(self, options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def of(self, call: Call) -> Call:
        """Vary some of a call's arguments, and sometimes the lengths of its axes."""
        new_lengths: dict[int, int] | None = {} if self.rng.random() < 0.3 else None
        share, on_grid = self.pick((0.4, 1.0)), self.rng.random() < 0.4

        def vary(value: Any) -> Any:
            if new_lengths is not None and type(value) is np.ndarray:
                value = self._resized(value, new_lengths)
            return self._varied(value, on_grid) if self.rng.random() < share else value

        return _mapped(call, vary)

    def towards_tie(self, call: Call, left: float, right: float) -> Call:
        """Change one number, so that a comparison that met `left` and `right` may meet a tie."""
        count = 0

        def tally(value: Any) -> Any:
            nonlocal count
            count += 1
            return value

        _mapped(call, tally)
        chosen = self.rng.integers(max(count, 1))
        positions = iter(range(count))

        def nudge(value: Any) -> Any:
            if next(positions) != chosen or not np.isfinite([left, right]).all():
                return value
            numbers = flatten(value).copy()
            if numbers.size:
                index = self.pick((0, self.rng.integers(numbers.size)))
                gap = left - right
                numbers[index] = self.pick(
                    (left, right, numbers[index] + gap, numbers[index] - gap)
                )
            return _refilled(value, numbers)

        return _mapped(call, nudge)

    def _resized(self, array: Any, new_lengths: dict[int, int]) -> Any:
        """Axes that were equally long, in any of the arguments, stay so."""
        for axis, length in enumerate(array.shape):
            if length:
                new = new_lengths.setdefault(length, self.pick((length, 1, 2, length + 1, 17)))
                array = np.take(array, np.arange(new) % length, axis)
        return array

    def _varied(self, value: Any, on_grid: bool) -> Any:
        numbers, rng = flatten(value), self.rng
        distinct = np.unique(numbers)
        if not numbers.size or not np.isfinite(numbers).all():
            return value
        if 1 < distinct.size <= _MAX_CLASSES and set(distinct) <= {-1.0, 0.0, 1.0, 2.0}:
            return _refilled(value, rng.choice(distinct, numbers.size))
        if _is_integer(value):
            nearby = [*distinct, *(distinct + 1), *(distinct - 1), *(3 * distinct + 7)]
            return _refilled(value, rng.choice(self.pick((nearby, self._special)), numbers.size))
        if on_grid:
            return _refilled(value, rng.choice(self.pick((_GRID, self._special)), numbers.size))
        stretched = numbers * rng.uniform(0.3, 1.7, numbers.size)
        fresh = self.pick((stretched, rng.normal(size=numbers.size)))
        return _refilled(value, fresh * self.pick(_SCALES))


def _is_integer(value: Any) -> bool:
    array = as_numbers(value)
    return array is not None and array.dtype.kind in "biu"


def _refilled(like: Any, numbers: Any) -> Any:
    """Give a number or an array other numbers, and keep its type."""
    array = as_numbers(like)
    if array is None or not _is_integer(like):
        filled = unflatten(numbers, like)
        return np.asarray(filled).tolist() if isinstance(like, list) else filled
    limit = max(_LARGEST_COUNT, np.abs(flatten(like)).max(initial=0))
    whole = np.clip(numbers, -limit, limit).astype(array.dtype).reshape(array.shape)
    return whole if isinstance(like, np.ndarray) else whole.tolist()


def _mapped(call: Call, change: Callable[[Any], Any]) -> Call:
    """Apply `change` to each number, array and column of numbers in a call and its history."""
    keys = {id(function): key for key, function in call.callables.items()}

    def walk(value: Any) -> Any:
        if type(value) is dict:
            return {key: walk(item) for key, item in value.items()}
        if type(value) is tuple or (type(value) is list and as_numbers(value) is None):
            return type(value)([walk(item) for item in value])
        if hasattr(value, "iloc"):
            return _with_columns_changed(value, change)
        is_numeric = as_numbers(value) is not None or isinstance(value, complex | np.ndarray)
        return change(value) if is_numeric else value

    steps = []
    for index, step in enumerate(call.steps):
        if step.arguments:
            values = map(walk, call.arguments(index))
            encoded = tuple(wire.encode(each, lambda f: keys[id(f)]) for each in values)
            step = replace(step, arguments=encoded)
        steps.append(step)
    return Call(tuple(steps), call.callables)


def _with_columns_changed(labelled: Any, change: Callable[[Any], Any]) -> Any:
    """Change the numeric columns of a DataFrame, or a Series. A list keeps each one's length."""

    def changed(column: Any) -> Any:
        if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
            return column
        return type(column)(change(column.tolist()), column.index, name=column.name)

    return changed(labelled) if labelled.ndim == 1 else labelled.apply(changed)
