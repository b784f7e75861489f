"""Inputs that are like those of the checks, for where the checks have only a few.

No author has vouched for these. An exercise may promise, say, that its list is sorted or has no
ties. So a variation is kept only if each of its conditions also holds for some tested input.
"""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from autograder.diagnosis.conditions import conditions_of
from autograder.runtime.calls import Call, recording_key

ENOUGH_CALLS = 25  # with as many, the checks need no variations
MAX_VARIATIONS = 40
MAX_VARIED_BYTES = 3_000
MAX_VARIED_ITEMS = 8  # of one sequence
# What an exercise is likely to rule out, if no test has it.
_MAY_BE_RULED_OUT = (
    *("empty", "absent", "zero", "negative", "beyond_length", "repeats", "ties", "negative_item"),
    *("zero_item", "not_ascending", "not_descending", "not_square"),
)


def variations_of(calls: Iterable[Call]) -> list[Call]:
    """Vary the calls that the checks make to one function. The choice is the same every time."""
    tested = {recording_key(call): call for call in calls}
    if len(tested) >= ENOUGH_CALLS:
        return []
    plain = [call for call in tested.values() if len(call.steps) == 1 and call.is_pure]
    plain = [call for call in plain if 0 < call.size <= MAX_VARIED_BYTES]
    inputs = [call.arguments() for call in plain]
    seen = {each for arguments in inputs for each in conditions_of(arguments)}
    varied = [
        (call, position, value)
        for call, arguments in zip(plain, inputs, strict=True)
        for position in range(len(arguments))
        for value in _in_place_of(position, arguments, inputs)
    ]
    random.Random(0).shuffle(varied)
    candidates = [each for call in plain for each in list(nearby_calls(call))[:1]]
    candidates += [call.with_argument(*change) for call, *change in varied[: 4 * MAX_VARIATIONS]]
    found = {}
    for call in candidates:
        is_fair = not any(
            name in _MAY_BE_RULED_OUT for name, _ in conditions_of(call.arguments()) - seen
        )
        if is_fair and (key := recording_key(call)) not in tested:
            found[key] = call
    return list(found.values())[:MAX_VARIATIONS]


def _in_place_of(position: int, arguments: list[Any], inputs: list[list[Any]]) -> Iterator[Any]:
    """Other values for one argument, given all the tested `inputs`."""
    value = arguments[position]
    tested = [each[position] for each in inputs if len(each) == len(arguments)]
    sequences = [each for each in arguments if type(each) in (list, tuple)]
    if type(value) in (list, tuple):
        if sum(len(each) == len(value) for each in sequences) == 1:  # or they go in pairs
            yield from _rearranged(value)
    elif type(value) in (int, str):
        tested = [each for each in tested if type(each) is type(value)]
        items = [item for each in sequences for item in each[:MAX_VARIED_ITEMS]]
        items += [part for item in items if type(item) is tuple for part in item]
        items = [item for item in items if type(item) is type(value)]
        if type(value) is int:
            items = [n for n in (*items, value - 1, value + 1) if min(tested) <= n <= max(tested)]
        elif not set(items) & set(tested):
            items = []
        yield from dict.fromkeys([*items, *tested])
    elif (nudged := _nudged(value, 1)) is not None:
        yield nudged


def _rearranged(items: Any) -> Iterator[Any]:
    """A list or tuple in another order, without some items, or with one of them twice."""
    yield items[::-1]
    for cut in range(min(len(items), MAX_VARIED_ITEMS)):
        before, item, after = items[:cut], items[cut : cut + 1], items[cut + 1 :]
        yield from (before + after, before + item, item + after + before)
        yield from (before + item + item + after, items + item)


def nearby_calls(call: Call) -> Iterator[Call]:
    """The call with its arguments changed a little, so that they most likely stay fair."""
    arguments = call.arguments()
    if shorter := _without_last_row(call, arguments):
        yield shorter
    for step in (1, 2):
        for position, argument in enumerate(arguments):
            if (other := _nudged(argument, step)) is not None:
                yield call.with_argument(position, other)


def _without_last_row(call: Call, arguments: list[Any]) -> Call | None:
    """The call on one row less, in all its longest arrays and lists."""
    lengths = [
        len(each) if type(each) is list or (type(each) is np.ndarray and each.ndim) else 0
        for each in arguments
    ]
    if max(lengths) < 3:
        return None
    for position, argument in enumerate(arguments):
        if lengths[position] == max(lengths):
            call = call.with_argument(position, argument[:-1])
    return call


def _nudged(value: Any, step: int) -> Any:
    """A value near this one, or None. Signs, order and a range of 0 to 1 are kept.

    Integers that are all 0, 1 or -1 may be labels, and stay as they are.
    """
    if type(value) is int:
        return value + step if value >= 0 else value - step
    if type(value) is str:
        return value + value[:step] if len(value) > 1 else None
    if isinstance(value, float):
        return value * (1 - step / 8)
    if type(value) in (list, tuple) and all(type(each) in (int, float) for each in value):
        array = _nudged(np.array(value), step) if value else None
        return None if array is None else type(value)(array.tolist())
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return value * (1 - step / 8)
    if type(value) is np.ndarray and value.dtype.kind == "i" and (np.abs(value) > 1).any():
        return value + step * np.sign(value)
    return None
