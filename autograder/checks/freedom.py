"""Exercises with many right answers: those that differ in signs, order, labels or index.

The solution's result is rearranged into the right answer that lies nearest to the student's. The
usual comparison then decides, and the usual diagnosis sees only what is really wrong.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from autograder.values.compare import Misshapen, agrees, conform, describe, near, parts_of
from autograder.values.kind import Array
from autograder.values.kinds.containers import items_of
from autograder.values.kinds.frames import cells_of, is_labelled
from autograder.values.kinds.numbers import approximate
from autograder.values.pairing import pair_off
from autograder.values.printing import shown
from autograder.values.table import TABLE

UpTo = str | tuple[str | None, ...] | dict[Any, str | None]
MAX_REORDERED = 2000  # every row is compared with every other
MAX_SPARE_ROWS = 100  # among which a wrong row finds its likeliest partner
_WORDS = ("sign", "row signs", "column signs", "row order", "column order", "relabelling")
_OF_TABLES = {"index", "row order", "column order"}


@dataclass(frozen=True)
class _Freedom:
    """What may differ in one part of a result."""

    axis: int = 0  # 0 for rows, -1 for columns
    order: bool = False
    signs: bool = False
    whole_sign: bool = False
    labels: bool = False

    @classmethod
    def named(cls, text: str) -> "_Freedom":
        words = text.split(" and ") if isinstance(text, str) else [text]
        is_known = all(word in _WORDS for word in words)
        if not is_known or (len(words) > 1 and len({word.split()[0] for word in words}) > 1):
            raise ValueError(
                f"up_to cannot be {text!r}. Use one of {', '.join(map(repr, _WORDS))}, or join "
                "two for one axis, as in 'column order and column signs'. A whole result that is "
                "a table also takes 'index', alone or as in 'row order and column order and index'"
            )
        axis = -1 if text.startswith("column") else 0
        return cls(axis, "order" in text, "signs" in text, text == "sign", text == "relabelling")


@dataclass
class _Part:
    freedom: _Freedom
    got: Any
    expected: Any


def nearest_answer(got: Any, expected: Any, up_to: UpTo, rtol: float, atol: float) -> Any:
    """Return the right answer nearest to `got`, among those that `up_to` allows.

    If `up_to` names a freedom for each part, the parts share one order and one set of signs.
    """
    if isinstance(up_to, str) and {"index"} <= (free := {*up_to.split(" and ")}) <= _OF_TABLES:
        return _with_their_index(got, expected, free, rtol, atol)
    if isinstance(up_to, str):
        if isinstance(expected, dict) or (isinstance(expected, tuple) and _holds_arrays(expected)):
            raise ValueError(
                f"the result is {describe(expected)}, so give up_to for each part, as in "
                "up_to=('row order', 'relabelling'), with None for a part that has no freedom"
            )
        expected = list(expected) if isinstance(expected, tuple) else expected
        return _nearest([_Part(_Freedom.named(up_to), got, expected)], rtol, atol)[0]
    right, named = parts_of(expected) or {}, parts_of(up_to) or {}
    if not (named.keys() <= right.keys() and (isinstance(up_to, dict) or len(named) == len(right))):
        raise ValueError(f"up_to does not name the parts of the result, {describe(expected)}")
    freedoms = {key: _Freedom.named(text) for key, text in named.items() if text is not None}
    theirs = got if isinstance(got, dict) else dict(enumerate(items_of(got, TABLE) or ()))
    if theirs.keys() != right.keys():
        return expected
    parts = [_Part(freedom, theirs[key], right[key]) for key, freedom in freedoms.items()]
    nearest = right | dict(zip(freedoms, _nearest(parts, rtol, atol), strict=True))
    return nearest if isinstance(expected, dict) else tuple(nearest.values())


def _holds_arrays(parts: tuple[Any, ...]) -> bool:
    return any(items_of(part, TABLE) is not None for part in parts)


def _nearest(parts: list[_Part], rtol: float, atol: float) -> list[Any]:
    """Rearrange the expected value of each part. If a form is wrong, all stay as they are."""
    reordered = [part for part in parts if part.freedom.order]
    if any(is_labelled(part.expected) or _numbers(part.expected) is None for part in reordered):
        if len(parts) > 1 or parts[0].freedom.signs:
            raise ValueError("only arrays of numbers can share an order, or change order and signs")
        return [_rows_paired_off(parts[0], rtol, atol)]
    try:
        parts = [_Part(p.freedom, conform(p.got, p.expected), p.expected) for p in parts]
    except Misshapen:
        return [part.expected for part in parts]
    shared = [
        p for p in parts if p.freedom.order or p.freedom.signs or (p.freedom.labels and reordered)
    ]
    order, signs = _best_arrangement(shared, rtol, atol)
    nearest = []
    for part in parts:
        if part.freedom.whole_sign:
            nearest.append(_with_nearer_sign(part))
        elif part.freedom.labels:
            nearest.append(_renumbered(part, order) if reordered else _relabelled(part))
        else:
            nearest.append(_arranged(part, order, signs))
    return nearest


def _numbers(value: Any) -> Array | None:
    return None if np.ma.isMaskedArray(value) else TABLE.as_array(value)


def _required_numbers(value: Any) -> Array:
    if (array := _numbers(value)) is None:
        raise ValueError(f"up_to needs numbers here, and the result is {describe(value)}")
    return array


def _like(expected: Any, array: Array) -> Any:
    """Give an array the labels of a Series or a DataFrame, or make it the list that it was."""
    if isinstance(expected, list):
        return array.tolist()
    return type(expected)(array, *expected.axes) if is_labelled(expected) else array


def _with_nearer_sign(part: _Part) -> Any:
    ours, theirs = _required_numbers(part.expected), _numbers(part.got)
    is_opposite = theirs is not None and np.vdot(approximate(ours), approximate(theirs)).real < 0
    return _like(part.expected, -ours) if is_opposite else part.expected


def _vectors(array: Array, axis: int) -> Array:
    """Return the rows, or the columns, of an array as the rows of a matrix of floats."""
    moved = np.moveaxis(np.atleast_1d(approximate(array)), axis, 0)
    return moved.reshape(len(moved), moved.size // max(len(moved), 1))


def _best_arrangement(parts: list[_Part], rtol: float, atol: float) -> tuple[Array, Array]:
    """For each of the student's rows, choose the expected row and its sign.

    As many rows as possible are made to match. Among such choices, the distance decides.
    """
    arrays = [part for part in parts if not part.freedom.labels]
    counts = {len(_vectors(_required_numbers(p.expected), p.freedom.axis)) for p in arrays}
    if len(counts) > 1 or len({part.freedom.order for part in arrays}) > 1:
        raise ValueError("the parts that up_to names must have as many vectors, in one order")
    count = counts.pop() if counts else 0
    reorder = any(part.freedom.order for part in arrays)
    if reorder and count > MAX_REORDERED:
        raise ValueError(f"up_to can reorder at most {MAX_REORDERED:,} rows")
    rows = np.arange(count)
    if not count:
        return rows, rows
    # By sign, by the student's row, and by the expected row, or just its own if none may move.
    wrong = np.zeros((2, count, count if reorder else 1), bool)
    distance = np.zeros(wrong.shape)
    for part in parts:
        if part.freedom.labels:
            misplaced = _misplaced_points(part, count)
            wrong, distance = wrong | (misplaced > 0), distance + misplaced
        else:
            _add_gaps(part, wrong, distance, rtol, atol)
    cost = wrong + distance / (2 * count * distance.max() + 1e-300)
    if not reorder:
        return rows, 1 - 2 * cost[:, :, 0].argmin(axis=0)
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    order = linear_sum_assignment(cost.min(axis=0))[1]
    return order, 1 - 2 * cost[:, rows, order].argmin(axis=0)


def _add_gaps(part: _Part, wrong: Array, distance: Array, rtol: float, atol: float) -> None:
    """Add what one part says of each pairing of rows, with either sign."""
    freedom, expected, got = part.freedom, _required_numbers(part.expected), _numbers(part.got)
    if got is None:
        return
    if expected.dtype.kind not in "fc":
        rtol = atol = 0
    ours, theirs = _vectors(expected, freedom.axis), _vectors(got, freedom.axis)
    for side, sign in enumerate((1, -1 if freedom.signs else 1)):
        for index, row in enumerate(theirs):
            candidates = sign * (ours if freedom.order else ours[index : index + 1])
            wrong[side, index] |= ~near(row, candidates, rtol, atol).all(axis=1)
            with np.errstate(all="ignore"):
                gaps = np.nan_to_num(np.abs(row - candidates)).clip(max=1e100)
            distance[side, index] += (gaps**2).sum(axis=1)


def _misplaced_points(part: _Part, count: int) -> Array:
    """Count, for each label of the student's and each of ours, our points that lack theirs."""
    ours, got = _required_numbers(part.expected).ravel(), _numbers(part.got)
    labels = np.arange(count)
    in_ours = (ours[:, None] == labels).astype(float)
    in_theirs = 0 * in_ours if got is None else (got.ravel()[:, None] == labels).astype(float)
    return np.asarray(in_ours.sum(axis=0) - in_theirs.T @ in_ours)


def _arranged(part: _Part, order: Array, signs: Array) -> Any:
    ours, axis = _required_numbers(part.expected), part.freedom.axis
    if isinstance(part.expected, list) and axis == 0 and not part.freedom.signs:
        return [part.expected[row] for row in order]  # integers among floats stay exact
    vectors = np.moveaxis(np.atleast_1d(ours), axis, -1)[..., order]
    if part.freedom.signs:
        vectors = vectors * signs
    return _like(part.expected, np.moveaxis(vectors, -1, axis).reshape(ours.shape))


def _renumbered(part: _Part, order: Array) -> Any:
    """Make labels that are row numbers follow their rows. Others, such as -1 for noise, stay."""
    ours = _required_numbers(part.expected)
    renumbered = ours.copy()
    for theirs, label in enumerate(order):
        renumbered[ours == label] = theirs
    return _like(part.expected, renumbered)


def _relabelled(part: _Part) -> Any:
    """Give each expected group the label that most of its points have in the student's result."""
    from scipy.optimize import linear_sum_assignment

    theirs, ours = _labels_in(part.got), _labels_in(part.expected)
    if ours is None:
        raise ValueError("labels must be whole numbers or text")
    if theirs is None or not ours.size:
        return part.expected
    their_names, their_groups = np.unique(theirs.ravel(), return_inverse=True)
    our_names, our_groups = np.unique(ours.ravel(), return_inverse=True)
    if len(our_names) > MAX_REORDERED:
        raise ValueError(f"up_to can relabel at most {MAX_REORDERED:,} groups")
    if len(their_names) > MAX_REORDERED:
        return part.expected
    overlap = np.zeros((len(our_names), len(their_names)))
    np.add.at(overlap, (our_groups, their_groups), 1)
    chosen = dict(zip(*linear_sum_assignment(overlap, maximize=True), strict=True))
    # A group that the student lacks gets a label that they do not use.
    last = their_names[-1].item()
    names = [
        their_names[chosen[group]].item()
        if group in chosen
        else last + ("'" * (group + 1) if isinstance(last, str) else group + 1)
        for group in range(len(our_names))
    ]
    return _like(part.expected, np.array(names)[our_groups].reshape(ours.shape))


def _labels_in(value: Any) -> Array | None:
    """Return labels as integers or text. Labels that were floats would match within a tolerance."""
    if (array := _numbers(value)) is None:
        cells = np.asarray(value, object)
        return cells.astype(str) if all(isinstance(cell, str) for cell in cells.flat) else None
    floats = approximate(array)
    is_whole = (
        floats.dtype.kind == "f" and (np.abs(floats) < 2**53).all() and not (floats % 1).any()
    )
    return floats.astype(np.int64) if is_whole else None


def _rows_paired_off(part: _Part, rtol: float, atol: float) -> Any:
    """Reorder a DataFrame, a Series, or a list of anything, so that as many rows as can match."""
    got, expected, axis = part.got, part.expected, part.freedom.axis
    # Labels go with their rows, unless they only count them.
    is_table = is_labelled(expected)
    with_labels = is_table and (_is_value_counts(expected) or not _only_counts(expected.axes[axis]))
    ours = _rows_of(expected, axis, with_labels)
    if ours is None:
        raise ValueError(f"{describe(expected)} cannot be put in another order in this way")
    theirs = (
        None if is_table and type(got) is not type(expected) else _rows_of(got, axis, with_labels)
    )
    if theirs is None or len(theirs) != len(ours):
        return expected
    our_places, their_places = (
        sorted(range(len(rows)), key=[shown(row) for row in rows].__getitem__)
        for rows in (ours, theirs)
    )

    def fits(their_rank: int, our_rank: int) -> bool:
        return agrees(theirs[their_places[their_rank]], ours[our_places[our_rank]], rtol, atol)

    pairs = pair_off(len(theirs), len(ours), fits)
    partners = {their_places[their_rank]: our_places[rank] for rank, their_rank in pairs.items()}
    # A wrong row is shown beside the spare one that shares the most cells, such as its key.
    spare = sorted(our_places[rank] for rank in range(len(ours)) if rank not in pairs)
    cells = {row: _cells_in(ours[row]) for row in spare}
    for row in (each for each in range(len(theirs)) if each not in partners):
        own = _cells_in(theirs[row])
        partners[row] = max(islice(cells, MAX_SPARE_ROWS), key=lambda each: len(own & cells[each]))
        del cells[partners[row]]
    order = [partners[row] for row in range(len(ours))]
    if not is_table:
        return [ours[row] for row in order]
    axis %= expected.ndim
    reordered = expected.take(order, axis=axis)
    return reordered if with_labels else reordered.set_axis(got.axes[axis], axis=axis)


def _cells_in(row: Any) -> set[tuple[int, str]]:
    return set(enumerate(map(shown, row))) if isinstance(row, tuple | list) else set()


def _with_their_index(got: Any, expected: Any, free: set[str], rtol: float, atol: float) -> Any:
    """Lay out a table as the student's is. A level of an index counts only if it holds keys.

    It then counts as a column, so that the keys of a `groupby` may be in either place.
    """
    if not is_labelled(expected):
        raise ValueError(f"only a pandas table has an index, and this is {describe(expected)}")
    if not is_labelled(got):
        return expected
    got = _with_split_tuples(got)
    expected = _with_named_keys(_with_split_tuples(expected), got)
    nearest = _laid_out(_with_keys_of(expected, got), expected, free, rtol, atol)
    has_their_levels = nearest.index.nlevels == got.index.nlevels
    return nearest.rename_axis(index=got.index.names) if has_their_levels else nearest


def _with_split_tuples(table: Any) -> Any:
    """Turn an index of tuples, which a dict with several keys gives, into levels."""
    import pandas as pd

    index = table.index
    if index.nlevels > 1 or not len(index) or not all(type(each) is tuple for each in index):
        return table
    is_regular = len(set(map(len, index))) == 1 and len(index[0]) > 1
    is_regular = is_regular and all(map(pd.api.types.is_hashable, index))
    return table.set_axis(pd.MultiIndex.from_tuples(index)) if is_regular else table


def _with_named_keys(expected: Any, got: Any) -> Any:
    """Give each level that holds keys a name of its own."""
    names, nameless = list(expected.index.names), []
    for level, name in enumerate(names):
        labels = expected.index.get_level_values(level)
        if name is None:
            nameless += [level] * _are_keys(labels, expected, got)
        elif name in _columns_of(expected) and _differ(labels, expected[name]):
            nameless.append(level)  # as after `groupby(table.price > 100).mean()`
    as_theirs = _with_keys_of(got, expected, has_row_numbers=False).index.names
    for level in nameless:
        names[level] = f"level_{level}" if as_theirs[level] == names[level] else as_theirs[level]
    return expected.rename_axis(index=names)


def _are_keys(labels: Any, expected: Any, got: Any) -> bool:
    """Tell whether an unnamed level of the solution's index holds keys, and not row numbers.

    Leftover row numbers may be reset or replaced. But a student who has the very same integers has
    done neither, and must have them on the same rows.
    """
    if labels.dtype.kind not in "iu" or labels.hasnans:
        return True
    theirs = [_shown_labels(got.index.get_level_values(n)) for n in range(got.index.nlevels)]
    is_renumbered = theirs == [{*map(str, range(len(got)))}] and got.size == len(got)
    if _is_value_counts(expected):  # or some rows of a column "count", which may be renumbered
        return expected.name != "count" or _only_counts(labels) or not is_renumbered
    if _only_counts(labels):
        return False
    if _shown_labels(labels) in theirs and not _only_counts(got.index):
        # A table that was built in another order may keep the same low row numbers by chance.
        return not (_has_key_column(expected) and labels.max() < 2 * len(labels))
    # A Series with no name is no table's column. It is likely to be made from a dict.
    is_nameless = expected.ndim == expected.index.nlevels == 1 and expected.name is None
    return is_nameless and not is_renumbered


def _is_value_counts(table: Any) -> bool:
    """Recognise what `value_counts` returns, by its name. A whole column has a RangeIndex."""
    import pandas as pd

    has_name = table.ndim == 1 and table.name in {"count", "proportion"}
    return has_name and not isinstance(table.index, pd.RangeIndex)


def _has_key_column(table: Any) -> bool:
    columns = [column for _, column in table.items()] if table.ndim == 2 else []
    return len(columns) > 1 and any(
        each.dtype.kind != "f" and len(_shown_labels(each)) == len(each) for each in columns
    )


def _differ(labels: Any, column: Any) -> bool:
    return column.ndim > 1 or not agrees(cells_of(labels), cells_of(column), 0, 0)


def _columns_of(table: Any) -> set[Any]:
    """A search in a list would use `==`, which raises for labels such as pd.NA."""
    return set(table.columns) if table.ndim == 2 else set()


def _with_keys_of(model: Any, table: Any, *, has_row_numbers: bool = True) -> Any:
    """Name spare levels of a table's index after the columns of `model` that the table lacks.

    Each takes the column with which it shares most labels, and the first among equals. Row numbers
    stand only for a level of the model's index: a column of ids may equal them by chance.
    """
    keys = {*model.index.names} - {None}
    flat, names = _without_index(model, keys), list(table.index.names)
    columns = _columns_of(flat) if model.ndim == 2 else keys
    held = _columns_of(table)
    lacking = {
        name: _shown_labels(column)
        for name, column in flat.items()
        if name in columns and name not in {*held, *names}
    }
    for level, name in enumerate(names):
        if not lacking or (name in columns and name not in held):
            continue
        index = table.index.get_level_values(level)
        labels, is_whole = _shown_labels(index), index.dtype.kind in "iu"
        row_numbers = ({*map(str, range(len(index)))}, _shown_labels(model.index))
        shared = {
            column: len(labels & its)
            for column, its in lacking.items()
            if column in keys or not (has_row_numbers and is_whole and labels in row_numbers)
        }
        best = max(shared, key=shared.__getitem__, default=None)
        if best is not None and (shared[best] or (best in keys and not is_whole)):
            names[level] = best
            del lacking[best]
    return table.rename_axis(index=names)


def _shown_labels(column: Any) -> set[str]:
    """Return labels as text, in which a date of any type is alike."""
    return {str(cell).removesuffix(" 00:00:00").removesuffix(".0") for cell in cells_of(column)}


def _laid_out(got: Any, expected: Any, free: set[str], rtol: float, atol: float) -> Any:
    """Lay out a table as the student's is. Both have names for the levels that hold keys."""
    keys = [name for name in expected.index.names if name is not None]
    ours = _without_index(expected, keys)
    held = _columns_of(got)
    moved = [name for name in got.index.names if name in _columns_of(ours) and name not in held]
    moved = list(dict.fromkeys(moved))
    theirs = _without_index(got, moved)
    our_values, their_values = (
        [name for name in each.columns if name not in {*keys, *moved}] for each in (ours, theirs)
    )
    if 1 in (got.ndim, expected.ndim) and len(our_values) == len(their_values) == 1:
        ours = ours.rename(columns={our_values[0]: their_values[0]})  # a Series needs no name
        our_values = their_values
    is_alike = ours.columns.is_unique and set(ours.columns) == set(theirs.columns)
    is_in_order = is_alike and ("column order" in free or our_values == their_values)
    if is_in_order and ours.shape[1] == theirs.shape[1]:
        ours = ours[list(theirs.columns)]
        if "row order" in free:
            ours = _rows_paired_off(_Part(_Freedom(order=True), theirs, ours), rtol, atol)
    if len(ours) == len(got):
        levels = [
            ours[name] if name in {*moved} else got.index.get_level_values(level)
            for level, name in enumerate(got.index.names)
        ]
        ours = ours.set_index(levels).drop(columns=moved)
    elif moved:
        ours = ours.set_index(moved)
    return ours.iloc[:, 0] if got.ndim == ours.shape[1] == 1 else ours


def _without_index(table: Any, kept: Collection[Any]) -> Any:
    """Make a DataFrame whose index only counts its rows. The levels in `kept` become columns."""
    name = "its value" if "value" in {*table.index.names} else "value"
    frame = table.to_frame(name) if table.ndim == 1 else table
    levels = [level for level, name in enumerate(frame.index.names) if name in {*kept}]
    levels = [level for level in levels if frame.index.names[level] not in _columns_of(frame)]
    flat = frame.reset_index(levels, allow_duplicates=True) if levels else frame
    return flat.reset_index(drop=True)


def _only_counts(index: Any) -> bool:
    return index.names == [None] and agrees(list(cells_of(index)), [*range(len(index))], 0, 0)


def _rows_of(value: Any, axis: int, with_labels: bool) -> list[Any] | None:
    if not is_labelled(value):
        return items_of(value, TABLE) if axis == 0 else None
    table = value.to_frame() if value.ndim == 1 else value.T if axis else value
    columns = [cells_of(column) for _, column in table.items()]
    if with_labels:
        columns.append(cells_of(table.index))
    return list(zip(*columns, strict=True))
