"""Says what the failing inputs share, where the passing ones lack it.

A condition is a property of a call's arguments, such as "`seq` is empty". With few inputs, one of
many conditions may fit by chance. So it must also hold up on variations of those inputs, and some
of these must show that a mere length or number does not explain the failures as well.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import MAX_CHANCE, MIN_EVIDENCE, Cause, part_at
from autograder.runtime.calls import Call, Respondent
from autograder.values import wire

MAX_ITEMS = 1000  # of an argument that is looked into
MIN_SHARE = 0.8  # of the variations, among which a condition must go with failure
MIN_CONTRASTS = 2  # passing calls that lack a condition, and are otherwise like the failing ones
_OF_NOTHING = ("empty", "empty_of_a_type")  # one failing input is evidence enough for these
_SIMPLEST = (*_OF_NOTHING, "zero", "one_item")
_OF_AN_ITEM = ("absent", "above_all", "below_all", "is_last", "is_first", "present")
# Any other often holds by chance, and so is told only if every failing variation has it too.
_LIKELY = (*_OF_NOTHING, *_OF_AN_ITEM)
# By name, a pattern and its words. A text with these may still pass, as "Abc" is no palindrome.
_OF_TEXT = {
    "capitals": (r"[A-Z]", "has a capital letter"),
    "punctuation": (r"[^\w\s]", "has punctuation"),
    "digits": (r"\d", "has a digit"),
    "white_space": (r"[^\S ]|  |^ | $", "has other white space than single spaces between words"),
    "spaces": (r" ", "has a space"),
}
_ORDER = (  # those that are told, by preference
    *_SIMPLEST,
    *_OF_AN_ITEM,
    *("negative", "whole_length", "beyond_length", "repeats", "ties", "nan"),
    *("not_square", "integers", "negative_item", "zero_item", "type"),
    *_OF_TEXT,
)
EMPTY_FAILS_TOO = "An empty input fails too"
_EMPTY = {wire.encode(kind()) for kind in (list, tuple, str, dict)}
_NONE = wire.encode(None)

Condition = tuple[str, str]  # its name and its words
Tested = tuple[Call, set[Condition]]  # with the conditions that hold for it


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
    good = conditions(passing)
    candidates = {each for each in candidates if _sets_apart(each, bad, good)}
    more_bad, more_good = conditions(also_failing), conditions(also_passing)

    def goes_with_failure(condition: Condition) -> bool:
        fails, passes = (sum(condition in c for c in each) for each in (bad + more_bad, more_good))
        is_proven = fails >= MIN_EVIDENCE and fails >= MIN_SHARE * (fails + passes)
        return is_proven or condition[0] in _OF_NOTHING

    all_bad = list(zip(failing + also_failing, bad + more_bad, strict=True))
    all_good = list(zip(passing + also_passing, good + more_good, strict=True))
    proven = (c for c in candidates if goes_with_failure(c) and _has_no_rival(c, all_bad, all_good))
    ranked = sorted(proven, key=lambda c: (_ORDER.index(c[0]), c))
    for chosen in (*combinations(ranked, 1), *combinations(ranked, 2)):
        says_nothing = {name for name, _ in chosen} == {"absent", "present"}
        if all(each.intersection(chosen) for each in bad) and not says_nothing:
            covers_all = all(each.intersection(chosen) for each in more_bad)
            is_broad = len(chosen) > 1 and any(name == "absent" for name, _ in chosen)
            if covers_all or (all(name in _LIKELY for name, _ in chosen) and not is_broad):
                when = ", or when ".join(words for _, words in chosen)
                name = "fails_when_" + "_or_".join(name for name, _ in chosen)
                return Cause(name, f"Of the inputs tested, it fails only when {when}.")
    return None


def _sets_apart(
    condition: Condition, bad: list[set[Condition]], good: list[set[Condition]]
) -> bool:
    """Whether no passing call has a condition or, for one of a text, too few for chance."""
    passes = sum(condition in each for each in good)
    if not passes or condition[0] not in _OF_TEXT:
        return not passes
    share = (len(bad) + passes) / (len(bad) + len(good))
    return all(condition in each for each in bad) and share ** len(bad) <= MAX_CHANCE


def _has_no_rival(condition: Condition, failing: list[Tested], passing: list[Tested]) -> bool:
    """Whether the calls tell a condition apart from a bound on some length or whole number.

    Every long list of coin tosses has two equal items. So those explain a failure only if lists
    that are as long, and have none, pass.
    """
    if condition[0] in _SIMPLEST:
        return True
    if condition[0] == "negative":  # is such a bound itself, and often comes with "below_all"
        bad, good = ({name for _, c in each for name, _ in c} for each in (failing, passing))
        return "below_all" in good or "below_all" not in bad
    having = [_magnitudes(call) for call, held in failing if condition in held]
    lacking = [_magnitudes(call) for call, held in passing if condition not in held]
    for position in set.intersection(*map(set, having)):
        low, high = (end(each[position] for each in having) for end in (min, max))
        alike = sum(position in each and low <= each[position] <= high for each in lacking)
        if alike < MIN_CONTRASTS:
            return False
    return True


def _magnitudes(call: Call) -> dict[int, int]:
    """By position, each argument that is a whole number, and the length of each that has one."""
    found = {}
    for position, value in enumerate(call.arguments()):
        if type(value) is int:
            found[position] = value
        elif isinstance(value, list | tuple | str | dict | set) or (
            isinstance(value, np.ndarray) and value.ndim
        ):
            found[position] = len(value)
    return found


def conditions_of(arguments: list[Any], names: Sequence[str] = ()) -> set[Condition]:
    """Every condition that holds for some arguments. Those without a name get a number."""
    names = [*names, *map(str, range(len(names), len(arguments)))]
    return set(_conditions(dict(zip(names, arguments, strict=False))))


def has_empty_argument(call: Call) -> bool:
    """Whether a call is given an empty list, tuple, text or dict."""
    return not _EMPTY.isdisjoint(call.steps[-1].arguments or ())


def is_trivial(call: Call, solution: Respondent | None) -> bool:
    """Whether a call is given something empty, or should return nothing. It shows little."""
    is_due_empty = solution and call.repeatable and solution.ask(call).value in (*_EMPTY, _NONE)
    return has_empty_argument(call) or bool(is_due_empty)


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
    for kind, (pattern, words) in _OF_TEXT.items() if isinstance(items, str) else ():
        if re.search(pattern, items):
            yield kind, f"{name} {words}"
    if isinstance(items, dict | set) or not 0 < len(items) <= MAX_ITEMS:
        return
    if all(map(_is_number, items)):
        yield from _of_numbers(name, list(items))
    elif all(map(_is_simple, items)) and len(set(items)) < len(items):
        yield "repeats", f"two entries of {name} are equal"
    if not isinstance(items, str):
        yield from _of_order(name, list(items))
    for position, column in enumerate(_columns(items)):
        yield from _of_order(f"{name}, by the {part_at(position)} of each item,", list(column))
        if len(set(column)) < len(column):
            yield "ties", f"two items of {name} have the same {part_at(position)}"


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
