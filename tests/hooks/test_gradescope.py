"""run_autograder in Gradescope's layout. This environment stands in for the one setup.sh makes."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support import HW, WRONG, notebook, run


@pytest.fixture
def results(course, tmp_path):
    run(course, "gradescope", HW)
    root = tmp_path / "autograder"
    with zipfile.ZipFile(course / "gradescope" / f"{HW}.zip") as archive:
        assert all(
            archive.getinfo(name).external_attr >> 16 & 0o111
            for name in ("setup.sh", "run_autograder")
        )
        archive.extractall(root / "source")
    (root / "venv").symlink_to(sys.prefix)
    (root / "submission").mkdir()

    def of(content):
        if content is not None:
            (root / "submission/mine.ipynb").write_bytes(content)
        environment = os.environ | {"AUTOGRADER_ROOT": str(root)}
        subprocess.run(["bash", root / "source/run_autograder"], env=environment, check=True)
        return json.loads((root / "results/results.json").read_text())

    return of


def test_visible_checks_show_at_once_and_hidden_ones_carry_the_same_scores(course, results):
    tests = results(notebook(course, WRONG))["tests"]
    assert [(each["visibility"], each["status"], each["score"]) for each in tests] == [
        ("visible", "passed", 0),
        ("visible", "failed", 0),
        ("after_published", "passed", 4),
        ("after_published", "failed", 0),
    ]
    assert "Yours lacks the 2" in tests[1]["output"]


def test_missing_and_unreadable_work_get_a_result_with_the_reason(results):
    for content, reason in ((None, "No notebook"), (b"{", "cut short")):
        result = results(content)
        assert result["score"] == 0
        assert reason in result["output"]
