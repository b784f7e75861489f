"""After any edits, with `grade` between them, results are those of a course that graded nothing.

Each edit is made in two copies of a course. One is graded after every step. The other never is:
only throwaway copies of it are, to compare with. Students get their notebooks from its releases.
"""

import random
import re
import shutil
from dataclasses import dataclass, replace

import pytest

from autograder.assignment.lesson import load_lesson
from autograder.settings.course import load_course
from autograder.workflow.simulated import AnswerBank, filled_modules
from tests.engines.checks.workshop import ID, cell, write_course
from tests.support import ROOT, configure, copy_of, grade, notebook, place, run

SHIPPED = load_course(ROOT).lesson_ids()


class Twins:
    """The two copies. `root` holds the course so far, which has not been built."""

    def __init__(self, root, id):
        run(root, "build", id)
        self.id, self.ungraded = id, root
        self.graded = shutil.copytree(root, root.with_name("graded"))
        self.both = (self.ungraded, self.graded)

    def release(self):
        for root in self.both:
            run(root, "build", self.id)

    def hand_in(self, student, answers, modules):
        work = notebook(self.ungraded, answers, assignment=self.id)
        for root in self.both:
            for name, content in {f"{self.id}.ipynb": work, **modules}.items():
                place(root, student, content, name=name, assignment=self.id)

    def grade(self):
        return grade(self.graded, "--jobs", 1, assignment=self.id)[0]

    def grade_afresh(self):
        fresh = shutil.copytree(self.ungraded, self.ungraded.with_name("fresh"))
        entries = grade(fresh, "--jobs", 1, assignment=self.id)[0]
        shutil.rmtree(fresh)
        return entries


@dataclass(frozen=True)
class Draft:
    """A small assignment. Each field is something that its author may edit."""

    largest: int = 5  # input of a check
    title: str = "Scales"  # of a check
    points: int = 1
    outside: int = 2  # in a file outside the assignment's folders
    inside: int = 3  # in a file that students get
    offset: int = 0  # in the set-up
    example: str = "result += x"  # in a given helper
    module: str = "result += x"
    name: str = "mean"  # of an exercise
    loops: int = 0  # that its rule allows
    memory_mb: int = 1024

    def write(self, root):
        loop = "    result = 0\n    for x in xs:\n        {}\n    return result"
        exercises = {"scale": "x", "shift": "x", self.name: "xs"}
        lesson = cell(f"import tools\nOFFSET = {self.offset}", 'tags=["setup"]')
        lesson += cell(f"def total(xs):\n{loop.format(self.example)}")
        visible = ""
        for name, parameter in exercises.items():
            lesson += cell(f"def {name}({parameter}):\n    raise NotImplementedError()")
            lesson += cell(f'check("{name}")')
            argument = "[1]" if parameter == "xs" else "1"
            visible += f"@visible('{name}')\ndef test_{name}(student):\n"
            visible += f"    assert student.{name}({argument}) > 0\n"
        public = {
            "tools.py": f"def summed(xs):\n{loop.format(self.module)}\n",
            "inside.txt": str(self.inside),
            "rules.toml": f"{self.name}.max_loop_depth = {self.loops}",
        }
        solution, hidden = SOLUTION.format_map(vars(self)), HIDDEN.format_map(vars(self))
        write_course(root, solution, hidden, lesson=lesson, visible=visible, public=public)
        (root / "outside.txt").write_text(str(self.outside))
        configure(root, f"limits = dict(memory_mb={self.memory_mb})")


SOLUTION = """
from pathlib import Path

INSIDE = int(Path("inside.txt").read_text())


def scale(x):
    return x * int((Path(__file__).parents[2] / "outside.txt").read_text())


def shift(x):
    return x + INSIDE + {offset}


def {name}(xs):
    return sum(xs) / len(xs)
"""
HIDDEN = """
from hypothesis import given, strategies as st


@points({points}, exercise="scale")
@given(st.integers(1, {largest}))
def test_scale(student, reference, x):
    "{title}"
    assert student.scale(x) == reference.scale(x)


@points(1, exercise="shift")
def test_shift(student, reference):
    assert student.shift(1) == reference.shift(1)


@points(1, exercise="{name}")
def test_average(student):
    assert student.{name}([1, 2, 6]) == 3
"""
OTHER_VALUES = {
    "largest": [5, 50],
    "title": ["Scales", "Multiplies"],
    "points": [1, 2, 3],
    "outside": [2, 3],
    "inside": [3, 4],
    "offset": [0, 1, 2],
    "example": ["result += x", "result = result + x", "result = x + result"],
    "module": ["result += x", "result = result + x", "result = x + result"],
    "name": ["mean", "average", "centre"],
    "loops": [0, 1],
    "memory_mb": [1024, 128],
}
# Each of these earns its points under some of the values above, and not under others.
SCALES = ["2 * x", "3 * x", "2 * min(x, 5)", "2 * x + bytearray(300 * 2**20)[0]"]
SHIFTS = ["x + 3", "x + 4", "x + 3 + OFFSET", "x + int(open('inside.txt').read()) + OFFSET"]
SUMS = ["total(xs)", "tools.summed(xs)", "sum(xs)", "sum(x for x in xs)"]


def hand_in_small(twins, student, name, scale, shift, total):
    answers = {
        "scale": f"def scale(x):\n    return {scale}",
        "shift": f"def shift(x):\n    return {shift}",
        name: f"def {name}(xs):\n    return {total} / len(xs)",
    }
    module = twins.ungraded / "grading/release" / ID / "tools.py"
    twins.hand_in(student, answers, {"tools.py": module.read_bytes()})


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0])
def test_on_a_small_assignment(tmp_path, seed):
    rng = random.Random(seed)
    draft = released = Draft()
    draft.write(tmp_path / "course")
    twins = Twins(tmp_path / "course", ID)
    for number, answers in enumerate(zip(SCALES, SHIFTS, SUMS, strict=True)):
        hand_in_small(twins, f"simulated_{number}", released.name, *answers)
    seen = [twins.grade()]
    steps = [*OTHER_VALUES, "work"]
    rng.shuffle(steps)
    for count, step in enumerate(steps, 1):
        if step == "work":
            answers = map(rng.choice, (SCALES, SHIFTS, SUMS))
            hand_in_small(twins, f"simulated_{rng.randrange(5)}", released.name, *answers)
        else:
            others = [each for each in OTHER_VALUES[step] if each != getattr(draft, step)]
            draft = replace(draft, **{step: rng.choice(others)})
            for root in twins.both:
                draft.write(root)
        if rng.random() < 0.2:
            twins.release()
            released = draft
        seen.append(twins.grade())
        assert seen[-1] == twins.grade_afresh(), steps[:count]
    assert len(set(map(repr, seen))) > 4  # the edits did bear on the results


def replace_one(twins, rng, name, pattern, new):
    """Edit one match of a pattern, the same in both copies."""
    text = (twins.ungraded / name).read_text()
    match = rng.choice(list(re.finditer(pattern, text, re.MULTILINE | re.DOTALL)))
    for root in twins.both:
        (root / name).write_text(text[: match.start()] + match.expand(new) + text[match.end() :])


@pytest.mark.course
@pytest.mark.parametrize("id", SHIPPED)
def test_on_a_shipped_assignment(tmp_path, id):
    rng = random.Random(id)
    twins = Twins(copy_of(id, tmp_path / "course"), id)
    assignment = load_lesson(load_course(twins.ungraded), id)
    bank = AnswerBank.of(assignment)
    checks, lesson = f"reference/{id}/test_hidden.py", f"assignments/{id}/lesson.md"

    def hand_in(student):
        answers = bank.draw(rng, mistakes=rng.randrange(3))
        twins.hand_in(student, answers, filled_modules(assignment, answers))

    edits = [
        lambda: replace_one(twins, rng, checks, r'^(def test_\w+\([^\n]*\n    """)', r"\1Now: "),
        lambda: replace_one(twins, rng, checks, r"points\((\d)", r"points(1 + \1"),
        lambda: replace_one(twins, rng, lesson, r"^plt.show\(\)$", "plt.grid()\nplt.show()"),
        lambda: [(root / f"reference/{id}/seed.txt").write_text("another") for root in twins.both],
        lambda: [configure(root, "limits = dict(memory_mb=2048)") for root in twins.both],
    ]
    for number in range(3):
        hand_in(f"simulated_{number}")
    twins.grade()
    edits[SHIPPED.index(id) % len(edits)]()  # one each, since a grading takes seconds
    hand_in("simulated_0")
    entries = twins.grade()
    assert [each["status"] for each in entries.values()] == ["graded"] * 3
    assert entries == twins.grade_afresh()
