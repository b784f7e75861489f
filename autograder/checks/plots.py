"""Assertions on what a plot shows, whichever calls drew it. Their messages are for students."""

from typing import Any

import numpy as np

from autograder.checks.calling import reading_of
from autograder.checks.failures import ATOL, RTOL, Explained
from autograder.values.figures import counted
from autograder.values.kind import Array
from autograder.values.printing import shown
from autograder.values.readings import BARS, POINTS

_ROUNDING = 1e-6  # of a place on an axis, as a share of the range that the data covers


def assert_bars(axes: Any, heights: Any, *, ordered: bool = False) -> None:
    """A bar chart has these heights: a dict or a Series by label, or a list in the bars' order.

    The bars may be upright or lie flat. Those with labels may be in any order, unless `ordered`.

    >>> from matplotlib.figure import Figure
    >>> axes = Figure().subplots()
    >>> _ = axes.barh(["b", "a"], [2, 5])
    >>> assert_bars(axes, {"a": 5, "b": 2})
    """
    bars, texts = _bars(axes, "bar chart")
    has_labels = hasattr(heights, "items")
    due = dict(heights.items() if has_labels else enumerate(heights, 1))
    if len(bars) != len(due):
        raise _wrong_count("bar chart", len(bars), "bar", len(due))
    places = [_bar_for(each, bars, texts) for each in due] if has_labels else [*range(len(due))]
    for (label, height), place in zip(due.items(), places, strict=True):
        if not np.isclose(bars[place, 2], height, RTOL, ATOL, equal_nan=True):
            bar = f"The bar for {shown(label)}" if has_labels else f"Bar number {label}"
            message = f"{bar} shows {bars[place, 2]:g}, and should show {height:g}."
            raise Explained(message, "wrong_height")
    if ordered and places != sorted(places):
        order = shown(list(due))
        raise Explained(f"Your bars are right, but should be in the order {order}.", "wrong_order")


def _bar_for(label: Any, bars: Array, texts: list[str]) -> int:
    """Find a bar by the text at its tick. A number may also be its place on a numeric axis."""
    if str(label) in texts:
        return texts.index(str(label))
    number = _number(label)
    for place, ((start, end, _), text) in enumerate(zip(bars, texts, strict=True)):
        places = [_number(text)] if text else [start, (start + end) / 2]
        if np.isclose(places, number, 0, _ROUNDING).any():
            return place
    has = f" Its bars have the labels {shown(texts)}." if all(texts) else ""
    raise Explained(f"Your bar chart has no bar with the label {shown(label)}.{has}", "wrong_label")


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return np.nan


def assert_histogram(axes: Any, values: Any, *, bins: Any = None, density: bool = False) -> None:
    """A histogram counts these values. `bins` is their number or their edges, or None for any.

    >>> from matplotlib.figure import Figure
    >>> axes = Figure().subplots()
    >>> _ = axes.hist([1, 2, 2, 7], bins=3, histtype="step")
    >>> assert_histogram(axes, [1, 2, 2, 7], bins=3)
    """
    values = np.asarray(values, float).ravel()
    values = np.sort(values[~np.isnan(values)])
    bars, _ = _bars(axes, "histogram")
    edges = _edges_of(bars) if bins is None else np.histogram_bin_edges(values, bins)
    if len(bars) != len(edges) - 1:
        raise _wrong_count("histogram", len(bars), "bin", len(edges) - 1)
    margin = _ROUNDING * (edges[-1] - edges[0])
    middles, heights = bars[:, :2].mean(axis=1), bars[:, 2]
    if bins is None:
        is_placed = edges[0] - margin <= values[0] and values[-1] <= edges[-1] + margin
        due = f"cover the values, from {values[0]:g} to {values[-1]:g}"
    else:
        is_placed = (np.abs(middles - (edges[1:] + edges[:-1]) / 2) < np.diff(edges) / 4).all()
        due = f"have the edges {shown(edges)}"
    if not is_placed:
        span = f"from {bars[0, 0]:g} to {bars[-1, 1]:g}"
        raise Explained(f"The bins of your histogram run {span}, and should {due}.", "wrong_bins")
    # A value on an edge may count on either side of it, as libraries and their roundings differ.
    fewest = np.searchsorted(values, edges - margin, "left")
    most = np.searchsorted(values, edges + margin, "right")
    most[0], fewest[-1] = fewest[0], most[-1]
    area = np.diff(edges) * (most[-1] - fewest[0])  # of a density of 1, as a count

    def wrong_bins(counts: Array) -> Array:
        so_far = fewest[0] + counts.cumsum()
        is_whole = np.isclose(counts, counts.round(), RTOL, 1e-3)
        return np.flatnonzero(~is_whole | (so_far < fewest[1:] - 0.5) | (so_far > most[1:] + 0.5))

    scale, other_scale = (area, 1) if density else (1, area)
    if not wrong_bins(heights * scale).size:
        return
    if not wrong_bins(heights * other_scale).size:
        has, due = ("counts", "a density") if density else ("a density", "counts")
        raise Explained(f"Your histogram shows {has}, and should show {due}.", "wrong_scale")
    at = wrong_bins(heights * scale)[0]
    right = np.histogram(values, edges, density=density)[0][at]
    raise Explained(
        f"In your histogram, the bar from {edges[at]:g} to {edges[at + 1]:g} shows "
        f"{heights[at]:g}, and should show {right:g}.",
        "wrong_height",
    )


def _edges_of(bars: Array) -> Array:
    """Find the bins that bars stand for. Each bar may leave the same share of its bin free."""
    middles, widths = bars[:, :2].mean(axis=1), bars[:, 1] - bars[:, 0]
    if len(bars) < 2 or not ((np.diff(middles) > 0).all() and (widths > 0).all()):
        raise Explained("Your histogram should have several bars, side by side.", "wrong_bins")
    widths = widths * 2 * (middles[1] - middles[0]) / (widths[0] + widths[1])
    return np.append(middles - widths / 2, middles[-1] + widths[-1] / 2)


def assert_points(axes: Any, x: Any, y: Any) -> None:
    """A scatter plot shows these points and no others, in any order and any number of groups.

    >>> from matplotlib.figure import Figure
    >>> axes = Figure().subplots()
    >>> _ = axes.plot([3, 1], [4, 2], "o")
    >>> assert_points(axes, [1, 3], [2, 4])
    """
    due = _finite_rows(np.column_stack([np.asarray(x, float), np.asarray(y, float)]))
    match reading_of(axes, POINTS):
        case np.ndarray(shape=(_, 2), dtype=np.float64) as alone, np.ndarray() as joined:
            points = _finite_rows(alone)
        case _:
            raise _unreadable()
    if not len(points):
        has = "a line, and should have separate points" if joined.size else "no points"
        raise Explained(f"Your scatter plot has {has}.", "no_points")
    missing, extra = _not_among(due, points), _not_among(points, due)
    if not (len(missing) or len(extra)):
        return
    if not len(_not_among(due, points[:, ::-1])):
        raise Explained("Your scatter plot has its two axes swapped.", "swapped_axes")
    if len(points) != len(due):
        raise _wrong_count("scatter plot", len(points), "point", len(due))
    lacks = [f"lacks the point ({x:g}, {y:g})" for x, y in missing[:1]]
    adds = [f"has one at ({x:g}, {y:g}), where there should be none" for x, y in extra[:1]]
    raise Explained(f"Your scatter plot {', and '.join(lacks + adds)}.", "wrong_points")


def _finite_rows(points: Array) -> Array:
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _not_among(points: Array, others: Array) -> Array:
    """Return the points that are not among the others, but for rounding."""
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    points, others = points.clip(-1e100, 1e100), others.clip(-1e100, 1e100)
    size = np.minimum(np.abs(points).max(axis=0), np.abs(others).max(axis=0))
    tolerance = _ROUNDING * size + 1e-100
    distances = KDTree(others / tolerance).query(points / tolerance, p=np.inf)[0]
    return np.asarray(points[distances > 1])


def _bars(axes: Any, plot: str) -> tuple[Array, list[str]]:
    match reading_of(axes, BARS):
        case np.ndarray(shape=(0, 3)), _:
            raise Explained(f"Your figure has no bars, so it is no {plot}.", "no_bars")
        case np.ndarray(shape=(count, 3), dtype=np.float64) as bars, list(texts):
            if count == len(texts) and np.isfinite(bars[:, :2]).all():
                return bars, [each if isinstance(each, str) else "" for each in texts]
    raise _unreadable()


def _unreadable() -> Explained:
    return Explained("What your figure shows cannot be read.", "wrong_figure")


def _wrong_count(plot: str, count: int, thing: str, due: int) -> Explained:
    message = f"Your {plot} has {counted(count, thing)}, and should have {due:,}."
    return Explained(message, "wrong_count")
