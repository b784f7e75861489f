"""A warning costs a test cell its points, unless our own set-up has caused it."""

import pytest

from tests.engines.cells.courses import (
    answer,
    changed,
    grade_with_ours,
    make_course,
    tested,
    write_notebook,
)

SOURCE = [answer("f", "def f():\n    pass"), tested("test_f", "f()")]
PLOT = "import matplotlib.figure; matplotlib.figure.Figure().text(0, 0, 'a')"
JOBS = "import joblib; joblib.Parallel(2, backend='loky')([joblib.delayed(abs)(1)])"
# Matplotlib says this when five seconds have passed, as they do on a busy machine.
IMPATIENT = "import threading as t; T = t.Timer; t.Timer = lambda seconds, do: T(0, do)"
OWN = "import warnings; warnings.warn('mine')"
BODIES = {
    "cold font cache": (PLOT, 1),
    "slow font cache": (f"{IMPATIENT}; {PLOT}", 1),
    "no processes": (JOBS, 1),
    "own warning first": (f"{OWN}; {JOBS}", 0),
    "own warning last": (f"{JOBS}; {OWN}", 0),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = make_course(tmp_path_factory.mktemp("warnings"), {"a": SOURCE})
    for student, (body, _) in BODIES.items():
        cells = changed(SOURCE, f=f"def f():\n    {body}")
        write_notebook(root / "submitted" / student / "ps/a.ipynb", cells)
    settings = tmp_path_factory.mktemp("matplotlib")
    (settings / "matplotlibrc").write_text("lines.linewidth: 2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MPLCONFIGDIR", str(settings))
        return grade_with_ours(root)[0]


@pytest.mark.slow
@pytest.mark.parametrize("student", BODIES)
def test_only_the_students_own_warning_costs_points(results, student):
    assert results[student].score == BODIES[student][1]
