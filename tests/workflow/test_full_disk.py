"""A term on a disk that is really full: a small tmpfs, in a mount namespace of the test's own.

Each command is run with no room, and then with more and more until it succeeds.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from autograder.cli import commands
from autograder.errors import DISK_FULL
from tests.lms.samples import write_zip
from tests.support import (
    HW,
    RIGHT,
    ROOT,
    WRONG,
    configure,
    exported,
    grade_by_hand,
    notebook,
    page_of,
    program,
    run,
)

PAGE = 4096
GROWTH = 4  # of the room, from one try to the next
SHEET = "Student,ID,SIS Login ID,HW (1)\nPoints Possible,,,10\nAnn Sample,1,ann,\nBo Mock,2,bo,\n"


@pytest.mark.slow
@pytest.mark.parametrize("also_full", ["", "temporary files"])
def test_every_command_says_so_and_can_be_run_again(tmp_path, also_full):
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    mounted = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, disk]
    if sys.platform != "linux" or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("no file system can be mounted here")
    term = [sys.executable, "-m", "tests.workflow.test_full_disk", disk, also_full]
    done = subprocess.run([*mounted, *term], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


class Disk:
    def __init__(self, root):
        assert root.is_mount()
        self.root, self.course = root, root / "course"

    def leave(self, pages):
        with (self.root / "filler").open("wb", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(2**20))
            filler.truncate(max(0, filler.tell() - pages * PAGE))

    def files(self):
        return {path: path.read_bytes() for path in self.course.rglob("*") if path.is_file()}

    def squeeze(self, *arguments):
        words, pages = [*map(str, arguments), "--course", str(self.course)], 0
        while True:
            before = self.files()
            self.leave(pages)
            result = CliRunner().invoke(commands, words, catch_exceptions=False)
            (self.root / "filler").unlink()
            print(words[0], pages, repr(result.output))
            after = self.files()
            emptied = [path for path in after if before.get(path) and not after[path]]
            assert not emptied, emptied
            assert handed_in(before) <= handed_in(after)
            if result.exit_code == 0:
                assert "No space" not in result.output
                return
            said = " ".join(result.output.split())
            assert said.endswith(f"Error: {DISK_FULL}") or "ran short of disk space" in said
            assert "Traceback" not in said and "Errno" not in said
            pages = max(pages + 1, pages * GROWTH)


def handed_in(files):
    return {
        content
        for path, content in files.items()
        if {"submitted", "attempts", "inbound"} & set(path.parts)
        and path.suffix == ".ipynb"
        and ".draft" not in path.parts
    }


def hold_term(disk):
    course, outside = disk.course, disk.root.parent
    disk.squeeze("init")
    configure(course, f'assignments = {{"{HW}": {{"due": "2027-02-03"}}}}')
    configure(course, 'late = {"percent_per_day": 10}')
    disk.squeeze("new", "second")
    disk.squeeze("audit", HW)
    disk.squeeze("build", HW)
    disk.squeeze("release", HW, "--force")
    (sheet := outside / "sheet.csv").write_text(SHEET)
    disk.squeeze("roster", sheet)

    right, wrong = notebook(course, RIGHT), notebook(course, WRONG)
    stamp = "2027-02-04 10:00:00.000000 UTC"
    (inbound := course / "exchange/course/inbound" / f"ann+{HW}+{stamp}+abcdefghijkl").mkdir()
    for name, text in {"timestamp.txt": stamp, "submission_secret.txt": "simulated"}.items():
        (inbound / name).write_text(text)
    (inbound / f"{HW}.ipynb").write_bytes(right)
    disk.leave(0)
    said = program(course, "nbgrader", "collect", HW, code=1)
    (disk.root / "filler").unlink()
    assert DISK_FULL in said and "Traceback" not in said, said
    disk.squeeze("collect", HW)
    for hour, work in ((10, wrong), (11, right)):
        files = {f"HW_bo_attempt_2027-02-03-{hour}-00-00_hw.ipynb": work}
        disk.squeeze("collect", HW, "--from", write_zip(outside / "in.zip", files))
    disk.squeeze("use-attempt", HW, "bo", 1)
    disk.squeeze("set-time", HW, "bo", "2027-02-05 10:00")
    disk.squeeze("grade", HW, "--json", course / "scores.json")
    grade_by_hand(course, "ann", "shrinking", 2, "Well put.")
    disk.squeeze("grade", HW, "--force", "--json", course / "scores.json")
    disk.squeeze("feedback", HW, "--release")
    for _ in ("a new file", "in place of an old one"):
        disk.squeeze("report", HW)
        disk.squeeze("export", "--output", course / "grades.csv")
        disk.squeeze("solutions", HW)
        disk.squeeze("gradescope", HW)
    disk.squeeze("export", HW, "--into", sheet, "--column", "HW", "--output", course / "up.csv")
    disk.squeeze("score", HW, inbound / f"{HW}.ipynb")
    disk.squeeze("release", HW, "--force")
    for words in (["drop", "bo"], ["enrol", "bo"], ["status"], ["history", "bo"]):
        disk.squeeze(*words)

    scores = {id: row["score"] for id, row in exported(course, HW).items()}
    assert scores == {"ann": "9.0", "bo": "2.0"}
    (returned,) = course.glob("exchange/course/feedback/*.html")
    assert returned.read_text() == page_of(course, "ann").read_text()
    assert "Well put." in returned.read_text()
    grade_by_hand(course, "bo", "shrinking", 1)
    disk.squeeze("merge", "bo", "ann")
    assert run(course, "attempts", HW, "ann").count(".ipynb") == 3
    assert {id: row["score"] for id, row in exported(course, HW).items()} == {"ann": "3.0"}


if __name__ == "__main__":
    root = Path(sys.argv[1])
    if sys.argv[2]:
        (root / "tmp").mkdir()
        os.environ["TMPDIR"] = tempfile.tempdir = str(root / "tmp")
    hold_term(Disk(root))
