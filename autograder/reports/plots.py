"""Draws a finding's plot as SVG, straight from the numbers.

matplotlib would take longer to import and to draw than a whole class takes to grade. The right
values are a line and the student's are crosses, so the two differ by more than their colour.
"""

import base64
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

from autograder.submission.result import Plot

WIDTH, HEIGHT = 440, 280
LEFT, RIGHT, TOP, BOTTOM = 96, 416, 34, 226  # the edges of the area inside the axes
YOURS_COLOUR = "#b3261e"
MOST_TICKS = 5
MARGIN = 0.05  # of the range, left free on each side


def plot_uri(plot: Plot) -> str:
    """Return the plot as a data URI, for the `src` of an image."""
    return f"data:image/svg+xml;base64,{base64.b64encode(plot_svg(plot).encode()).decode()}"


def plot_svg(plot: Plot) -> str:
    points = plot.expected + plot.yours
    across = Axis.around((x for x, _ in points), LEFT, RIGHT)
    up = Axis.around((y for _, y in points), BOTTOM, TOP)
    line = " ".join(f"{across.pixel(x)},{up.pixel(y)}" for x, y in plot.expected)
    crosses = "".join(f"M{across.pixel(x)} {up.pixel(y)}m-4-4l8 8m0-8l-8 8" for x, y in plot.yours)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        *_axes(across, up),
        *_labels(plot),
        f'<polyline points="{line}" fill="none" stroke="black" stroke-width="2"/>',
        f'<path d="{crosses}" stroke="{YOURS_COLOUR}" stroke-width="1.4"/>',
        "</svg>",
    ]
    return "\n".join(parts)


@dataclass(frozen=True)
class Axis:
    """Maps the values from `low` to `high` on to the pixels from `start` to `end`."""

    low: float
    high: float
    start: int
    end: int

    @classmethod
    def around(cls, values: Iterable[float], start: int, end: int) -> "Axis":
        """Make an axis that holds all the values, with a margin."""
        ordered = sorted(values) or [0.0]
        low, high = ordered[0], ordered[-1]
        spread = (high - low) or abs(high) or 1
        margin = max(MARGIN * spread, 1e-300)  # a smaller float loses its digits
        return cls(low - margin, high + margin, start, end)

    def pixel(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """Choose a few round values: multiples of 1, 2 or 5 times a power of ten."""
        least_step = (self.high - self.low) / MOST_TICKS
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(each * power for each in (1, 2, 5, 10, 20) if each * power >= least_step)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [count * step for count in range(first, last + 1)]


def _axes(across: Axis, up: Axis) -> Iterator[str]:
    strokes = f"M{LEFT} {TOP}V{BOTTOM}H{RIGHT}"
    for value in across.ticks():
        strokes += f"M{across.pixel(value)} {BOTTOM}v5"
        yield _text(f"{value:g}", across.pixel(value), BOTTOM + 20)
    for value in up.ticks():
        strokes += f"M{LEFT} {up.pixel(value)}h-5"
        yield _text(f"{value:g}", LEFT - 8, up.pixel(value) + 4, anchor="end")
    yield f'<path d="{strokes}" fill="none" stroke="black"/>'


def _labels(plot: Plot) -> Iterator[str]:
    yield _text(plot.x_label, (LEFT + RIGHT) / 2, HEIGHT - 12)
    yield f'<g transform="rotate(-90)">{_text(plot.y_label, -(TOP + BOTTOM) / 2, 16)}</g>'
    yield _text("\N{EM DASH} right", RIGHT - 70, 20, anchor="end")
    yours = _text("\N{MULTIPLICATION SIGN} yours", RIGHT, 20, anchor="end")
    yield f'<g fill="{YOURS_COLOUR}">{yours}</g>'


def _text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
