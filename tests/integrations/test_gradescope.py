"""run_autograder in Gradescope's layout. This environment stands in for the one setup.sh makes."""

import json
import os
import subprocess
import sys
import zipfile
from email import message_from_string
from importlib import metadata
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from autograder.assignment.lesson import load_lesson
from autograder.errors import UserError
from autograder.integrations.gradescope import run as memory
from autograder.integrations.gradescope.bundle import requirements_for
from autograder.integrations.gradescope.run import results_for
from autograder.settings.course import Limits, load_course
from tests.sandbox.without_landlock import make_venv, open_folder, run_without_landlock
from tests.support import HW, RIGHT, WRONG, configure, notebook, run
from tests.workers.test_container import simulate_groups
from tests.workflow.test_doubts import POOL


def unpack(course, root, *options):
    run(course, "gradescope", HW, *options)
    with zipfile.ZipFile(course / "gradescope" / f"{HW}.zip") as archive:
        assert all(
            archive.getinfo(name).external_attr >> 16 & 0o111
            for name in ("setup.sh", "run_autograder")
        )
        archive.extractall(root / "source")
    (root / "submission").mkdir()
    return root


@pytest.fixture
def results(course, tmp_path):
    root = unpack(course, tmp_path / "autograder")
    (root / "venv").symlink_to(sys.prefix)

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


def test_a_note_for_the_ta_leaves_the_total_on_show(course, results, tmp_path, capfd):
    (tmp_path / "autograder/submission/other.ipynb").write_bytes(notebook(course, WRONG))
    result = results(notebook(course, RIGHT))
    assert {each["visibility"] for each in result["tests"]} == {"visible", "after_published"}
    (note,) = result.pop("extra_data")["for_the_ta"]
    assert "other.ipynb" in note and "other.ipynb" not in json.dumps(result)
    assert "count other.ipynb (penalty 4, penalty_gradient 0)" in note
    assert "staff will look" in result["output"]
    assert (capfd.readouterr().out, result["stdout_visibility"]) == (
        f"For the TA: {note}\n",
        "hidden",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settle", "score", "status"),
    [({}, 0, "failed"), ({"refusal": "keep"}, 0, "failed"), ({"refusal": "full"}, 4, "passed")],
)
def test_the_courses_setting_settles_a_doubt(course, tmp_path, settle, score, status):
    configure(course, f"settle = {settle}")
    root = unpack(course, tmp_path / "autograder")
    (root / "submission/mine.ipynb").write_bytes(
        notebook(course, RIGHT | {"penalty_gradient": POOL})
    )
    result = results_for(root)
    assert [(each["score"], each["status"]) for each in result["tests"][-2:]] == [
        (4, "passed"),
        (score, status),
    ]
    is_open = not settle
    assert ("staff will look" in result["output"]) == is_open
    assert any("Please decide" in each for each in result["extra_data"]["for_the_ta"]) == is_open


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "points"),
    [
        ({"penalty": "def penalty(w, strength):\n    while True: pass"}, 4),
        ({"penalty": RIGHT["penalty"] + "\nimport time" + "\ntime.sleep(9999)" * 3}, 8),
    ],
    ids=["a function", "statements"],
)
def test_hanging_work_keeps_its_points_within_the_timeout(course, tmp_path, answers, points):
    """By the course's limits alone, each hang would last an hour."""
    configure(course, 'limits = {"cpu_seconds": 3600, "wall_seconds": 3600}')
    root = unpack(course, tmp_path / "autograder", "--timeout", 1)
    (root / "venv").symlink_to(sys.prefix)
    (root / "submission/mine.ipynb").write_bytes(notebook(course, RIGHT | answers))
    environment = os.environ | {"AUTOGRADER_ROOT": str(root)}
    subprocess.run(
        ["bash", root / "source/run_autograder"], env=environment, check=True, timeout=60
    )
    result = json.loads((root / "results/results.json").read_text())
    assert sum(each["score"] for each in result["tests"]) == points


@pytest.mark.slow
def test_the_points_stand_if_no_time_is_left_for_the_visible_checks(course, results, tmp_path):
    source = tmp_path / "autograder/source"
    (source / "timeout-minutes").write_text("0.5")
    with (source / f"course/assignments/{HW}/test_visible.py").open("a") as file:
        file.write("\nimport time\ntime.sleep(9999)\n")
    result = results(notebook(course, WRONG))
    assert [each["score"] for each in result["tests"]] == [4, 0]
    assert "No time was left" in result["output"]


def test_missing_and_unreadable_work_get_a_result_with_the_reason(results):
    for content, reason in ((None, "No notebook"), (b"{", "cut short")):
        result = results(content)
        assert result["score"] == 0
        assert reason in result["output"]


@pytest.mark.slow
def test_a_fault_of_the_grader_gives_no_score_and_its_reason_in_the_log(
    course, results, tmp_path, capfd
):
    root = tmp_path / "autograder"
    assert results(None)["score"] == 0  # a result that must not be left behind
    (root / f"source/course/reference/{HW}/solution.py").write_text("import not_installed")
    with pytest.raises(subprocess.CalledProcessError):
        results(notebook(course, RIGHT))
    assert not (root / "results/results.json").exists()
    assert "No module named 'not_installed'" in capfd.readouterr().err


@pytest.mark.slow
def test_without_landlock_work_is_graded_and_cannot_read_earlier_scores(course):
    with open_folder() as root:
        unpack(course, root)
        make_venv(root / "venv")
        secrets = ["submission_metadata.json", f"source/course/reference/{HW}/solution.py"]
        (root / secrets[0]).write_text("{}")
        peeks = "".join(f"\nopen({str(root / name)!r}).read()" for name in secrets)
        answers = RIGHT | {"penalty": RIGHT["penalty"] + peeks}
        (root / "submission/mine.ipynb").write_bytes(notebook(course, answers))
        script = root / "source/run_autograder"
        done = run_without_landlock("bash", script, AUTOGRADER_ROOT=str(root))
        assert done.returncode == 0, done.stderr
        result = json.loads((root / "results/results.json").read_text())
    assert sum(each["score"] for each in result["tests"]) == 8
    assert result["output"].count("PermissionError") == len(secrets)


def test_a_pin_that_needs_a_newer_python_leaves_a_range_for_the_older(released_course, monkeypatch):
    newer = SimpleNamespace(version="9.0", metadata=message_from_string("Requires-Python: >=3.12"))
    real = metadata.distribution
    monkeypatch.setattr(metadata, "distribution", lambda n: newer if n == "numpy" else real(n))
    lines = requirements_for(load_lesson(load_course(released_course), HW)).splitlines()

    def wanted_on(python):
        return {
            each.name: str(each.specifier)
            for each in map(Requirement, lines)
            if not each.marker or each.marker.evaluate({"python_version": python})
        }

    assert (wanted_on("3.11")["numpy"], wanted_on("3.13")["numpy"]) == (">=2.0", "==9.0")
    assert wanted_on("3.11")["pytest"] == f"=={pytest.__version__}"


def test_the_memory_limit_is_fitted_into_the_container(tmp_path, monkeypatch):
    simulate_groups(tmp_path, monkeypatch, "0::/", {"memory.max": 768 * 2**20})
    assert memory.fitted(Limits(), memory.container_mb()).memory_mb == 384
    assert memory.fitted(Limits(), 3072) == Limits()
    with pytest.raises(UserError, match="384 MB are too few"):
        memory.fitted(Limits(), 384)


@pytest.mark.slow
def test_work_that_only_the_container_is_too_small_for_gets_no_score(course, tmp_path, monkeypatch):
    root = unpack(course, tmp_path / "autograder")
    needy = RIGHT["penalty"].replace("    return", "    bytes(500 * 2**20)\n    return")
    (root / "submission/mine.ipynb").write_bytes(notebook(course, RIGHT | {"penalty": needy}))
    assert sum(each["score"] for each in results_for(root)["tests"]) == 8
    monkeypatch.setattr(memory, "container_mb", lambda: 768)
    with pytest.raises(UserError, match="container leaves student code 384 MB"):
        results_for(root)


def test_what_the_assignment_imports_is_installed_unless_its_author_lists_it(course):
    assignment = load_lesson(load_course(course), HW)
    (assignment.secret / "helper.py").write_text("import json, pandas\nfrom sklearn import svm")
    (assignment.secret / "requirements.txt").write_text("Pandas<9\n")
    lines = requirements_for(assignment).splitlines()
    assert f"scikit-learn=={metadata.version('scikit-learn')}" in lines
    assert [line for line in lines if "andas" in line] == ["Pandas<9"]
