"""A finding's plot as an image. Markers and lines tell the two apart, so colour is not needed."""

import base64
import io
from functools import cache, lru_cache
from typing import Any

from autograder.course.result import Plot

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "autograder",
    "text.parse_math": False,
}


@lru_cache(maxsize=1024)
def plot_uri(plot: Plot) -> str:
    """Drawn once for all students with the same outputs."""
    import matplotlib

    with matplotlib.rc_context(_STYLE):
        axes, expected, yours = _canvas()
        expected.set_data(*zip(*plot.expected, strict=True))
        yours.set_data(*zip(*plot.yours, strict=True))
        axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
        axes.relim()
        axes.autoscale_view()
        image = io.BytesIO()
        axes.figure.canvas.print_svg(
            image, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


@cache
def _canvas() -> tuple[Any, Any, Any]:
    """One figure serves every plot: making one costs more than drawing it."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6, 2.9))
    FigureCanvasSVG(figure)
    axes = figure.add_axes((0.18, 0.18, 0.79, 0.7))
    (expected,) = axes.plot([], [], "-", color="black")
    (yours,) = axes.plot([], [], "x", color="#b3261e")
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=4)
    axes.xaxis.set_label_coords(0.5, -0.15)
    axes.yaxis.set_label_coords(-0.17, 0.5)
    # A real legend would take a quarter of the time.
    figure.text(0.62, 0.93, "\N{EM DASH} right")
    figure.text(0.8, 0.93, "\N{MULTIPLICATION SIGN} yours", color="#b3261e")
    return axes, expected, yours
