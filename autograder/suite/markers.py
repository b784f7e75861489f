"""Reads the `points` and `visible` markers of a check."""

from typing import Any, NamedTuple

import pytest

MAX_POINTS = 1e6
_HIDDEN_USAGE = '@pytest.mark.points(1, exercise="name")'
_VISIBLE_USAGE = '@pytest.mark.visible("name")'


class Marking(NamedTuple):
    """What a check's marker says."""

    exercise: str
    points: float
    edge: bool


def marker_of(node: pytest.Item | pytest.Function) -> pytest.Mark | None:
    return node.get_closest_marker("points") or node.get_closest_marker("visible")


def exercises_of(mark: pytest.Mark) -> Any:
    """Return what a marker gives as its exercise, which should be a name or a list of names."""
    return mark.args[0] if mark.name == "visible" and mark.args else mark.kwargs.get("exercise")


def marking_of(item: pytest.Function, *, visible: bool) -> Marking:
    """Read a check's marker, or raise ValueError with what the author should write."""
    mark = marker_of(item)
    points: Any = 0
    if visible:
        if mark is None or mark.name != "visible":
            raise ValueError(f"a visible check earns no points, and is marked {_VISIBLE_USAGE}")
    else:
        points = mark.args[0] if mark and mark.name == "points" and mark.args else None
        if mark is None or not (isinstance(points, int | float) and 0 <= points < MAX_POINTS):
            raise ValueError(f"this check has no points: mark it {_HIDDEN_USAGE}")
    exercise = item.funcargs.get("exercise") or exercises_of(mark)
    if not isinstance(exercise, str):
        usage = _VISIBLE_USAGE if visible else _HIDDEN_USAGE
        raise ValueError(f"name one exercise, as in {usage}, or take the `exercise` fixture")
    if unknown := sorted(mark.kwargs.keys() - {"exercise", "edge"}):
        raise ValueError(f"the marker has no option {unknown[0]!r}")
    return Marking(exercise, float(points), bool(mark.kwargs.get("edge")))
