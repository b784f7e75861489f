"""Catches what code draws with Matplotlib, for a check to read or for a person to look at.

As in Jupyter, `plt.show()` shows the open figures as they are at that moment, and closes them.
What is drawn afterwards, through pyplot or on their Axes, is not on them.

Nothing here imports Matplotlib: code that has not imported it cannot have drawn.
"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from autograder.values.plain import NUMERIC_TYPES

MAX_PICTURES = 4  # for one question
MAX_PICTURE_BYTES = 2 * 2**20
MAX_PIXELS = 1200  # along either side
DOTS_PER_INCH = 100


def _registry() -> Any:
    """Return pyplot's list of open figures, or None before pyplot is imported."""
    module = sys.modules.get("matplotlib._pylab_helpers")
    return module and module.Gcf


class ShownFigure:
    """A figure, and a copy of it from the moment when it was shown."""

    def __init__(self, figure: Any) -> None:
        self.figure = figure
        artists = figure.findobj()
        copies: dict[int, Any] = {}
        try:
            self.copy = deepcopy(figure, copies)
        except Exception:  # it holds something that cannot be copied, such as an animation's timer
            self.copy, copies = figure, {}
        self._pairs = [(each, copies[id(each)]) for each in artists if id(each) in copies]

    def undo_later_changes(self) -> None:
        """Make each part what it was when shown, since the code may have returned any of them."""
        for artist, copy in self._pairs:
            artist.__dict__ = copy.__dict__


_shown_by_call: list[ShownFigure] = []  # until `take_figure`


def _show_in_call() -> None:
    _shown_by_call.extend(map(ShownFigure, _close_all()))
    del _shown_by_call[:-MAX_PICTURES]


class IsolatedFigures:
    """Hides the open figures from a block, and takes the place of `plt.show` and `plt.close`.

    Every request enters one, and a class is quicker at that than a generator.
    """

    def __init__(
        self, show: Callable[[], None] = _show_in_call, close: Callable[[], None] = lambda: None
    ) -> None:
        self._show, self._close = show, close
        self._registry = _registry()
        self._pyplot: Any = self._registry and sys.modules.get("matplotlib.pyplot")

    def __enter__(self) -> None:
        if not (pyplot := self._pyplot):
            return
        self._hidden = dict(self._registry.figs)
        self._registry.figs.clear()
        # `show` is replaced in the backend, since code may hold pyplot's under any name.
        self._backend = pyplot._get_backend_mod()
        self._originals = self._backend.show, pyplot.close
        self._backend.show = lambda *args, **kwargs: self._show()
        pyplot.close = lambda *args, **kwargs: self._close()

    def __exit__(self, *exception: object) -> None:
        if pyplot := self._pyplot:
            self._backend.show, pyplot.close = self._originals
            self._registry.figs.update(self._hidden)


def _close_all() -> list[Any]:
    """Close the open figures, and return them. A closed figure can still be read."""
    registry = _registry()
    if not (registry and registry.figs):
        return []
    figures = [manager.canvas.figure for manager in registry.figs.values()]
    registry.destroy_all()
    return figures


def take_figure(result: Any) -> Any:
    """Return the figure that a call returned or drew, or None. The next call starts afresh."""
    registry = _registry()
    is_simple = type(result) in NUMERIC_TYPES or type(result) is tuple
    if is_simple and not (_shown_by_call or (registry and registry.figs)):
        return None
    for each in _shown_by_call:
        each.undo_later_changes()
    shown = [each.figure for each in _shown_by_call]
    _shown_by_call.clear()
    figures = [*_close_all(), *shown]  # the last counts
    if _is_a(result, "matplotlib.figure", "Figure"):
        figures.append(result)
    elif _is_axes(result):
        figures.append(result.figure)
    if shown:  # a label that is set too late opens a new figure, with nothing else on it
        figures.sort(key=lambda figure: any(axes.has_data() for axes in figure.axes))
    return next((figure for figure in reversed(figures) if figure.axes), None)


def axes_of(result: Any, figure: Any) -> Any:
    """Return the Axes that a call returned, if they are in its figure, or else the first there."""
    is_in_figure = _is_axes(result) and vars(result.figure) is vars(figure)
    return result if is_in_figure or figure is None else figure.axes[0]


def is_drawing(value: Any) -> bool:
    return _is_axes(value) or _is_a(value, "matplotlib.figure", "Figure")


def _is_axes(value: Any) -> bool:
    return _is_a(value, "matplotlib.axes", "Axes")


def _is_a(value: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name, ()))


class CellFigures:
    """Collects the figures that Jupyter would show under one cell."""

    def __init__(self) -> None:
        self._shown: list[ShownFigure] = []
        self._open: dict[int, Any] = {}  # pyplot's entries, between two statements

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let one statement of the cell go on drawing where the last one stopped."""
        with IsolatedFigures(self._show, self._show):
            if registry := _registry():
                registry.figs.update(self._open)
            try:
                yield
            finally:
                if registry := _registry():
                    self._open = dict(registry.figs)
                    registry.figs.clear()

    def _show(self) -> None:
        self._shown += map(ShownFigure, _close_all())

    def finish(self) -> None:
        """End the cell. A variable that holds a shown figure then has what the student saw."""
        for each in self._shown:
            each.undo_later_changes()

    def figures(self) -> list[Any]:
        left_open = [manager.canvas.figure for manager in self._open.values()]
        shown = [each.copy for each in self._shown]
        return [figure for figure in (*shown, *left_open) if figure.axes]


def as_png(figure: Any) -> bytes:
    """Render a figure, at a lower resolution if it is large."""
    resolution = min(DOTS_PER_INCH, MAX_PIXELS / max(figure.get_size_inches()))
    figure.savefig(file := io.BytesIO(), format="png", dpi=resolution, bbox_inches="tight")
    return file.getvalue()
