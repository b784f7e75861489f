import ast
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

SOURCES = [path for path in (ROOT / "autograder").glob("**/*.py") if "starter" not in path.parts]


def test_the_framework_knows_no_exercise_by_name():
    course = load_course(ROOT)
    names = {
        name for id in course.lesson_ids() for name in (id, *load_lesson(course, id).exercises)
    }
    code = "".join(path.read_text() for path in SOURCES)
    assert not names & set(re.findall(r"""(?<=["'.])\w+(?=["'(])""", code))


def modules_with(pattern):
    found = (path for path in SOURCES if re.search(pattern, path.read_text()))
    return {path.relative_to(ROOT / "autograder").as_posix() for path in found}


def test_few_modules_ask_which_kind_an_assignment_is():
    """Any other takes what differs from an `Engine`, an `AssignmentKind` or `Conventions`."""
    question = (
        r"\b(is_stock|is_lesson|stock_ids|singledispatch)\b"
        r"|if .* in \S*lesson_ids\("
        r"|(isinstance\(.*|case |(is|==) )\b_?(Lesson|Stock)(Assignment|Work|WorkReader|Kind)?\b"
        r"|isinstance\(.*\b(Check|Cell)Engine\b"
        r"|(is|==|!=|is not) (LESSON|STOCK)_CONVENTIONS"
    )
    choosing = {"assignment/loading.py", "submission/loading.py", "settings/course.py"}
    choosing |= {"engines/engine.py", "workflow/kinds.py"}
    refusing_the_other = {"assignment/lesson.py", "assignment/scaffold.py", "engines/job.py"}
    assert modules_with(question) == choosing | refusing_the_other


def imports_on_loading(node):
    """The names that a module imports outside its functions."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from (f"{getattr(node, 'module', '')}.{each.name}" for each in node.names)
    elif not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from imports_on_loading(child)


def test_what_only_linux_has_is_imported_only_inside_functions():
    """Or else no command, and no `check()`, would start on macOS."""
    only_on_linux = r"\b(linux|landlockpy|seccompy)\b"
    importing = {
        module
        for module in modules_with(only_on_linux)
        for name in imports_on_loading(ast.parse((ROOT / "autograder" / module).read_text()))
        if re.search(only_on_linux, name)
    }
    assert importing == {"sandbox/linux.py"}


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
    pages = ["reports/templates/page.html", "web/templates/base.html", "web/static/marking.js"]
    assert {"starter/assignment/lesson.md", *pages} <= {name.partition("/")[2] for name in names}


def test_every_pinned_library_installs_on_the_oldest_python_that_we_support():
    oldest = metadata.metadata("notebook-autograder")["Requires-Python"].removeprefix(">=")
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    for pin in (Requirement(line) for line in lines if not line.startswith("#")):
        if pin.marker is None or pin.marker.evaluate():
            needed = metadata.metadata(pin.name).get("Requires-Python", "")
            assert oldest in SpecifierSet(needed), f"{pin} needs Python {needed}"
