"""Finds the line at which a wrong item got into a result, or a right one was lost.

The student's process reports each change to each returned list (`runtime/history.py`). One that
ends up holding the wrong result is compared with the right one, change by change.
"""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from autograder.checks.failures import Mismatch
from autograder.diagnosis.items import Items, is_in_order, printed_items
from autograder.runtime.history import Change

MAX_CHARACTERS = 80  # of the items in a sentence

Event = tuple[Change, str]  # with what it does, in words


def origin_of_wrong_item(changes: list[Change], mismatch: Mismatch) -> str:
    """Say which change first takes a list off the way to the right result, if one does.

    The text starts in the middle of a sentence.
    """
    got, due = printed_items(mismatch.got), printed_items(mismatch.expected)
    if not got or due is None:
        return ""
    events = []
    for variable in dict.fromkeys(each.variable for each in changes):
        own = [each for each in changes if each.variable == variable]
        if _holds(own[-1].items, got) and (
            event := _wrongly_added(own, got, due) or _lost(own, due) or _reordered(own, due)
        ):
            events.append(event)
    if not events:
        return ""
    change, words = min(events, key=lambda each: changes.index(each[0]))
    return f"{change.moment.frame.mention} {words}. {change.moment.facts}".strip()


def _holds(items: Items, got: Items) -> bool:
    """Whether a list is the result, or starts with it and hardly by chance."""
    return items == got or (len(got) > 1 and items[: len(got)] == got)


def _wrongly_added(changes: list[Change], got: Items, due: Items) -> Event | None:
    """For a list that was built up from nothing, or from one item."""
    start = len(changes) - 1
    while start and _has_grown(changes[start - 1].items, changes[start].items):
        start -= 1
    run = changes[start:]
    if len(run) < 2 or len(run[0].items) > 1:
        return None
    steps = list(zip([[], *(each.items for each in run)], run, strict=False))
    if all(change.items[: len(before)] == before for before, change in steps):
        return _wrongly_appended(run, got, due)
    for before, change in steps if run[-1].items == got else ():
        if not is_in_order(change.items, due):
            added = _listed(list((Counter(change.items) - Counter(before)).elements()))
            if not Counter(change.items) <= Counter(due):
                return change, f"puts {added} into `{change.name}`, where it does not belong"
            gives = f"which gives {_printed(change)}"
            return change, f"puts {added} into `{change.name}` at the wrong place, {gives}"
    return None


def _wrongly_appended(run: list[Change], got: Items, due: Items) -> Event | None:
    position = next((n for n, item in enumerate(got) if due[n : n + 1] != [item]), None)
    if position is None or (len(got) > 1 and is_in_order(got, due)):  # items are only missing
        return None
    change = next(each for each in run if len(each.items) > position)
    adds = f"adds {_listed([got[position]])} to `{change.name}`"
    if position == len(due):
        return change, f"{adds}, which already holds the whole right result"
    when = "next" if position else "first"
    return change, f"{adds}, where {_listed([due[position]])} should come {when}"


def _lost(changes: list[Change], due: Items) -> Event | None:
    """For a list that once had every item of the right result."""
    if not (step := _last_step_from(changes, lambda items: Counter(due) <= Counter(items))):
        return None
    _, change = step
    lost = _listed(list(Counter(due) - (Counter(change.items) | Counter(changes[-1].items))))
    words = f"takes {lost} out of `{change.name}`, and the result needs that"
    return (change, words) if lost else None


def _reordered(changes: list[Change], due: Items) -> Event | None:
    """For a list that once had those items in the right order."""
    if not (step := _last_step_from(changes, lambda items: is_in_order(due, items))):
        return None
    before, change = step
    turns = f"turns `{change.name}` from {_printed(before)}"
    return change, f"{turns} into {_printed(change)}, and the right order is lost"


def _last_step_from(
    changes: list[Change], is_good: Callable[[Items], bool]
) -> tuple[Change, Change] | None:
    """The step after which a list is never good again, if there is one.

    If that step makes new items, the list may have held the right ones by chance.
    """
    steps = [each for each in pairwise(changes) if is_good(each[0].items)]
    if not steps or is_good(changes[-1].items):
        return None
    old, new = steps[-1]
    return (old, new) if set(new.items) <= set(old.items) else None


def _has_grown(before: Items, after: Items) -> bool:
    return len(before) < len(after) and is_in_order(before, after)


def _printed(change: Change) -> str:
    return f"({_listed(change.items)})" if change.is_tuple else f"[{_listed(change.items)}]"


def _listed(items: Items) -> str:
    text = ", ".join(items)
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]} ..."
