"""Each of nbgrader's settings is read as nbgrader reads it, and is in one of our three lists."""

import importlib
import json
import pkgutil
import subprocess
import sys

import nbgrader
import pytest
from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import Execute
from traitlets.config import Configurable, PyFileConfigLoader

from autograder.assignment.loading import load_assignment, require_supported_settings
from autograder.errors import UserError
from autograder.settings.course import find_course, load_course
from autograder.settings.nbgrader_names import readings_of
from autograder.settings.nbgrader_traits import (
    HONOURED,
    REFUSED,
    WITHOUT_EFFECT,
    is_supported,
    listed_name,
)
from tests.engines.cells.courses import PYTHON, answer, make_course, tested, write_notebook
from tests.support import HW, RIGHT, notebook, place, run

CELLS = [answer("n", "n = 1"), tested("test_n", "assert n == 1")]


def course_with(root, config=""):
    return load_course(make_course(root, {"a": CELLS}, config=config))


def require_supported(course):
    require_supported_settings(course, load_assignment(course, "ps"))


def nbgraders_classes():
    """Every configurable class that nbgrader defines and uses, and the exporters that it runs."""
    classes = {HTMLExporter, NotebookExporter}
    for found in pkgutil.walk_packages(nbgrader.__path__, "nbgrader."):
        if not {"tests", "docs", "alembic", "__main__"} & set(found.name.split(".")):
            members = vars(importlib.import_module(found.name)).values()
            own = (each for each in members if getattr(each, "__module__", "") == found.name)
            classes |= {e for e in own if isinstance(e, type) and issubclass(e, Configurable)}
    return {cls for cls in classes if cls.__name__ != "BaseConverter"}  # it never runs as such


def test_every_trait_is_in_exactly_one_list():
    names = {
        f"{cls.__name__}.{trait}": listed_name(reversed(cls.section_names()), trait)
        for cls in nbgraders_classes()
        for trait in cls.class_trait_names(config=True)
    }
    assert [written for written, name in names.items() if name is None] == []
    listed = [*HONOURED, *WITHOUT_EFFECT, *REFUSED]
    assert set(names.values()) == set(listed)
    assert len(set(listed)) == len(listed)


def test_every_setting_that_we_honour_or_refuse_is_looked_for():
    wanted = (HONOURED | REFUSED.keys()) - {"NbGraderAPI.timezone", "NbGraderAPI.timestamp_format"}
    found = {listed_name(each.classes, each.trait) for each in readings_of([sorted(wanted)])}
    assert wanted - found == set()


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_a_refused_setting_is_named(tmp_path, name):
    course = course_with(tmp_path, f"c.{name} = 7")
    with pytest.raises(UserError, match=f"change {name}, and we cannot follow"):
        require_supported(course)


def test_nbgraders_own_lists_of_preprocessors_are_accepted():
    for cls in (Autograde, GenerateAssignment, GenerateFeedback):
        for name, trait in cls.class_traits(config=True).items():
            if name.endswith("preprocessors"):
                assert is_supported(f"{cls.__name__}.{name}", trait.default())


@pytest.mark.parametrize(
    "line",
    [
        "c.Execute.enabled = False",
        "c.Preprocessor.enabled = False",
        "c.Autograde.post_convert_hook = print",
        "c.AutogradeApp.pre_convert_hook = print",
        "c.GenerateFeedback.HTMLExporter.template_name = 'mine'",
        "c.GenerateFeedback.preprocessors = ['mine.Redact']",
        "c.GenerateAssignment.preprocessors = ['nbgrader.preprocessors.SaveCells']",
        "c.Autograde.sanitize_preprocessors.append('mine.Step')",
        "c.NbGrader.notebook_id = 'a'",
        "c.Execute.extra_arguments = ['--InteractiveShellApp.exec_lines=x=1']",
    ],
)
def test_a_refusal_gives_the_name_as_it_was_written(tmp_path, line):
    written = line.removeprefix("c.").split(" ")[0].partition(".append")[0]
    with pytest.raises(UserError, match=written):
        require_supported(course_with(tmp_path, line))


def test_defaults_that_are_spelt_out_are_not_refused(tmp_path):
    config = """
        c.CourseDirectory.notebook_id = "*"
        c.Autograde.pre_convert_hook = None
        c.Execute.extra_arguments = ["--HistoryManager.hist_file=:memory:"]
        c.Execute.kernel_name = "python3"
        c.Validator.width = 60
    """
    course = course_with(tmp_path, config)
    require_supported(course)
    assert course.warnings() == []


def test_only_hooks_and_the_choice_of_notebook_stop_an_assignment_with_checks(course):
    place(course, "a", notebook(course, RIGHT))
    with (course / "nbgrader_config.py").open("a", buffering=1) as file:
        file.write("c.HTMLExporter.template_name = 'mine'\n")
        load_course(course).require_supported(HW)
        file.write("c.Autograde.post_convert_hook = print\n")
    assert "change Autograde.post_convert_hook, and" in run(course, "grade", HW, code=1)


@pytest.mark.parametrize(
    ("config", "seconds"),
    [
        ("c.NotebookClient.timeout = 7", 7),
        ("c.Execute.timeout = 8; c.ExecutePreprocessor.timeout = 7", 8),
        ("c.Autograde.Exporter.Execute.timeout = 9; c.Execute.timeout = 8", 9),
        ("c.Autograde.Execute.timeout = 9", 30),
    ],
)
def test_the_spelling_that_nbgrader_prefers_counts(tmp_path, config, seconds):
    assert load_assignment(course_with(tmp_path, config), "ps").settings.timeout == seconds
    settings = PyFileConfigLoader(str(tmp_path / "nbgrader_config.py")).load_config()
    exporter = NotebookExporter(
        parent=Autograde(CourseDirectory(), config=settings), config=settings
    )
    assert Execute(parent=exporter).timeout == seconds


@pytest.mark.slow
def test_places_are_those_that_nbgrader_finds(tmp_path, monkeypatch):
    """Old names, JSON, files for the whole machine, and a second file in the course's root."""
    root, machine = tmp_path / "course", tmp_path / "machine"
    for folder in (root / "inner", machine):
        folder.mkdir(parents=True)
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(machine))
    (machine / "jupyter_config.py").write_text("c.BasicConfig.feedback_directory = 'back'")
    (machine / "nbgrader_config.py").write_text("c.NbGrader.submitted_directory = 'weak'")
    (root / "local_names.py").write_text("ID = 'old'")
    (root / "nbgrader_config.py").write_text(
        "import local_names\n"
        "c.Exchange.course_id = local_names.ID\n"
        "c.CourseDirectory.course_id = 'new'\n"
        "c.CourseDirectory.submitted_directory = 'strong'\n"
        f"c.NbGrader.course_directory = {str(root / 'inner')!r}\n"
        "c.NbGrader.db_url = 'sqlite:////tmp/first.db'\n"
        f"c.TransferApp.exchange_directory = {str(tmp_path / 'swap')!r}\n"
    )
    overrides = {"NbGrader": {"db_url": "sqlite:////tmp/second.db"}}
    (root / "nbgrader_config.json").write_text(json.dumps(overrides))
    (root / "inner/nbgrader_config.py").write_text("c.CourseDirectory.source_directory = 'src'")

    script = """if True:
        from nbgrader.apps import CollectApp
        from nbgrader.exchange.default import ExchangeCollect
        app = CollectApp()
        app.initialize([])
        found = app.coursedir
        print(found.course_id, found.db_url, ExchangeCollect(parent=app).root)
        for step in ("source", "submitted", "feedback"):
            print(found.format_path(getattr(found, step + "_directory"), "s", "ps"))
    """
    command = [sys.executable, "-c", script]
    stock = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    course = load_course(root)
    folders = [course.folder(step, "s", "ps") for step in ("source", "submitted", "feedback")]
    ours = [course.id, course.db_url, *map(str, [course.exchange, *folders])]
    assert ours == stock.stdout.split()
    assert (course.id, folders[1]) == ("old", root / "inner/strong/s/ps")


def test_a_changed_value_is_seen_at_once_without_importing_nbgrader(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    config = "import os; c.NbGrader.course_id = os.environ['COURSE']"
    monkeypatch.setenv("COURSE", "first")
    assert course_with(tmp_path, config).id == "first"
    monkeypatch.setenv("COURSE", "second")
    script = (
        "import sys; from autograder.settings.course import find_course; "
        "print(find_course().id, 'nbgrader' in sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert shown.split() == ["second", "False"]
    (cached,) = (tmp_path / "data").rglob("*.json")
    assert "first" not in cached.read_text()
    cached.write_text("[{")
    assert load_course(tmp_path).id == "second"


def test_faults_in_the_settings_are_named(tmp_path):
    course = course_with(tmp_path, "c.Execute.timeOut = 5; c.Depot.folder = 'x'")
    assert course.warnings() == ["nbgrader has no setting Execute.timeOut, so it is ignored."]
    with pytest.raises(UserError, match=r"ExchangeCollect\.root.* set Exchange\.root alone"):
        course_with(tmp_path, "c.Exchange.root = '/a'; c.ExchangeCollect.root = '/b'")
    for line in ("c.Execute.timeout = '60'", "c.CourseDirectory.student_id_exclude = ['a']"):
        with pytest.raises(UserError, match=f"{line[2:].split()[0]} is .*, not a"):
            course_with(tmp_path, line)
    (tmp_path / "nbgrader_config.json").write_text('{\n"Execute": }')
    with pytest.raises(UserError, match=r"nbgrader_config\.json: .*line 2"):
        load_course(tmp_path)


def test_a_time_with_no_zone_is_read_as_its_writer_meant_it(tmp_path):
    (tmp_path / "course_config.py").write_text("from_nbgrader = True; timezone = 'Asia/Tokyo'")
    course = course_with(tmp_path, "c.Exchange.timezone = 'Europe/Berlin'")
    readers = (course.read_time, course.read_exchange_time, course.read_timestamp)
    assert [read("2027-01-05 12:00:00.0").hour for read in readers] == [3, 11, 12]


def test_the_two_files_may_not_give_different_places(course):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write("c.CourseDirectory.course_id = 'other'\n")
    assert "CourseDirectory.course_id in nbgrader_config.py" in run(course, "status", code=1)


def test_a_kernel_of_another_environment_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    for name, program in {"ours": sys.executable, "theirs": "/opt/other/bin/python"}.items():
        (tmp_path / "kernels" / name).mkdir(parents=True)
        (tmp_path / "kernels" / name / "kernel.json").write_text(json.dumps({"argv": [program]}))
    with pytest.raises(UserError, match=r"Execute\.kernel_name names the kernel theirs"):
        require_supported(course_with(tmp_path, "c.Execute.kernel_name = 'theirs'"))
    course = course_with(tmp_path)
    for name in ("ours", "not-installed"):
        write_notebook(tmp_path / "source/ps/a.ipynb", CELLS, PYTHON | {"name": name})
        require_supported(course)
    write_notebook(tmp_path / "source/ps/a.ipynb", CELLS, PYTHON | {"name": "theirs"})
    with pytest.raises(UserError, match=r'kernelspec names the kernel theirs.*"kernel": True'):
        require_supported(course)


def test_sources_alone_make_a_course_but_our_work_folder_does_not(tmp_path, course, monkeypatch):
    write_notebook(tmp_path / "bare/source/ps/a.ipynb", CELLS)
    monkeypatch.chdir(tmp_path / "bare/source/ps")
    assert find_course().stock_ids() == ["ps"]
    run(tmp_path / "bare", "init")
    assert (find_course().adopted, find_course().all_ids()) == (True, ["ps"])

    (course / "grading/nbgrader_config.py").unlink()
    monkeypatch.chdir(course / "grading")
    assert find_course().root == course


def test_a_hook_of_generate_assignment_runs_for_a_lesson_too(course):
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(
            "def note(assignment, student, notebooks):\n"
            f"    with open({str(course / 'hooked')!r}, 'w') as file: file.write(assignment)\n"
            "c.GenerateAssignment.post_convert_hook = note\n"
        )
    run(course, "build", HW)
    assert (course / "hooked").read_text() == HW
