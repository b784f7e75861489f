"""Says what the failing inputs share, where the passing ones lack it.

A condition is a property of a call's arguments, such as "`seq` is empty". With few inputs, one of
many conditions may fit by chance. So it must also hold up on variations of those inputs.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause
from autograder.runtime.calls import Call
from autograder.values import wire

MAX_ITEMS = 1000  # of an argument that is looked into
MIN_SHARE = 0.8  # of the variations, among which a condition must go with failure
# Those that are told, the likeliest first. The later ones often hold by chance, and so are told
# only if every failing variation has them too.
_OF_NOTHING = ("empty", "empty_of_a_type")  # one failing input is evidence enough for these
_LIKELY = (*_OF_NOTHING, "absent", "above_all", "below_all", "is_last", "is_first", "present")
_ORDER = (
    *_LIKELY,
    *("zero", "negative", "whole_length", "beyond_length", "one_item", "repeats", "ties", "nan"),
    *("not_square", "integers", "negative_item", "zero_item", "type"),
)
EMPTY_FAILS_TOO = "An empty input fails too, in another way."
_EMPTY = {wire.encode(kind()) for kind in (list, tuple, str, dict)}

Condition = tuple[str, str]  # its name and its words


def shared_condition(
    names: list[str],
    failing: list[Call],
    passing: list[Call],
    also_failing: list[Call],
    also_passing: list[Call],
) -> Cause | None:
    """The one or two conditions that set the checks' failing calls apart from their passing ones.

    `names` are the parameters. The last two lists have the variations.
    """
    if all(map(has_empty_argument, passing)) or len(passing) < 2:
        return None  # it fails on nearly everything
    if any(len(call.steps) > 1 or not call.size for call in failing + passing):
        return None

    def conditions(calls: list[Call]) -> list[set[Condition]]:
        return [conditions_of(call.arguments(), names) for call in calls]

    bad = conditions(failing)
    candidates = {each for each in set().union(*bad) if each[0] in _ORDER}
    for call in passing:
        if not (candidates := candidates - conditions([call])[0]):
            return None
    more_bad, more_good = conditions(also_failing), conditions(also_passing)

    def goes_with_failure(condition: Condition) -> bool:
        fails, passes = (sum(condition in c for c in each) for each in (bad + more_bad, more_good))
        is_proven = fails >= MIN_EVIDENCE and fails >= MIN_SHARE * (fails + passes)
        return is_proven or condition[0] in _OF_NOTHING

    ranked = sorted(filter(goes_with_failure, candidates), key=lambda c: (_ORDER.index(c[0]), c))
    for chosen in (*combinations(ranked, 1), *combinations(ranked, 2)):
        says_nothing = {name for name, _ in chosen} == {"absent", "present"}
        if all(each.intersection(chosen) for each in bad) and not says_nothing:
            covered = sum(bool(each.intersection(chosen)) for each in more_bad)
            when = ", or when ".join(words for _, words in chosen)
            name = "fails_when_" + "_or_".join(name for name, _ in chosen)
            if covered == len(more_bad):
                return Cause(name, f"It fails only when {when}.")
            is_broad = len(chosen) > 1 and any(name == "absent" for name, _ in chosen)
            if all(name in _LIKELY for name, _ in chosen) and not is_broad:
                return Cause(name, f"Of the inputs tested, it fails only when {when}.")
    return None


def conditions_of(arguments: list[Any], names: Sequence[str] = ()) -> set[Condition]:
    """Every condition that holds for some arguments. Those without a name get a number."""
    names = [*names, *map(str, range(len(names), len(arguments)))]
    return set(_conditions(dict(zip(names, arguments, strict=False))))


def has_empty_argument(call: Call) -> bool:
    """Whether a call is given an empty list, tuple, text or dict."""
    return not _EMPTY.isdisjoint(call.steps[-1].arguments or ())


def _conditions(arguments: dict[str, Any]) -> Iterator[Condition]:
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            yield from _of_array(f"`{name}`", value)
        elif isinstance(value, list | tuple | str | dict | set):
            yield from _of_collection(f"`{name}`", value)
        elif _is_number(value) and value <= 0:
            yield (
                ("zero", f"`{name}` is 0") if value == 0 else ("negative", f"`{name}` is negative")
            )
    for (name, value), (other, items) in permutations(arguments.items(), 2):
        if isinstance(items, list | tuple) and _is_simple(value) and 0 < len(items) <= MAX_ITEMS:
            yield from _of_pair(f"`{name}`", value, f"`{other}`", list(items))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_simple(value: Any) -> bool:
    return type(value) in (int, float, str)


def _of_array(name: str, array: Any) -> Iterator[Condition]:
    if not array.size:
        yield "empty", f"{name} is empty"
    elif array.ndim and len(array) == 1:
        yield "one_item", f"{name} has only one {'row' if array.ndim > 1 else 'entry'}"
    if array.ndim == 2 and array.shape[0] != array.shape[1]:
        yield "not_square", f"{name} is not square"
    if array.dtype.kind in "iu":
        yield "integers", f"{name} holds integers"
    if array.dtype.kind in "iuf" and array.size <= MAX_ITEMS:
        yield from _of_numbers(name, array.ravel().tolist())


def _of_numbers(name: str, numbers: list[Any]) -> Iterator[Condition]:
    if len(set(numbers)) < len(numbers):
        yield "repeats", f"two entries of {name} are equal"
    if any(each != each for each in numbers):
        yield "nan", f"{name} holds nan"
    if any(each < 0 for each in numbers):
        yield "negative_item", f"{name} holds a negative number"
    if 0 in numbers:
        yield "zero_item", f"{name} holds a 0"


def _of_collection(name: str, items: Any) -> Iterator[Condition]:
    yield "type", f"{name} is a {type(items).__name__}"
    if not items:
        yield "empty", f"{name} is empty"
        yield "empty_of_a_type", f"{name} is an empty {type(items).__name__}"
    elif len(items) == 1:
        yield "one_item", f"{name} has only one item"
    if isinstance(items, dict | set) or not 0 < len(items) <= MAX_ITEMS:
        return
    if all(map(_is_number, items)):
        yield from _of_numbers(name, list(items))
    elif all(map(_is_simple, items)) and len(set(items)) < len(items):
        yield "repeats", f"two entries of {name} are equal"
    if not isinstance(items, str):
        yield from _of_order(name, list(items))
    for position, column in enumerate(_columns(items)):
        yield from _of_order(f"{name}, going by the values at [{position}],", list(column))
        if len(set(column)) < len(column):
            yield "ties", f"two items of {name} have the same value at [{position}]"


def _of_order(name: str, items: list[Any]) -> Iterator[Condition]:
    if all(map(_is_number, items)) or all(type(each) is str for each in items):
        if items != sorted(items):
            yield "not_ascending", f"{name} is not already in ascending order"
        if items != sorted(items, reverse=True):
            yield "not_descending", f"{name} is not already in descending order"


def _columns(items: Any) -> list[tuple[Any, ...]]:
    """The columns of a list of records, or none."""
    if all(isinstance(each, tuple | list) and all(map(_is_simple, each)) for each in items):
        return list(zip(*items, strict=False))
    return []


def _of_pair(name: str, value: Any, other: str, items: list[Any]) -> Iterator[Condition]:
    """How a single value stands to a sequence."""
    if type(value) is int and value == len(items):
        yield "whole_length", f"{name} is the length of {other}"
    elif type(value) is int and value > len(items):
        yield "beyond_length", f"{name} is more than the length of {other}"
    if columns := _columns(items):
        if not any(value in column for column in columns):
            yield "absent", f"{name} does not occur in {other}"
    elif all(map(_is_simple, items)):
        if value in items:
            yield "present", f"{name} equals an item of {other}"
        else:
            yield "absent", f"{name} does not occur in {other}"
        if value == items[-1]:
            yield "is_last", f"{name} equals the last item of {other}"
        if value == items[0]:
            yield "is_first", f"{name} equals the first item of {other}"
    if _is_number(value) and all(map(_is_number, items)):
        if value > max(items):
            yield "above_all", f"{name} is larger than every item of {other}"
        if value < min(items):
            yield "below_all", f"{name} is smaller than every item of {other}"
