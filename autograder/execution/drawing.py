"""Catches what code draws with Matplotlib, for a check to read or for a person to look at.

Nothing here imports Matplotlib: code that has not imported it cannot have drawn.
"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


class EmptyCanvas:
    """Hides the open figures from a block, and calls `when_shown` for `plt.show` or `plt.close`.

    Every request enters one, and a class is quicker at that than a generator.
    """

    def __init__(self, when_shown: Callable[[], None] = lambda: None) -> None:
        self._when_shown = when_shown
        self._registry = _registry()
        self._pyplot: Any = self._registry and sys.modules.get("matplotlib.pyplot")

    def __enter__(self) -> None:
        if not (pyplot := self._pyplot):
            return
        self._hidden = dict(self._registry.figs)
        self._registry.figs.clear()
        self._originals = pyplot.show, pyplot.close
        # A plain function, because pyplot sets attributes on `show` when it loads its backend.
        pyplot.show = pyplot.close = lambda *args, **kwargs: self._when_shown()

    def __exit__(self, *exception: object) -> None:
        if pyplot := self._pyplot:
            pyplot.show, pyplot.close = self._originals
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
    if type(result) in NUMERIC_TYPES and not (registry and registry.figs):
        return None
    figures = _close_all()
    if _is_a(result, "matplotlib.figure", "Figure"):
        figures.append(result)
    elif _is_axes(result):
        figures.append(result.figure)
    return next((figure for figure in reversed(figures) if figure.axes), None)


def axes_of(result: Any, figure: Any) -> Any:
    """Return the Axes that a call returned, or else the first that it drew."""
    return result if _is_axes(result) else figure.axes[0]


def _is_axes(value: Any) -> bool:
    return _is_a(value, "matplotlib.axes", "Axes")


def _is_a(value: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name, ()))


class Easel:
    """Collects the figures that Jupyter would show under one cell."""

    def __init__(self) -> None:
        self._shown: list[Any] = []
        self._open: dict[int, Any] = {}  # pyplot's entries, between two statements

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let one statement of the cell go on drawing where the last one stopped."""
        with EmptyCanvas(self._show):
            if registry := _registry():
                registry.figs.update(self._open)
            try:
                yield
            finally:
                if registry := _registry():
                    self._open = dict(registry.figs)
                    registry.figs.clear()

    def _show(self) -> None:
        self._shown += _close_all()

    def figures(self) -> list[Any]:
        left_open = [manager.canvas.figure for manager in self._open.values()]
        return [figure for figure in (*self._shown, *left_open) if figure.axes]


def as_png(figure: Any) -> bytes:
    """Render a figure, at a lower resolution if it is large."""
    resolution = min(DOTS_PER_INCH, MAX_PIXELS / max(figure.get_size_inches()))
    figure.savefig(file := io.BytesIO(), format="png", dpi=resolution, bbox_inches="tight")
    return file.getvalue()
