"""One time limit holds in `check()`, `autograder check` and grading, and all three name it."""

import json
import shutil
import signal

import msgspec
import pytest

from autograder.assignment.lesson import load_lesson
from autograder.engines.checks.hints import Hints, read_hints
from autograder.runtime.clocks import Clocks
from autograder.runtime.limits import ONE_ITEM, Overrun, Position
from autograder.settings.course import load_course
from autograder.student.visible import Timer
from tests.engines.checks.workshop import ID, cell, write_course
from tests.student.kernel import cells_of, run_all, shown
from tests.support import program, run

SETUP = """\
import time
from autograder import check

def work(seconds, value=42):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
    return value

class Model:
    value = 0
    def fit(self, seconds): self.value = work(seconds)

data = work(0.6, [42])"""
STUB = "def double(x):\n    raise NotImplementedError()"
DOUBLE = "def double(x):\n    return 2 * x"
LESSON = cell(SETUP, 'tags=["setup"]') + cell("answer = ...") + cell('check("answer")')
LESSON += cell(STUB) + cell('check("double")')
CHECKS = """
@{}
def test_answer(student):
    assert student.answer == 42

@{}
def test_double(student):
    assert student.double(2) == 4
"""
CPU, ASLEEP = "after 0.4 s, the time limit", "1 s, the time limit"
# The cells, and for the one exercise that fails: its name, the line to blame, and the limit.
CLASS = {
    "quick": (["answer = work(0.1, data[0])", DOUBLE], None),
    "slow": (["answer = work(0.7)", DOUBLE], ("answer", "answer = work(0.7)", CPU)),
    "two statements": (["a = work(0.25)\nanswer = work(0.25, a)", DOUBLE], None),
    "step": (["\n\nb = 1\na = work(0.7)", "answer = a * b", DOUBLE], ("answer", "a = work", CPU)),
    "timed": (["%%time\nanswer = work(0.7)", DOUBLE], ("answer", "answer = work(0.7)", CPU)),
    "asleep": (["answer = time.sleep(1.5) or 42", DOUBLE], ("answer", "time.sleep", ASLEEP)),
    "unrelated": (["c = work(0.7)\nanswer = 42", DOUBLE], None),
    "replaced": (["answer = work(0.7)", "answer = 42", DOUBLE], None),
    "constant": (
        ["answer = 42", "def double(x):\n    return TWO * x", "TWO = work(0.7, 2)"],
        ("double", "TWO = work", CPU),
    ),
    "call": (["answer = 42", "def double(x):\n    return work(0.7, 2 * x)"], ("double", "", CPU)),
    "fitted": (["m = Model()\nm.fit(0.7)\nanswer = m.value", DOUBLE], ("answer", "m.fit", CPU)),
    "trained": (
        ["def train(m): m.fit(0.7)", "m = Model()\ntrain(m)\nanswer = m.value", DOUBLE],
        ("answer", "", CPU),
    ),
}
NAMES = ("answer", "double")
CHECK_BOTH = 'check("answer")\ncheck("double")'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("limit")
    hidden = CHECKS.format(*(f'points(1, exercise="{name}")' for name in NAMES))
    visible = CHECKS.format(*(f'visible("{name}")' for name in NAMES))
    write_course(root, f"answer = 42\n{DOUBLE}", hidden, lesson=LESSON, visible=visible)
    with (root / "course_config.py").open("a") as settings:
        settings.write('limits = {"cpu_seconds": 0.4, "wall_seconds": 1}\n')
    run(root, "build", ID)
    (root / "work").mkdir()
    for student, (cells, _) in CLASS.items():
        (root / f"work/{student}.ipynb").write_bytes(cells_of(SETUP, *cells, CHECK_BOTH))
    return root


@pytest.fixture(scope="module")
def graded(root):
    output = run(root, "score", ID, root / "work", "--json", root / "results.json")
    assert "wrong file" not in output
    results = json.loads((root / "results.json").read_text())["submissions"]
    return {each["student"]: each for each in results}


def in_kernel(root, *cells):
    done = run_all(cells_of(SETUP, *cells), root / "grading/release" / ID)
    return [" ".join(shown(each).split()) for each in done.cells[1:]]


@pytest.mark.slow
@pytest.mark.parametrize("student", CLASS)
def test_all_three_agree_and_name_the_limit(student, root, graded, tmp_path):
    cells, failure = CLASS[student]
    failing, line, limit = failure or (None, "", "")
    folder = shutil.copytree(root / "grading/release" / ID, tmp_path / ID)
    shutil.copy(root / f"work/{student}.ipynb", folder / "mine.ipynb")
    saved = program(folder, "autograder", "check", "mine.ipynb", code=int(bool(failure)))
    live = in_kernel(root, *cells, CHECK_BOTH)[-1]
    result = graded[student]
    for name in NAMES:
        assert result["exercises"][name]["score"] == (name != failing)
        verdict = f"{name}: {'FAILS' if name == failing else 'passes'}"
        assert verdict in saved
        assert verdict in live
    told = " ".join([result["exercises"][failing]["message"], *result["notes"]]) if failing else ""
    for text in (told, " ".join(saved.split()), live):
        assert limit in text
        assert line in text or (student == "fitted" and "while time" in text)


@pytest.mark.slow
def test_a_cell_that_was_made_faster_is_forgiven_and_a_doubt_is_mentioned(root):
    fit = "m.fit(seconds)\nanswer = m.value"
    fill = "def fill(rows): rows.append(work(0.7))\nrows = [42]\nfill(rows)\nanswer = rows[0]"
    check = 'check("answer")'
    said = in_kernel(
        root, "m, seconds = Model(), 0.7", fit, check, "seconds = 0", fit, check, fill, check
    )
    assert said[2].startswith("answer: FAILS")
    assert said[5].startswith("answer: passes")
    assert said[7].startswith("Your answer may need the statement `fill(rows)`")
    assert "answer: passes" in said[7]


@pytest.mark.slow
def test_in_a_course_the_command_takes_the_limit_from_its_settings(root, tmp_path):
    load_lesson(load_course(root), ID).copy_to(tmp_path)  # which has built nothing
    shutil.copy(root / "course_config.py", tmp_path)
    (tmp_path / "mine.py").write_text(f"while True: pass\nanswer = work(60)\n{DOUBLE}")
    said = " ".join(program(tmp_path, "autograder", "check", "mine.py", code=1).split())
    assert f"stopped at line 2 of your file (`answer = work(60)`) {CPU}" in said
    assert "double: passes" in said


def test_an_older_hints_file_keeps_its_one_limit(tmp_path):
    older = {"format_version": 1, "examples": {"a": []}, "wall_seconds": 30.0}
    (tmp_path / "hints.dat").write_bytes(msgspec.msgpack.encode(older))
    assert read_hints(tmp_path / "hints.dat").limits == (30, 30)
    assert Hints().limits == (3, 10)


def test_code_that_catches_the_interruption_is_still_too_slow():
    def stubborn():
        try:
            while True:
                pass
        except BaseException:
            return 1

    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(Overrun) as caught, Timer(Clocks(0.05, 60), ONE_ITEM) as timer:
        timer.run(Position(0, 0, False), stubborn)
    assert (caught.value.kind, caught.value.limit) == ("cpu", "0.05")
    assert signal.getsignal(signal.SIGINT) is before
