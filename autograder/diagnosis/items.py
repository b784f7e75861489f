"""Causes that show in the items of a list, or in the rows and columns of a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.forms import alike
from autograder.values.compare import as_numbers
from autograder.values.kinds.frames import cells_of, is_labelled
from autograder.values.printing import shown

MAX_ITEMS = 2_000
MAX_NAMED = 5  # labels in one sentence
_SORTS = {list: "lists", tuple: "tuples", str: "texts", dict: "dicts", type(None): "None"}

Items = list[str]  # as they print, which rounds numbers and makes everything hashable


# Lists


def wrong_items(samples: list[Sample], subject: str, context: Context) -> Cause | None:
    """The cause, if every wrong list differs from the right one in the same way."""
    pairs = []
    for each in samples:
        got, expected = _items_of(each.got), _items_of(each.expected)
        if each.failed and (got is None or expected is None or got == expected):
            return None
        if each.failed and got is not None and expected is not None:
            pairs.append((got, expected))
    if isinstance(samples[0].expected, tuple) and len({len(due) for _, due in pairs}) == 1:
        return None  # a fixed number of parts
    if len(pairs) > 1 and not any(got for got, _ in pairs):
        return Cause("constant", f"{subject} is empty on every input that it gets wrong.")
    for position, name in enumerate(context.parameter_names(samples[0].call)):
        arguments = (each.call.arguments()[position:] for each in samples if each.failed)
        given = [_items_of(each[0]) if each else None for each in arguments]
        if len(pairs) > 1 and given == [got for got, _ in pairs]:
            return Cause("unchanged", f"{subject} just has the items of `{name}`, as they were.")
    sorts = {(_sort_of(s.got), _sort_of(s.expected)) for s in samples if s.failed}
    sort = sorts.pop()
    if not sorts and all(sort) and len({each.replace("tuples", "lists") for each in sort}) == 2:
        return Cause("wrong_items", f"{subject} holds {sort[0]}, and should hold {sort[1]}.")
    for name, test, words in _rules():
        if all(test(got, expected) for got, expected in pairs):
            return Cause(name, f"{subject} {words}.")
    return None


def _items_of(value: Any) -> Items | None:
    """The items of a list. A check may have made a list of whole numbers into an array."""
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist() if value.dtype.kind in "iu" or not value.size else None
    if not isinstance(value, list | tuple) or len(value) > MAX_ITEMS:
        return None
    return None if any(isinstance(each, np.ndarray) for each in value) else list(map(shown, value))


def _sort_of(items: Any) -> str:
    """What all the items of a list are, in words. Nothing if it is empty."""
    sorts = {_SORTS.get(type(each), "numbers" if np.isscalar(each) else "") for each in items}
    return "" if "" in sorts else " and ".join(sorted(sorts))


def _rules() -> Iterator[tuple[str, Callable[[Items, Items], bool], str]]:
    yield "reversed", lambda got, due: got[::-1] == due, "has the right items, in reverse order"
    yield (
        "wrong_order",
        lambda got, due: Counter(got) == Counter(due),
        "has the right items, but in the wrong order",
    )
    yield (
        "repeats_dropped",
        lambda got, due: got == list(dict.fromkeys(due)),
        "has each item only once, where some should be there more often",
    )
    yield "missing_items", lambda got, due: got == due[:-1], "lacks the last item"
    yield "missing_items", lambda got, due: got == due[1:], "lacks the first item"
    yield "missing_items", lambda got, due: got == due[:1], "has only the first item"
    yield "missing_items", lambda got, due: got == due[: len(got)], "starts right, but ends early"
    yield "missing_items", lambda got, due: Counter(got) < Counter(due), "lacks some of the items"
    yield (
        "extra_items",
        lambda got, due: set(got) == set(due) and Counter(got) > Counter(due),
        "has some items more often than it should",
    )
    yield "extra_items", lambda got, due: got[:-1] == due, "has one item too many, at the end"
    yield "extra_items", lambda got, due: got[: len(due)] == due, "starts right, but is too long"
    yield (
        "extra_items",
        lambda got, due: Counter(got) > Counter(due),
        "has items too many",
    )


# Tables


def wrong_table(failing: list[Sample], subject: str) -> Cause | None:
    """The cause, if all these tables are wrong in one way. The words are about the first."""
    if not all(is_labelled(s.expected) and type(s.got) is type(s.expected) for s in failing):
        return None
    causes = [_of_table(each.got, each.expected) for each in failing]
    if causes[0] and all(each and each.name == causes[0].name for each in causes):
        return Cause(causes[0].name, f"{subject} {causes[0].message}.")
    return None


def _of_table(got: Any, expected: Any) -> Cause | None:
    if max(*got.shape, *expected.shape) > MAX_ITEMS:
        return None
    if got.ndim == 2 and (words := _of_labels("column", got.columns, expected.columns)):
        return Cause("wrong_columns", words)
    rows, due = _rows_of(got), _rows_of(expected)
    words = _of_labels("row", got.index, expected.index)
    if rows == due:
        return Cause("row_labels", "has the right values, but other row labels") if words else None
    if Counter(rows) == Counter(due):
        order = "reverse" if rows[::-1] == due else "the wrong"
        return Cause("wrong_order", f"has the right rows, but in {order} order")
    if words and len(rows) != len(due) and list(got.index) == list(range(len(rows))):
        words = f"has {_counted(len(rows), 'row')}, and should have {len(due)}"  # labels may be new
    if words:
        return Cause("wrong_rows", words)
    return _of_cells(got, expected)


def _rows_of(table: Any) -> list[tuple[str, ...]]:
    return list(zip(*(map(shown, cells) for _, cells in _columns_of(table)), strict=True))


def _columns_of(table: Any) -> list[tuple[Any, Any]]:
    columns = table.items() if table.ndim == 2 else [(None, table)]
    return [(label, cells_of(column)) for label, column in columns]


def _of_labels(what: str, got: Any, expected: Any) -> str:
    """Say which rows or columns are missing, extra or out of order, if any are."""
    theirs, ours = (list(map(shown, cells_of(each))) for each in (got, expected))
    missing, extra = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    parts = [f"lacks {_named(what, list(missing))}"] if missing else []
    parts += [f"should not have {_named(what, list(extra))}"] if extra else []
    if not parts and theirs != ours:
        return f"has its {what}s in the wrong order"
    return ", and ".join(parts)


def _of_cells(got: Any, expected: Any) -> Cause | None:
    """For a table with the right labels. A pattern in all its numbers is left to `Patterns`."""
    columns = zip(_columns_of(got), _columns_of(expected), strict=True)
    wrong = {shown(label): (a, b) for (label, a), (_, b) in columns if not alike(a, b)}
    if not wrong:
        return None
    where = f" in {_named('column', list(wrong))}" if got.ndim == 2 else ""
    if all(_is_rounded(*each) for each in wrong.values()):
        return Cause("rounded", f"is rounded{where}")
    labels = list(map(shown, cells_of(expected.index)))
    rows = [
        label
        for row, label in enumerate(labels)
        if not all(alike(theirs[row], ours[row]) for theirs, ours in wrong.values())
    ]
    if len(rows) < len(labels) / 2:
        return Cause("wrong_column", f"is wrong only{where} at {_named('row', rows)}")
    if got.ndim == 2 and len(wrong) < got.shape[1]:
        return Cause("wrong_column", f"is wrong{where}, and right in the others")
    return None


def _is_rounded(got: Any, expected: Any) -> bool:
    theirs, ours = as_numbers(got), as_numbers(expected)
    if theirs is None or ours is None or ours.dtype.kind != "f":
        return False
    return any(np.array_equal(theirs, ours.round(n), equal_nan=True) for n in range(5))


def _named(what: str, labels: list[str]) -> str:
    listed = ", ".join(labels[:MAX_NAMED])
    more = f" and {len(labels) - MAX_NAMED} more" if len(labels) > MAX_NAMED else ""
    verb = " labelled" if what == "row" else ""
    return f"the {what}{'s' * (len(labels) > 1)}{verb} {listed}{more}"


def _counted(count: int, what: str) -> str:
    return f"{count} {what}{'s' * (count != 1)}"
