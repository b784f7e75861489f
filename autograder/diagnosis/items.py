"""Causes that show in the items of a list, dict or text, or in the rows and columns of a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import lgamma, log
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import MAX_CHANCE, MIN_EVIDENCE, Cause, Context, Sample, part_at
from autograder.diagnosis.forms import alike
from autograder.values.compare import as_numbers, describe, flatten, only_real_numbers
from autograder.values.figures import counted
from autograder.values.kinds.frames import cells_of, is_labelled
from autograder.values.printing import shown

MAX_ITEMS = 2_000
MAX_NAMED = 5  # labels in one sentence
MAX_QUOTED = 60  # characters of a value in a sentence
_SORTS = {list: "lists", tuple: "tuples", str: "texts", dict: "dicts", type(None): "None"}

Items = list[str]  # as they print, which rounds numbers and makes everything hashable


# Lists


def wrong_items(samples: list[Sample], subject: str, context: Context) -> Cause | None:
    """The cause, if every wrong list differs from the right one in the same way."""
    pairs = []
    for each in samples:
        got, expected = printed_items(each.got), printed_items(each.expected)
        if each.failed and (got is None or expected is None or got == expected):
            return None
        if each.failed and got is not None and expected is not None:
            pairs.append((got, expected))
    if isinstance(samples[0].expected, tuple) and len({len(due) for _, due in pairs}) == 1:
        return None  # a fixed number of parts
    if len(pairs) > 1 and not any(got for got, _ in pairs):
        return Cause("constant", f"{subject} is empty, and should not be.")
    sources = _sources(samples, context)
    for name, given in sources.items() if len(pairs) > 1 else ():
        if given == [got for got, _ in pairs]:
            return Cause("unchanged", f"{subject} just has the items of `{name}`, as they were.")
    lists = [(each.got, each.expected) for each in samples if each.failed]
    if words := _on_nesting(lists) or _on_sorts(lists):
        return Cause("wrong_items", f"{subject} {words}.")
    for name, test, words in _rules():
        if name == "reversed" and sum(len(due) - 1 for _, due in pairs) < MIN_EVIDENCE:
            continue  # so few items have hardly any other wrong order
        if all(test(got, expected) for got, expected in pairs):
            more = _on_order(samples, pairs, sources) if name in ("wrong_order", "reversed") else ""
            return Cause(name, f"{subject} {words}. {more}".strip())
    for name, given in sources.items():
        if words := _on_selection(name, given, pairs):
            return Cause("wrong_items", f"{subject} {words}.")
    return None


def _on_sorts(pairs: list[tuple[Any, Any]]) -> str:
    """Say so, if all these collections hold one sort of item in place of another."""
    (got, due), *others = {(_sort_of(got), _sort_of(expected)) for got, expected in pairs}
    is_alike = got.replace("tuples", "lists") == due.replace("tuples", "lists")
    return "" if others or is_alike or not (got and due) else f"holds {got}, and should hold {due}"


def _on_nesting(pairs: list[tuple[Any, Any]]) -> str:
    """Say so, if all these lists have the right numbers, and only their nesting differs."""
    for got, due in pairs:
        if not (only_real_numbers((got, due)) and np.array_equal(flatten(got), flatten(due))):
            return ""
    nested = {tuple(any(isinstance(n, list) for n in each) for each in pair) for pair in pairs}
    if nested == {(True, False)}:
        return "has the right numbers, but should be one flat list, with no list inside it"
    if nested == {(False, True)}:
        return "has the right numbers in one flat list, and should have lists inside it"
    return ""


def _sources(samples: list[Sample], context: Context) -> dict[str, list[Items]]:
    """By parameter that is a list in every failing call, its items in each."""
    arguments = [each.call.arguments() for each in samples if each.failed]
    names = context.parameter_names(samples[0].call)
    found = {}
    for name, values in zip(names, zip(*arguments, strict=False), strict=False):
        given = [items for each in values if (items := printed_items(each)) is not None]
        if len(given) == len(values):
            found[name] = given
    return found


def _on_selection(name: str, given: list[Items], pairs: list[tuple[Items, Items]]) -> str:
    """Say what is wrong, where the right result is a selection from an argument."""
    cases = [(items, *pair) for items, pair in zip(given, pairs, strict=True)]
    if not all(due and Counter(due) <= Counter(items) for items, _, due in cases):
        return ""
    if len(cases) > 1 and all(got[1:] and got == items[: len(got)] for items, got, _ in cases):
        return f"just has the first items of `{name}`, as they were"
    if all(set(got) - set(items) for items, got, _ in cases):
        return f"has items that are not in `{name}`"
    if all(Counter(got) - Counter(items) for items, got, _ in cases):
        return f"repeats an item more often than `{name}` has it"
    return ""


def _on_order(
    samples: list[Sample], pairs: list[tuple[Items, Items]], sources: dict[str, list[Items]]
) -> str:
    """Say by what the right items are ordered, and by what they should be."""
    got = _orders_of([each.got for each in samples])
    due = _orders_of([each.expected for each in samples])
    if due and due[0] in got:
        return f"It is rightly in {due[0]}. Only the items that tie are in the wrong order."
    if due and _has_only_ties_wrong(samples[0], due[0]):
        return "For this input, only the items that tie are in the wrong order."
    # Where the right result is in an order too, or in its reverse, the data may have brought it.
    got = [each for each in got if each in _orders_of(_telling(each, samples))]
    if due:
        return (
            f"It is in {got[0]}, and should be in {due[0]}." if got else f"It is not in {due[0]}."
        )
    for name, given in sources.items():
        cases = list(zip(given, pairs, strict=True))
        if all(is_in_order(expected, items) for items, (_, expected) in cases):
            if all(is_in_order(theirs, items) for items, (theirs, _) in cases):
                return f"Of equal items in `{name}`, it keeps the wrong one."
            is_sorted = f"is in {got[0]}, and " if got else ""
            return f"It {is_sorted}should keep the order that they have in `{name}`."
    return ""


def _has_only_ties_wrong(sample: Sample, order: str) -> bool:
    """Whether the values that set this order stand as they do in the right result."""
    theirs, ours = (_sort_keys([list(each)]) for each in (sample.got, sample.expected))
    words = order.partition(" order")[2]
    return words in ours and alike(theirs.get(words), ours[words])


def is_in_order(some: Items, items: Items) -> bool:
    """Whether leaving out items of a list can give `some`."""
    rest = iter(items)
    return all(each in rest for each in some)


def _telling(order: str, samples: list[Sample]) -> list[Any]:
    """The results for which neither the right one nor its reverse is in this order."""
    listed = (each for each in samples if printed_items(each.expected))
    return [
        each.got
        for each in listed
        if not any(order in _chances_of([list(each.expected)[::step]]) for step in (1, -1))
    ]


def _orders_of(lists: list[Any]) -> list[str]:
    """The orders that all these lists are in, and not by chance. The surest comes first."""
    chances = _chances_of([list(each) for each in lists if printed_items(each)])
    sure = (order for order, chance in chances.items() if chance <= log(MAX_CHANCE))
    return sorted(sure, key=chances.__getitem__)


def _chances_of(lists: list[list[Any]]) -> dict[str, float]:
    """By each order that all these lists are in, the log of its chance if they were shuffled."""
    chances = {}
    for words, columns in _sort_keys(lists).items():
        with suppress(TypeError, ValueError):  # they cannot be compared
            up = all(each == sorted(each) for each in columns)
            down = all(each == sorted(each, reverse=True) for each in columns)
            if up != down:
                order = f"{'ascending' if up else 'descending'} order{words}"
                chances[order] = sum(map(_log_chance_of_sorted, columns))
    return chances


def _sort_keys(lists: list[list[Any]]) -> dict[str, list[list[Any]]]:
    """By the words for each part of an item, the lists of those parts, or of plain items."""
    items = [item for each in lists for item in each]
    width = min((len(each) if isinstance(each, tuple | list) else 0 for each in items), default=0)
    keys = {
        f" of each item's {part_at(n)}": [[item[n] for item in each] for each in lists]
        for n in range(width)
    }
    return keys or {"": lists}


def _log_chance_of_sorted(values: list[Any]) -> float:
    """Of the n! ways to arrange values, the sorted ones differ only among those that are equal."""
    ties = Counter(map(shown, values)).values()
    return sum(lgamma(count + 1) for count in ties) - lgamma(len(values) + 1)


def printed_items(value: Any) -> Items | None:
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


def _drops_repeats(got: Items, due: Items) -> bool:
    once = list(dict.fromkeys(due))
    return once != due and got[: len(once)] == once and len(set(got)) == len(got)


def _rules() -> Iterator[tuple[str, Callable[[Items, Items], bool], str]]:
    yield "missing_items", lambda got, due: not got, "is empty"
    yield "extra_items", lambda got, due: not due, "should be empty"
    yield "reversed", lambda got, due: got[::-1] == due, "has the right items, in reverse order"
    yield (
        "wrong_order",
        lambda got, due: Counter(got) == Counter(due),
        "has the right items, but in the wrong order",
    )
    yield (
        "repeats_dropped",
        _drops_repeats,
        "has each item only once, where some should be there more often",
    )
    yield "missing_items", lambda got, due: got == due[:-1], "lacks the last item"
    yield "missing_items", lambda got, due: got == due[1:], "lacks the first item"
    yield "missing_items", lambda got, due: got == due[:1], "has only one item"
    yield "missing_items", lambda got, due: got == due[: len(got)], "lacks the items at its end"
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
        "has all the right items, and some extra ones",
    )


# Dicts


def wrong_dict(failing: list[Sample], subject: str, context: Context) -> Cause | None:
    """The cause, if all these dicts have wrong keys, or values of the wrong sort."""
    dicts = [(each.got, each.expected) for each in failing]
    if not all(isinstance(due, dict) for _, due in dicts):
        return None
    if not all(isinstance(got, dict) for got, _ in dicts):
        has_fixed_keys = len({frozenset(due) for _, due in dicts}) == 1  # which `forms` names
        if has_fixed_keys or any(isinstance(got, dict) for got, _ in dicts):
            return None
        return Cause("wrong_type", f"{subject} is {describe(dicts[0][0])}, and should be a dict.")
    pairs = [(set(got), set(due)) for got, due in dicts]
    if all(got == due for got, due in pairs):
        words = _on_sorts([(got.values(), due.values()) for got, due in dicts])
        message = f"{subject} has the right keys, but under them it {words}."
        return Cause("wrong_items", message) if words else None
    if any(got == due for got, due in pairs):
        return None
    which = _of_labels("key", *(list(map(shown, each)) for each in dicts[0]))
    which = which if context.may_quote else ""
    for name, plain, what in _SPELLINGS:
        if all(_spelt(got, plain) == _spelt(due, plain) for got, due in pairs):
            message = f"{subject} has keys that differ from the right ones only in {what}."
            return Cause(name, f"{message} It {which}." if which else message)
    name, words = "wrong_keys", "has other keys than it should"
    if all(got < due for got, due in pairs):
        name, words = "missing_keys", "lacks some keys"
    elif all(got > due for got, due in pairs):
        name, words = "extra_keys", "has keys that it should not have"
    return Cause(name, f"{subject} {which or words}.")


def _spelt(keys: set[Any], plain: Callable[[str], str]) -> set[Any]:
    return {plain(each) if isinstance(each, str) else each for each in keys}


def on_wrong_values(got: Any, expected: Any, subject: str) -> str:
    """Say which values of one dict are wrong, if its keys are right."""
    if not (isinstance(got, dict) and isinstance(expected, dict)) or set(got) != set(expected):
        return ""
    wrong = [key for key, due in expected.items() if not alike(got[key], due)]
    if not wrong:
        return ""
    what = "wrong values" if wrong[1:] else "a wrong value"
    message = f"{subject} has {what} for {_named('key', list(map(shown, wrong)))}."
    both = in_place_of(got[wrong[0]], expected[wrong[0]])
    return f"{message} {'The first' if wrong[1:] else 'It'} {both}." if both else message


def in_place_of(got: Any, expected: Any) -> str:
    """Set two values side by side, as "is 1, and should be 2", if they are short enough."""
    theirs, ours = shown(got), shown(expected)
    is_clear = theirs != ours and max(len(theirs), len(ours)) <= MAX_QUOTED
    return (
        f"is {'empty' if theirs == repr('') else theirs}, and should be {ours}" if is_clear else ""
    )


# Texts


_SPELLINGS: tuple[tuple[str, Callable[[str], str], str], ...] = (
    ("wrong_case", str.lower, "upper and lower case"),
    ("spacing", lambda text: "".join(text.split()), "spaces or line breaks"),
)
_OF_TEXTS: tuple[tuple[str, Callable[[str, str], bool], str], ...] = (
    ("missing_text", lambda got, due: not got, "is empty"),
    ("extra_text", lambda got, due: not due, "should be empty"),
    ("reversed", lambda got, due: got == due[::-1], "has the right characters, in reverse order"),
    (
        "wrong_order",
        lambda got, due: Counter(got) == Counter(due),
        "has the right characters, but in the wrong order",
    ),
    ("missing_text", lambda got, due: due.startswith(got), "lacks the end of the right text"),
    ("missing_text", lambda got, due: due.endswith(got), "lacks the start of the right text"),
    ("extra_text", str.startswith, "has the right text, and then more at its end"),
    ("extra_text", str.endswith, "has the right text, but something more before it"),
)


def wrong_text(failing: list[Sample], subject: str) -> Cause | None:
    """The cause, if every wrong text differs from the right one in the same way."""
    pairs = [(each.got, each.expected) for each in failing]
    if not all(isinstance(due, str) for _, due in pairs):
        return None
    if all(_is_in_pieces(got, due) for got, due in pairs):
        message = f"{subject} is {describe(pairs[0][0])}, and should be text."
        return Cause("not_joined", f"{message} Its items are right: join them into one text.")
    if not all(isinstance(got, str) for got, _ in pairs):
        return None
    for name, plain, what in _SPELLINGS:
        if all(plain(got) == plain(due) for got, due in pairs):
            return Cause(name, f"{subject} differs from the right text only in {what}.")
    if len({due for _, due in pairs}) > 1:  # one word may be part of another by chance
        for name, test, words in _OF_TEXTS:
            if all(test(got, due) for got, due in pairs):
                return Cause(name, f"{subject} {words}.")
    return None


def _is_in_pieces(got: Any, text: str) -> bool:
    are_texts = isinstance(got, list | tuple) and all(isinstance(each, str) for each in got)
    return are_texts and "".join(got) == text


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
    if got.ndim == 2 and (words := _of_labels("column", *_labels(got.columns, expected.columns))):
        return Cause("wrong_columns", words)
    rows, due = _rows_of(got), _rows_of(expected)
    words = _of_labels("row", *_labels(got.index, expected.index))
    if rows == due:
        labels = _named("label", list(map(shown, cells_of(expected.index))))
        message = f"has the right values, but other row labels. It should have {labels}"
        return Cause("row_labels", message) if words else None
    if Counter(rows) == Counter(due):
        order = "reverse" if rows[::-1] == due else "the wrong"
        return Cause("wrong_order", f"has the right rows, but in {order} order")
    if words and len(rows) != len(due) and list(got.index) == list(range(len(rows))):
        words = f"has {counted(len(rows), 'row')}, and should have {len(due)}"  # labels may be new
    if words:
        return Cause("wrong_rows", words)
    return _of_cells(got, expected)


def _rows_of(table: Any) -> list[tuple[str, ...]]:
    return list(zip(*(map(shown, cells) for _, cells in _columns_of(table)), strict=True))


def _columns_of(table: Any) -> list[tuple[Any, Any]]:
    columns = table.items() if table.ndim == 2 else [(None, table)]
    return [(label, cells_of(column)) for label, column in columns]


def _labels(*axes: Any) -> list[Items]:
    return [list(map(shown, cells_of(each))) for each in axes]


def _of_labels(what: str, theirs: Items, ours: Items) -> str:
    """Say which keys, rows or columns are missing, extra or out of order, if any are."""
    missing, extra = Counter(ours) - Counter(theirs), Counter(theirs) - Counter(ours)
    parts = [f"lacks {_named(what, list(missing))}"] if missing else []
    parts += [f"should not have {_named(what, list(extra))}"] if extra else []
    if not parts and theirs != ours and what != "key":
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
