"""Plots are well-formed SVG, with every point inside the axes."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.reports import plots
from autograder.reports.pages import block
from autograder.submission.result import Finding, Plot

# As the diagnosis makes them: four digits, and below 1e100.
numbers = st.floats(-1e99, 1e99).map(lambda value: float(f"{value:.4g}"))
points = st.lists(st.tuples(numbers, numbers), min_size=1, max_size=3).map(tuple)


@settings(max_examples=60)
@given(points, points)
def test_every_point_is_drawn_inside_the_axes(expected, yours):
    image = ElementTree.fromstring(plots.plot_svg(Plot("x", "y", expected, yours)))
    line = [each.split(",") for each in image.find("{*}polyline").get("points").split()]
    crosses = re.findall(r"M(\S+) ([^m]+)", image.findall("{*}path")[-1].get("d"))
    assert (len(line), len(crosses)) == (len(expected), len(yours))
    for x, y in line + crosses:
        assert plots.LEFT < float(x) < plots.RIGHT
        assert plots.TOP < float(y) < plots.BOTTOM


def test_ticks_are_round_and_labels_stay_text():
    plot = Plot("<script>", "a & b", ((0, 0.1), (30, 0.4)), ((10, 0.2),))
    texts = [
        each.text for each in ElementTree.fromstring(plots.plot_svg(plot)).findall(".//{*}text")
    ]
    assert texts[:10] == ["0", "10", "20", "30", "0.1", "0.2", "0.3", "0.4", "<script>", "a & b"]


@pytest.mark.parametrize(
    ("y_label", "words"), [("yours", "against what it should be"), ("loss", "are your results")]
)
def test_a_plot_has_a_caption(y_label, words):
    finding = Finding("Wrong.", plot=Plot("x", y_label, ((1, 1), (2, 2)), ((1, 2), (2, 3))))
    assert words in block("message", finding, True).partition("<img")[2]
    assert words not in block("message", finding, False)
