"""`build --standalone`: one notebook that works alone in a folder."""

import json
import random
import shutil
import subprocess
import sys

import pytest

from autograder.reports.standalone import PACKAGE, archive_in
from autograder.workflow.simulated import filled_in
from tests.student.kernel import run_all, shown
from tests.support import HW, RIGHT, ROOT, WRONG, edit, grade, place, program, run

pytestmark = pytest.mark.slow

COLAB = """
    ipython==7.34.0 notebook==6.5.7 ipykernel==6.17.1 numpy==2.0.2 scipy==1.16.3
    matplotlib==3.10.0 pytest==8.4.2 rich==13.9.4
""".split()  # noqa: SIM905
DATA = "3,4\n"
# The penalty reads a data file through a helper module, so both have to travel.
WITH_DATA = WRONG | {"penalty": f"{RIGHT['penalty']} * len(example) / 2"}


@pytest.fixture(scope="module")
def built(released_course, tmp_path_factory):
    course = shutil.copytree(released_course, tmp_path_factory.mktemp("standalone") / "course")
    public = course / "assignments" / HW
    (public / "data").mkdir()
    (public / "data/weights.csv").write_text(DATA)
    (public / "tools.py").write_text(
        "import numpy as np\nexample = np.loadtxt('data/weights.csv', delimiter=',')"
    )
    edit(
        public / "lesson.md", "import numpy as np", "import numpy as np\nfrom tools import example"
    )
    edit(public / "tools.py", "import numpy as np", "import numpy as np, pandas")  # not in COLAB
    assert f"standalone/{HW}.ipynb" in run(course, "build", HW, "--standalone")
    return course


def answered(course, kind):
    folder = {"usual": f"release/{HW}", "standalone": "standalone"}[kind]
    return filled_in((course / "grading" / folder / f"{HW}.ipynb").read_bytes(), WITH_DATA)


def checks_shown(document):
    return [shown(cell) for cell in document.cells if cell.source.startswith("check(")]


@pytest.fixture(scope="module")
def as_usual(built, tmp_path_factory):
    """What the checks show in the usual release."""
    folder = tmp_path_factory.mktemp("usual") / HW
    shutil.copytree(built / "grading/release" / HW, folder)
    return checks_shown(run_all(answered(built, "usual"), folder))


def test_it_carries_the_release_and_modules_of_the_package_and_nothing_else(built):
    first, *cells = json.loads((built / f"grading/standalone/{HW}.ipynb").read_bytes())["cells"]
    release = built / "grading/release" / HW
    assert cells == json.loads((release / f"{HW}.ipynb").read_bytes())["cells"]
    archive = archive_in("".join(first["source"]))
    for name in set(archive.namelist()) - {"contents.json"}:
        top, _, rest = name.partition("/")
        assert (
            archive.read(name)
            == ({"assignment": release, "autograder": PACKAGE}[top] / rest).read_bytes()
        )
        assert not rest.startswith(("starter/", "sandbox/", "gradebook/"))


def test_in_an_environment_like_colab_it_checks_as_usual_and_upgrades_nothing(
    built, as_usual, tmp_path, monkeypatch
):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "colab"], check=True)
    python = str(tmp_path / "colab/bin/python")

    def pip(*arguments):
        command = [python, "-m", "pip", *arguments]
        return set(subprocess.run(command, check=True, capture_output=True).stdout.split())

    pip("install", "--no-compile", *COLAB)
    before = pip("freeze")
    (spec := tmp_path / "kernels/colab").mkdir(parents=True)
    launch = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": launch, "display_name": "Colab"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (empty := tmp_path / "content").mkdir()

    done = run_all(answered(built, "standalone"), empty, kernel_name="colab")
    assert checks_shown(done) == as_usual
    assert "Yours lacks the 2" in as_usual[1]
    assert before < pip("freeze")
    assert not [each for each in pip("freeze") if b"grader" in each]

    (empty / "data/weights.csv").write_text("5,6\n")
    untouched = (built / f"grading/standalone/{HW}.ipynb").read_bytes()
    done = run_all(untouched, empty, kernel_name="colab")
    assert shown(done.cells[0]).startswith("Your data/weights.csv is kept")
    assert (empty / "data/weights.csv").read_text() == "5,6\n"
    assert "Still to do: penalty." in "".join(map(shown, done.cells))


def test_it_is_graded_like_the_usual_release(built):
    for kind in ("usual", "standalone"):
        place(built, kind, answered(built, kind))
    entries, _ = grade(built)
    assert entries["usual"]["score"] == 4
    assert entries["standalone"] == entries["usual"] | {"student": "standalone"}


def test_the_command_checks_it_alone_in_a_folder(built, as_usual, tmp_path):
    (tmp_path / "mine.ipynb").write_bytes(answered(built, "standalone"))
    assert as_usual[1] in program(tmp_path, "autograder", "check", "mine.ipynb", code=1)
    edit(tmp_path / "mine.ipynb", '_unpack(\\"UEsD', '_unpack(\\"U')
    assert "is damaged" in run(tmp_path, "check", tmp_path / "mine.ipynb", code=1)


def test_it_is_not_written_with_a_secret_in_it_or_with_too_much_data(course):
    extra = course / "assignments" / HW / "extra.txt"
    for content, reason in (
        ((ROOT / "autograder/starter/reference/solution.py").read_bytes(), "extra.txt gives away"),
        (random.Random(0).randbytes(700_000), "of which extra.txt takes 700 kB"),
    ):
        extra.write_bytes(content)
        assert reason in run(course, "build", HW, "--standalone", code=1)
    assert not (course / "grading/standalone").exists()
