"""The source is run again only when its inputs change, and no result shows the difference."""

import json
import shutil

import pytest

from tests.engines.cells.courses import answer, cell, changed, make_course, tested, write_notebook
from tests.support import run

pytestmark = pytest.mark.slow

SOURCE = [
    cell("import numpy as np, helper\nnp.allclose = lambda a, b: abs(a - b) < 0.1\n!true"),
    answer("f", "def f(x):\n    __import__('colorsys')\n    return helper.K * x"),
    tested("test_f", "for x in 1, 2, 3:\n    assert np.allclose(f(x), 2 * x)"),
    tested("test_odd", "False"),
]
CLASS = {
    "right": SOURCE,
    "wrong": changed(SOURCE, f="def f(x):\n    return 6 * x"),
    "hard_coded": changed(SOURCE, f="def f(x):\n    return {1: 2, 2: 4, 3: 6}.get(x, 0)"),
}


def hand_in(root, student, cells=SOURCE):
    write_notebook(root / "submitted" / student / "ps/a.ipynb", cells)


def counted(root, counter):
    """A course whose source, and no student's notebook, adds a character to a file as it runs."""
    counting = answer("counts", f"open({str(counter)!r}, 'a').write('.');")
    make_course(root, {"a": [*SOURCE, counting]}, {"helper.py": "K = 2"})


def test_the_source_runs_again_only_for_a_reason(tmp_path, monkeypatch):
    root, counter = tmp_path / "course", tmp_path / "counter"

    def runs_source(*options):
        counter.write_text("")
        hand_in(root, f"student{len(list(root.glob('submitted/*')))}")
        assert "on average 2 of 2" in run(root, "grade", "ps", "--unconfined", *options)
        return bool(counter.read_text())

    counted(root, counter)
    assert runs_source()
    assert not runs_source()
    assert runs_source("--force")
    (root / "source/ps/helper.py").write_text("K = 2.0")
    assert runs_source()
    (tmp_path / "packages/other-1.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    assert runs_source()
    (root / ".autograder/proofs/ps").write_bytes(b"cut short")
    assert runs_source()
    assert not runs_source()


def test_a_proof_made_without_confinement_does_not_hold_under_it(tmp_path):
    cells = [answer("n", "out = !echo 1"), tested("test_n", "assert out == ['1']")]
    hand_in(make_course(tmp_path, {"a": cells}), "ada", cells)
    run(tmp_path, "grade", "ps", "--unconfined")
    hand_in(tmp_path, "bob", cells)
    assert "runs the shell command" in run(tmp_path, "grade", "ps", code=1)


def test_late_work_gets_the_same_results_and_warnings(tmp_path):
    failing = tested("test_never", "assert False")
    root = make_course(tmp_path / "course", {"a": [*SOURCE, failing]}, {"helper.py": "K = 2"})

    def graded():
        for student, cells in CLASS.items():
            hand_in(root, student, cells)
        said = run(root, "grade", "ps", "--json", tmp_path / "results.json")
        assert "The source notebook itself earns 0 of 1 in test_never" in said
        return json.loads((tmp_path / "results.json").read_text())

    fresh = graded()
    proof = root / ".autograder/proofs/ps"
    written = proof.stat().st_mtime_ns
    shutil.rmtree(root / "autograded")
    assert graded() == fresh
    assert proof.stat().st_mtime_ns == written
    assert "3 times" in json.dumps(fresh)
    assert "as a hard-coded answer does" in json.dumps(fresh)
