"""A course's settings do with us what they do with stock nbgrader, or are refused by name."""

import json
import shutil
import stat
import sys

import pytest
from nbgrader.api import Gradebook

from tests.engines.cells.courses import (
    PYTHON,
    answer,
    cell,
    changed,
    make_course,
    tested,
    write_notebook,
)
from tests.integrations.ways import nbgrader
from tests.support import run

pytestmark = pytest.mark.slow

CELLS = [
    cell("Some prose of the author's.", kind="markdown"),
    answer("n", "n = 1\nprint('an' + 'output')"),
    tested("shown", "assert n > 0"),
    tested("hidden", "### BEGIN HIDDEN TESTS\nassert n == 1, 'secret_test'\n### END HIDDEN TESTS"),
]
CLASS = {"ann": "n = 1\nprint('an' + 'output')  # own_code", "bob": "n = 2", "tutor": "n = -1"}
SCORES = {"ann": 2, "bob": 1, "tutor": 0}


def twins(tmp_path, config="", files=None, cells=CELLS, work=CLASS, submitted="submitted"):
    """The same course twice, generated and with the same work handed in."""
    roots = [tmp_path / "stock", tmp_path / "ours"]
    for root in roots:
        make_course(root, {"a": cells}, config=config or "")
        if config is None:
            (root / "nbgrader_config.py").unlink()
        for name, text in (files or {}).items():
            (root / name).write_text(text)
        nbgrader(root, "generate_assignment", "ps")
        released = json.loads((root / "release/ps/a.ipynb").read_text())["cells"]
        released = [each | {"source": "".join(each["source"])} for each in released]
        for student, code in work.items():
            write_notebook(root / submitted / student / "ps/a.ipynb", changed(released, n=code))
    return roots


def scores(root, database="gradebook.db"):
    with Gradebook(f"sqlite:///{root / database}") as book:
        return {each.student_id: each.score for each in book.assignment_submissions("ps")}


def graded_by_both(stock, ours, database="gradebook.db", fails=False):
    nbgrader(stock, "autograde", "ps", fails=fails)
    output = run(ours, "grade", "ps")
    assert scores(ours, database) == scores(stock, database)
    return scores(ours, database), output


def test_a_course_with_no_file_of_settings(tmp_path):
    assert graded_by_both(*twins(tmp_path, config=None))[0] == SCORES


def test_json_and_old_names(tmp_path):
    config = """
        import os
        c.NbGrader.db_url = "sqlite:///" + os.path.abspath("marks.db")
        c.BaseApp.submitted_directory = "in"
        c.NotebookClient.timeout = 60
    """
    in_json = {"IgnorePattern": {"enabled": True, "pattern": "harmless"}}
    cells = [*CELLS, tested("warns", "import sys\nprint('harmless', file=sys.stderr)")]
    files = {"nbgrader_config.json": json.dumps(in_json)}
    stock, ours = twins(tmp_path, config, files, cells, {"bob": "n = 2"}, submitted="in")
    assert graded_by_both(stock, ours, "marks.db")[0] == {"bob": 2}
    assert not (ours / "gradebook.db").exists()


def test_excluded_students_get_no_grade_and_no_page(tmp_path):
    stock, ours = twins(tmp_path, "c.CourseDirectory.student_id_exclude = 'tutor,bob'")
    found, output = graded_by_both(stock, ours)
    assert found == {"ann": 2}
    for text in (output, run(ours, "status")):
        assert "tutor is left out, by nbgrader's setting CourseDirectory.student_id_exclude" in text
    run(ours, "feedback", "ps")
    assert [each.name for each in (ours / "feedback").iterdir()] == ["ann"]


def test_no_student_is_created_where_the_course_forbids_it(tmp_path):
    work = {"ann": CLASS["ann"], "bob": CLASS["bob"]}
    roots = twins(tmp_path, "c.AutogradeApp.create_student = False", work=work)
    for root in roots:
        with Gradebook(f"sqlite:///{root}/gradebook.db") as book:
            book.add_student("ann")
    found, output = graded_by_both(*roots, fails=True)
    assert found == {"ann": 2}
    assert "bob is left out, by nbgrader's setting Autograde.create_student" in output


def test_pages_hide_what_stocks_hide(tmp_path):
    stock, ours = twins(tmp_path, work={"ann": CLASS["ann"]})
    graded_by_both(stock, ours)
    for setting, hidden in {
        "c.HTMLExporter.theme = 'light'": set(),
        "c.HTMLExporter.exclude_input = True": {"secret_test", "own_code"},
        "c.GenerateFeedback.TemplateExporter.exclude_output = True": {"anoutput"},
        "c.HTMLExporter.exclude_code_cell = True": {"secret_test", "own_code", "anoutput"},
        "c.HTMLExporter.exclude_markdown = True": {"Some prose"},
        "c.Feedback.preprocessors = ['nbgrader.preprocessors.GetGrades', "
        "'nbconvert.preprocessors.CSSHTMLHeaderPreprocessor', "
        "'nbgrader.preprocessors.ClearHiddenTests']": {"secret_test"},
    }.items():
        for root in (stock, ours):
            (root / "nbgrader_config.py").write_text(setting)
        nbgrader(stock, "generate_feedback", "ps", "--force")
        run(ours, "grade", "ps")
        run(ours, "feedback", "ps", "--release")
        for root in (stock, ours):
            page = (root / "feedback/ann/ps/a.html").read_text()
            texts = {"secret_test", "own_code", "anoutput", "Some prose"}
            assert {each for each in texts if each not in page} == hidden, (root.name, setting)


def test_a_failed_hidden_test_is_not_quoted_where_inputs_are_hidden(tmp_path):
    _, ours = twins(tmp_path, "c.HTMLExporter.exclude_input = True", work={"bob": CLASS["bob"]})
    run(ours, "grade", "ps")
    run(ours, "feedback", "ps", "--release")
    page = (ours / "feedback/bob/ps/a.html").read_text()
    assert "1 / 2" in page
    assert "secret_test" not in page
    assert "n == 1" not in page


@pytest.mark.parametrize(
    "config", ["c.BaseConverter.permissions = 640", "c.CourseDirectory.groupshared = True"]
)
def test_files_get_stocks_permissions(tmp_path, config):
    stock, ours = twins(tmp_path, config, work={"ann": CLASS["ann"]})
    graded_by_both(stock, ours)
    nbgrader(stock, "generate_feedback", "ps")
    paths = ["autograded/ann/ps/a.ipynb", "feedback/ann/ps/a.html", "autograded/ann/ps", "feedback"]
    for path in paths:
        theirs, own = (stat.filemode((root / path).stat().st_mode) for root in (stock, ours))
        assert own == theirs, path
    if "groupshared" in config:
        for path in (ours / "gradebook.db", ours / ".autograder", *ours.glob(".autograder/**/*")):
            assert path.stat().st_mode & 0o060 == 0o060, path


def test_collecting_takes_the_files_that_stock_takes(tmp_path):
    config = f"""
        c.CourseDirectory.course_id = "c"
        c.TransferApp.exchange_directory = {str(tmp_path / "exchange")!r}
        c.CourseDirectory.include = ["*.ipynb", "*.txt", "*.py"]
        c.CourseDirectory.ignore = ["scratch*"]
        c.CourseDirectory.max_file_size = 5
    """
    stock, ours = twins(tmp_path, config, work={})
    nbgrader(stock, "release_assignment", "ps")
    stamp = "2026-03-01 10:00:00.000000 UTC"
    folder = tmp_path / f"exchange/c/inbound/ann+ps+{stamp}"
    shutil.copytree(stock / "release/ps", folder)
    files = {"timestamp.txt": stamp, "kept.py": "", "scratch.py": "", "data.csv": ""}
    for name, text in (files | {"large.py": "#" * 6000}).items():
        (folder / name).write_text(text)
    nbgrader(stock, "collect", "ps")
    run(ours, "collect", "ps")
    for root in (stock, ours):
        names = sorted(each.name for each in (root / "submitted/ann/ps").iterdir())
        assert names == ["a.ipynb", "kept.py", "timestamp.txt"]


def test_a_hook_that_changes_stocks_grades_is_refused(tmp_path):
    config = """
        def repair(assignment, student, notebooks):
            import pathlib
            for path in map(pathlib.Path, notebooks):
                path.write_text(path.read_text().replace("n = 2", "n = 1"))
        c.Autograde.pre_convert_hook = repair
    """
    stock, ours = twins(tmp_path, config, work={"bob": CLASS["bob"]})
    nbgrader(stock, "autograde", "ps")
    assert scores(stock) == {"bob": 2}
    for command in ("grade", "feedback", "audit"):
        assert "change Autograde.pre_convert_hook" in run(ours, command, "ps", code=1)
    assert scores(ours) == {}


@pytest.mark.parametrize("name", ["Execute.extra_arguments", "Execute.kernel_name", "kernelspec"])
def test_another_kernel_is_refused_and_then_used_as_stock_uses_it(tmp_path, monkeypatch, name):
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (tmp_path / "kernels/special").mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "env": {"GIVEN": "1"}, "language": "python", "display_name": "Special"}
    (tmp_path / "kernels/special/kernel.json").write_text(json.dumps(spec))
    line = "--IPKernelApp.exec_lines=import os; os.environ['GIVEN'] = '1'"
    config = {
        "Execute.extra_arguments": f"c.Execute.extra_arguments = [{line!r}]",
        "Execute.kernel_name": "c.ExecutePreprocessor.kernel_name = 'special'",
    }
    work = {"ann": "import os\nn = int(os.environ['GIVEN'])"}
    stock, ours = twins(tmp_path, config.get(name, ""), work=work)
    for root in (stock, ours) if name == "kernelspec" else ():
        write_notebook(root / "source/ps/a.ipynb", CELLS, PYTHON | {"name": "special"})
        nbgrader(root, "generate_assignment", "ps", "--force")
    assert name in run(ours, "grade", "ps", code=1)
    in_a_kernel = 'from_nbgrader = True\nassignments = {"ps": {"kernel": True}}'
    (ours / "course_config.py").write_text(in_a_kernel)
    assert graded_by_both(stock, ours)[0] == {"ann": 2}


def test_options_of_nbgraders_commands_are_followed_or_refused(tmp_path):
    _, ours = twins(tmp_path)
    run(ours, "init")
    for option, name in {
        "--notebook=a": "CourseDirectory.notebook_id",
        "--no-execute": "ClearOutput.enabled",
        "--Execute.timeout=1": "Execute.timeout",
        "--JupyterApp.config_file=other.py": "config_file",
    }.items():
        assert name in nbgrader(ours, "autograde", "ps", option, fails=True)
    assert scores(ours) == {}
    nbgrader(ours, "autograde", "ps", "--student=bob", "--force", "--create")
    assert scores(ours) == {"bob": 1}


def test_a_courses_own_export_plugin_is_kept(tmp_path):
    plugin = (
        "from nbgrader.plugins import ExportPlugin\n"
        "class Own(ExportPlugin):\n"
        "    def export(self, book):\n"
        "        with open('own.txt', 'w') as file:\n"
        "            print(book.find_submission('ps', 'bob').score, file=file)\n"
    )
    config = "c.ExportApp.plugin_class = 'own_export.Own'"
    _, ours = twins(tmp_path, config, {"own_export.py": plugin}, work={"bob": CLASS["bob"]})
    run(ours, "init")
    run(ours, "grade", "ps")
    nbgrader(ours, "export")
    assert (ours / "own.txt").read_text() == "1.0\n"
