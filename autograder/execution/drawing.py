"""Catches what a call draws with Matplotlib, so that a check can read it afterwards.

Nothing here imports Matplotlib: code that has not imported it cannot have drawn.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def _registry() -> Any:
    """Return pyplot's list of open figures, or None before pyplot is imported."""
    module = sys.modules.get("matplotlib._pylab_helpers")
    return module and module.Gcf


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


@contextmanager
def empty_canvas() -> Iterator[None]:
    """Hide the open figures from the block, and keep it from showing or closing its own."""
    registry, pyplot = _registry(), sys.modules.get("matplotlib.pyplot")
    if not (registry and pyplot):
        yield
        return
    hidden = dict(registry.figs)
    registry.figs.clear()
    functions = vars(pyplot)
    originals = {name: functions[name] for name in ("show", "close")}
    functions.update(dict.fromkeys(originals, _do_nothing))
    try:
        yield
    finally:
        functions.update(originals)
        registry.figs.update(hidden)


def take_figure(result: Any) -> Any:
    """Return the figure that a call returned or drew, or None. Every open figure is closed.

    A closed figure can still be read, and the next call does not draw into it.
    """
    registry = _registry()
    opened = []
    if registry and registry.figs:
        opened = [manager.canvas.figure for manager in registry.figs.values()]
        registry.destroy_all()
    if _is_a(result, "matplotlib.figure", "Figure"):
        opened.append(result)
    elif _is_axes(result):
        opened.append(result.figure)
    return next((figure for figure in reversed(opened) if figure.axes), None)


def axes_of(result: Any, figure: Any) -> Any:
    """Return the Axes that a call returned, or else the first that it drew."""
    return result if _is_axes(result) else figure.axes[0]


def _is_axes(value: Any) -> bool:
    return _is_a(value, "matplotlib.axes", "Axes")


def _is_a(value: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))
