import re
import subprocess
import sys
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from autograder.assignment.lesson import load_lesson
from autograder.cli.base import commands
from autograder.settings.course import load_course
from tests.support import HW, ROOT, program

SOURCES = [path for path in (ROOT / "autograder").glob("*/**/*.py") if "starter" not in path.parts]


def test_the_framework_knows_no_exercise_by_name():
    course = load_course(ROOT)
    names = {
        name for id in course.assignment_ids() for name in (id, *load_lesson(course, id).exercises)
    }
    code = "".join(path.read_text() for path in SOURCES)
    assert not names & set(re.findall(r"""(?<=["'.])\w+(?=["'(])""", code))


def test_the_layers_above_the_engines_leave_the_kind_of_assignment_to_one_module():
    above = "cli integrations student workflow gradebook lms reports audit workers"
    question = re.compile(
        r"\b(is_stock|stock_ids)\b"
        r"|(isinstance\(.*|case )\b(Lesson|Stock)(Assignment|Work)?\b"
        r"|isinstance\(.*\b(Check|Cell)Engine\b"
    )
    sources = {path.relative_to(ROOT / "autograder"): path.read_text() for path in SOURCES}
    asking = {
        path.as_posix()
        for path, text in sources.items()
        if path.parts[0] in above.split() and (question.search(text) or "singledispatch" in text)
    }
    # A feedback page also takes its blocks from the type of the work that it is given.
    assert asking == {"workflow/kinds.py", "reports/feedback.py"}


def test_help_imports_nothing_heavy(tmp_path):
    output = program(tmp_path, "autograder", "--help", PYTHONPROFILEIMPORTTIME="1")
    assert not re.search(r"\|\s+(nbgrader|matplotlib|numpy)", output)
    assert all(f"\n  {name} " in output for name in commands.commands)


def test_grade_leaves_the_slow_imports_to_its_workers():
    code = "import sys, autograder.cli, autograder.workflow.grade; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"nbgrader", "nbconvert", "hypothesis", "pytest", "matplotlib"} & set(loaded)


def test_output_survives_a_terminal_that_knows_only_ascii(course):
    (path := course / "Zoë.py").touch()
    assert "Zo?" in program(course, "autograder", "score", HW, path, PYTHONIOENCODING="ascii")


def test_the_wheel_holds_the_package_and_nothing_of_the_course(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {
        "autograder",
        "notebook_autograder",
    }
    assert {"starter/assignment/lesson.md", "reports/templates/page.html"} <= {
        name.partition("/")[2] for name in names
    }


def test_every_pinned_library_installs_on_the_oldest_python_that_we_support():
    oldest = metadata.metadata("notebook-autograder")["Requires-Python"].removeprefix(">=")
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    for pin in (Requirement(line) for line in lines if not line.startswith("#")):
        if pin.marker is None or pin.marker.evaluate():
            needed = metadata.metadata(pin.name).get("Requires-Python", "")
            assert oldest in SpecifierSet(needed), f"{pin} needs Python {needed}"
