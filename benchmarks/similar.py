"""What `autograder similar` costs, and how many planted copies it finds."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.assignment.model import write_files
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.reports.terminal import say, table
from autograder.settings.course import load_course
from autograder.workflow.similar import similar
from autograder.workflow.simulated import AnswerBank
from benchmarks.copying import DISGUISES, Work, simulate
from benchmarks.measure import measure
from benchmarks.ours import Ours

ROOT = Path(__file__).parent.parent
SIZES = (200, 2000)
CLASS, COPIES = 120, 8  # of the classes in which copies are counted
COPIED = {"everything": 9, "all the code": 7, "three exercises": 3}


@contextmanager
def course_of(lesson: Lesson, notebook: bytes, works: Mapping[str, Work]) -> Iterator[Path]:
    """Yield a course in which each student has handed in `notebook` with their answers."""
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        files = {"course_config.py": b'course_id = "simulated"', **lesson.files()}
        write_files(Path(folder), files)
        for id, work in works.items():
            path = f"grading/submitted/{id}/{lesson.id}/{lesson.id}.ipynb"
            write_files(Path(folder), {path: work.notebook(notebook)})
        yield Path(folder)


def time_similar(lesson: Lesson, notebook: bytes, sizes: Iterable[int] = SIZES) -> Iterator[str]:
    """Time the whole command on classes in which one student in fifty has copied."""
    bank = AnswerBank.of(lesson)
    for size in sizes:
        works, planted = simulate(bank, size, seed=0, copies=size // 50)
        with course_of(lesson, notebook, works) as course:
            os.sync()
            cost = measure(f"autograder similar {lesson.id} --json out.json", course, size)
            pairs = json.loads((course / "out.json").read_text())["pairs"]
        found = sum(frozenset(each["students"]) in planted for each in pairs)
        yield (
            f"`similar` on {size:,} submissions takes {cost.wall:.1f} s and {cost.peak_mb:.0f} MB. "
            f"It lists {found} of the {len(planted)} copies, and {len(pairs) - found} other pairs."
        )


def count_found(
    lesson: Lesson, notebook: bytes, seeds: Iterable[int], copied: int, copies: int = COPIES
) -> tuple[Counter[str], int]:
    """Count the copies that are listed, by disguise, and the honest pairs that are."""
    bank, found, false = AnswerBank.of(lesson), Counter[str](), 0
    for seed in seeds:
        works, planted = simulate(bank, CLASS, seed, copies=copies, copied=copied)
        with course_of(lesson, notebook, works) as course:
            listed = similar(load_course(course), lesson.id).pairs
        pairs = {frozenset(each.pair.names) for each in listed}
        found.update(planted[each] for each in pairs & planted.keys())
        false += len(pairs - planted.keys())
    return found, false


@click.command()
@click.option("--classes", type=int, help="Time nothing: count the copies found in so many.")
@click.option("--trial", is_flag=True, help="Time a small class, to see that this works.")
def main(classes: int | None, trial: bool) -> None:
    """Measure `autograder similar` on simulated classes."""
    put_scripts_on_path()
    lesson = load_lesson(load_course(ROOT), "gradient_descent")
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        notebook = Ours(lesson, Path(folder)).notebook
    if not classes:
        for line in time_similar(lesson, notebook, [50] if trial else SIZES):
            say(line)
        return
    seeds = range(classes)
    counts = [count_found(lesson, notebook, seeds, copied) for copied in COPIED.values()]
    rows = [[name, *(found[name] for found, _ in counts)] for name in DISGUISES]
    table([f"Found, of {classes}", *COPIED], [*rows, ["honest pairs", *(n for _, n in counts)]])
    _, false = count_found(lesson, notebook, seeds, copied=0, copies=0)
    say(f"Pairs listed in {classes} classes in which nobody copied: {false}.")


if __name__ == "__main__":
    main()
