"""Reads what a Matplotlib figure shows, as plain data, and names its parts as a student would.

One plot can be drawn by many calls, which leave different objects behind: a histogram may be
rectangles or one outline, and points may be a collection or the markers of a line. These readers
run beside the figure, and give the same data for all of them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograder.values.kind import Array

_NONE = ("None", "none", "", " ", None)  # Matplotlib's spellings of no marker, and of no line


def bars_in(drawing: Any) -> tuple[Array, list[str]]:
    """Return a row of start, end and length for each bar, in the order of their axis.

    With them comes the label of each: the text at its tick, or "" on an axis of numbers.
    """
    axes = _axes_of(drawing)
    bars = sorted([*_rectangles(axes), *_steps(axes)], key=lambda bar: bar[0] + bar[1])
    ticks = {True: _named_ticks(axes.xaxis), False: _named_ticks(axes.yaxis)}
    labels = []
    for start, end, _, is_upright in bars:
        near = ((abs(2 * at - start - end), at, text) for at, text in ticks[is_upright])
        distance, _, text = min(near, default=(np.inf, 0, ""))
        labels.append(text if distance <= (end - start) * 1.001 else "")
    return np.array([bar[:3] for bar in bars], float).reshape(-1, 3), labels


def _named_ticks(axis: Any) -> list[tuple[float, str]]:
    if type(axis.get_major_formatter()).__name__.startswith(("ScalarFormatter", "LogFormatter")):
        return []
    texts = (each.get_text() for each in axis.get_majorticklabels())
    return list(zip(axis.get_majorticklocs(), texts, strict=False))


def _rectangles(axes: Any) -> Iterator[tuple[float, float, float, bool]]:
    """Yield the start, end and length of each bar, and whether it is upright."""
    for container in (each for each in axes.containers if hasattr(each, "patches")):
        is_upright = container.orientation != "horizontal"
        for bar in (each for each in container.patches if each.axes and each.get_visible()):
            start = bar.get_x() if is_upright else bar.get_y()
            width, length = (bar.get_width(), bar.get_height())[:: 1 if is_upright else -1]
            yield *sorted((start, start + width)), length, is_upright


def _steps(axes: Any) -> Iterator[tuple[float, float, float, bool]]:
    """The same for the outlines that `stairs` and `hist(histtype="step")` draw."""
    for patch in axes.patches:
        if type(patch).__name__ == "StepPatch":
            lengths, edges, _ = patch.get_data()
            is_upright = patch.orientation != "horizontal"
        elif type(patch).__name__ == "Polygon" and (found := _staircase(patch.get_xy())):
            lengths, edges, is_upright = found
        else:
            continue
        for start, end, length in zip(edges, edges[1:], lengths, strict=False):
            yield start, end, length, is_upright


def _staircase(corners: Array) -> tuple[Array, Array, bool] | None:
    """Read an outline that goes up at one edge, along to the next, and so on."""
    for is_upright, (along, across) in ((True, corners.T), (False, corners.T[::-1])):
        last = int(along.argmax())
        edges, lengths = along[: last + 1 : 2], across[1:last:2]
        goes_across = np.array_equal(edges, along[1 : last + 2 : 2])
        goes_along = np.array_equal(lengths, across[2 : last + 1 : 2])
        if last and goes_across and goes_along and (np.diff(edges) > 0).all():
            return lengths, edges, is_upright
    return None


def points_in(drawing: Any) -> tuple[Array, Array]:
    """Return the points that stand alone, and those that a line joins, each as rows of x and y."""
    axes = _axes_of(drawing)
    sets = (each for each in axes.collections if type(each).__name__ == "PathCollection")
    alone = [np.ma.filled(each.get_offsets().astype(float), np.nan) for each in sets]
    joined = []
    for line in axes.lines:
        if line.get_linestyle() not in _NONE and line.get_linewidth():
            joined.append(line.get_xydata())
        elif line.get_marker() not in (*_NONE, "_", "|"):  # those two are the caps of error bars
            alone.append(line.get_xydata())
    return np.vstack([np.empty((0, 2)), *alone]), np.vstack([np.empty((0, 2)), *joined])


def _axes_of(drawing: Any) -> Any:
    """Return the Axes of an artist, or the first of a Figure."""
    return drawing.axes[0] if isinstance(drawing.axes, list) else drawing.axes


# What Matplotlib's accessors read, in the words of a plot.

LINE_DATA = ("get_xdata", "get_ydata", "get_xydata", "get_offsets")
# No other class has these, so they show that a variable, or a part of a result, is a figure.
OWN_ACCESSORS = frozenset(LINE_DATA) | {
    f"get_{axis}{part}" for axis in "xy" for part in ("label", "lim", "scale", "ticklabels")
}
_COUNTED = {
    "lines": "line",
    "patches": "bar",
    "containers": "group of bars",
    "collections": "set of points",
    "axes": "panel",
    "xticklabels": "label on the horizontal axis",
    "yticklabels": "label on the vertical axis",
}
_PARTS = {
    "xdata": "The x data of your line",
    "ydata": "The y data of your line",
    "xydata": "Your line",
    "data": "Your line",
    "offsets": "Your set of points",
    "array": "The data that your colours show",
    "height": "The height of a bar",
    "width": "The width of a bar",
    "x": "The place of a bar",
    "y": "The place of a bar",
    "text": "A text in your figure",
    "label": "A label in your figure",
    **{
        f"{letter}{part}": f"The {word} of your {direction} axis"
        for letter, direction in (("x", "horizontal"), ("y", "vertical"))
        for part, word in (("label", "label"), ("lim", "range"), ("scale", "scale"))
    },
}


def part_read_by(accessor: str) -> str:
    """Name what an accessor such as `get_xlabel` reads, to start a sentence."""
    name = accessor.removeprefix("get_")
    return _PARTS.get(name) or f"The {name.replace('_', ' ').strip()} of your figure"


def counted_by(accessor: str, count: int) -> str:
    """Say how many things an accessor such as `get_lines` has found: "2 lines"."""
    name = accessor.removeprefix("get_")
    return counted(count, _COUNTED.get(name) or name.replace("_", " ").removesuffix("s"))


def counted(count: int, thing: str) -> str:
    noun, space, rest = thing.partition(" ")
    return f"{count:,} {noun}{'s' * (count != 1)}{space}{rest}"
