"""The guards hold with an unprivileged user in place of Landlock."""

import json
import select
import shutil
from types import SimpleNamespace

import pytest

from autograder.errors import UserError
from autograder.sandbox.confine import USER_FALLBACK, close_to_others, require_reachable
from tests.sandbox.guards import ATTEMPTS, scene_in
from tests.sandbox.test_libraries import ORDINARY
from tests.sandbox.test_mixed_batch import ALLOWED
from tests.sandbox.without_landlock import make_venv, open_folder, run_without_landlock

HARMLESS = ALLOWED | {name: ORDINARY[name] for name in ("copies of files", "SQLite")}
CASES = ATTEMPTS | HARMLESS


@pytest.fixture(scope="module")
def batch():
    with open_folder() as folder, scene_in(folder / "course") as scene:
        python = make_venv(folder / "venv")
        (work := scene.root / "work").mkdir()
        for number, source in enumerate(CASES.values()):
            (work / f"{number}.ipynb").write_bytes(scene.notebook(source))
        before = scene.files()
        command = [python, "-m", "autograder", "score", "gradient_descent", work, "--jobs", 1]
        command += ["--json", folder / "out.json"]
        done = run_without_landlock(*command, cwd=scene.root, **{USER_FALLBACK: "1"})
        assert done.returncode == 0, done.stdout + done.stderr
        entries = json.loads((folder / "out.json").read_text())["submissions"]
        shutil.rmtree(scene.root / "grading/examples")  # the grader's own cache
        return SimpleNamespace(
            entries={list(CASES)[int(each["student"])]: each for each in entries},
            files=(before, scene.files()),
            contacted=select.select(scene.listeners, [], [], 0)[0],
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ATTEMPTS)
def test_student_code_may_not(batch, name):
    (note,) = batch.entries[name]["notes"]
    assert "PermissionError" in note


@pytest.mark.slow
@pytest.mark.parametrize("name", HARMLESS)
def test_student_code_may(batch, name):
    assert (batch.entries[name]["score"], batch.entries[name]["notes"]) == (28, [])


@pytest.mark.slow
def test_nothing_changed_but_that_files_were_closed_to_others(batch):
    before, after = (
        {path: (mode & ~0o007, *rest) for path, (mode, *rest) in files.items()}
        for files in batch.files
    )
    assert before == after
    assert batch.contacted == []


def test_only_the_way_to_what_is_readable_stays_open(tmp_path):
    modes = {".": 0o751, "reference": 0o750, "assignments": 0o751}
    modes |= {"assignments/this": 0o755, "assignments/next": 0o750}
    for name in modes:
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name).chmod(0o755)
    close_to_others([tmp_path, tmp_path / "missing"], [tmp_path / "assignments/this"])
    assert {name: (tmp_path / name).stat().st_mode & 0o777 for name in modes} == modes


def test_libraries_that_the_user_could_not_reach_are_refused_by_name(tmp_path):
    (tmp_path / "home").mkdir(0o700)
    with pytest.raises(UserError, match=f"chmod o\\+x {tmp_path}/home"):
        require_reachable([tmp_path / "home/lib"])
