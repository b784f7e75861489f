"""Runs every measurement, and prints the table and how each goal stands."""

import compileall
import os
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click

from autograder.assignment.lesson import load_lesson
from autograder.gradebook.workspace import put_scripts_on_path
from autograder.reports.terminal import say, table
from autograder.settings.course import load_course
from autograder.workers.container import available_cores
from benchmarks.existing import ExistingCourse
from benchmarks.marking import time_marking
from benchmarks.measure import Cost, mean_of, on_cores
from benchmarks.ours import Ours, starter_assignment
from benchmarks.peers import Peers
from benchmarks.similar import SIZES, time_similar
from benchmarks.watch import CROWD_PER_MINUTE, time_watch

ROOT = Path(__file__).parent.parent
HEADERS = ["Grader", "Cores", "Notebooks", "Wall s", "CPU s", "Peak MB", "ms each", "x nbgrader"]
GOAL_FOR_TWO_CORES = 1.7


class Sizes(NamedTuple):
    """How many submissions each measurement has."""

    usual: int = 500
    large: int = 5000
    existing: int = 100
    nbgrader: int = 4  # the first is not counted, which leaves out start-up
    others: int = 3  # likewise, for the slow rows that no goal depends on
    marked: int = 1000  # the class that six TAs mark
    compared: tuple[int, ...] = SIZES  # the classes that `similar` searches


class Benchmark:
    """One run of all the measurements, in a scratch folder."""

    def __init__(self, scratch: Path, sizes: Sizes, *, full: bool) -> None:
        self._scratch, self._sizes, self._full = scratch, sizes, full
        self._lesson = load_lesson(load_course(ROOT), "gradient_descent")
        self._ours, self._peers = Ours(self._lesson, scratch), Peers(self._lesson, scratch)
        self._students = self._ours.simulate(sizes.usual)
        self._rows: list[list[object]] = []
        self._remarks: list[str] = []
        self._nbgrader_each = 0.0

    def run(self) -> None:
        self._time_one_core(self._time_classes_by_turns())
        self._time_other_peers()
        self._time_large_class()
        self._time_existing_course()
        self._remarks += time_marking(self._scratch, self._sizes.marked)
        self._remarks += time_similar(self._lesson, self._ours.notebook, self._sizes.compared)
        crowd = min(self._sizes.usual, CROWD_PER_MINUTE)
        self._remarks += time_watch(self._scratch, singles=min(crowd, 10), crowd=crowd)
        table(HEADERS, self._rows)
        for remark in self._remarks:
            say(remark)

    def _note(self, label: str, cost: Cost, *, compared: bool = True) -> Cost:
        say(f"{label}: {cost.submissions} in {cost.wall:.1f} s")
        figures = [round(each, 1) for each in (cost.wall, cost.cpu)]
        figures += [round(cost.peak_mb), round(1000 * cost.each)]
        ratio = round(self._nbgrader_each / cost.each, 1) if compared else ""
        self._rows.append([label, available_cores(), cost.submissions, *figures, ratio])
        return cost

    def _time_classes_by_turns(self) -> Cost:
        """Time nbgrader and our two classes, and return the cost of the usual one.

        A shared machine's speed drifts. So each runs more than once, in an order that reads the
        same from both ends.
        """
        ours, peers, students = self._ours, self._peers, self._students
        unlike_students = ours.simulate(len(students), unlike=True)
        peers.nbgrader(students[:1])  # compiles the bytecode
        for_one = peers.nbgrader(students[:1])
        time_nbgrader = partial(peers.nbgrader, students[: self._sizes.nbgrader])
        nbgrader = [time_nbgrader()]
        usual = [self._time_usual_class(for_one)]
        unlike = [ours.grade(unlike_students)]
        nbgrader.append(time_nbgrader())
        unlike.append(ours.grade(unlike_students))
        usual.append(ours.grade(students))
        nbgrader.append(time_nbgrader())

        self._nbgrader_each = mean_of(nbgrader).each
        rows = {"nbgrader": nbgrader, "autograder": usual, "autograder, no outputs alike": unlike}
        for label, costs in rows.items():
            self._note(label, mean_of(costs))
            times = ", ".join(f"{each.wall:.1f}" for each in costs)
            self._remarks.append(f"The runs of {label} took {times} s.")
        return mean_of(usual)

    def _time_other_peers(self) -> None:
        peers, students = self._peers, self._students[: self._sizes.others]
        if self._full:
            self._note("nbgrader, with plot cells", peers.nbgrader(students, plots=True))
        if find_spec("otter"):
            peers.otter(students[:1])  # compiles the bytecode
            self._note("Otter", peers.otter(students).beyond(peers.otter(students[:1])))
        else:
            self._remarks.append("Otter is not installed, so it was not timed.")

    def _time_usual_class(self, nbgrader_for_one: Cost) -> Cost:
        ours = self._ours
        first, again, late = ours.grade_three_times(self._students)
        self._remarks += [
            f"Each notebook has {len(ours.notebook) // 1000} kB. "
            f"`build` took {ours.build.wall:.1f} s, and grading uses the examples that it drew.",
            f"A rerun with nothing changed takes {again.wall:.1f} s.",
            f"One late submission takes {late.wall:.1f} s, and {nbgrader_for_one.wall:.1f} s "
            "under nbgrader, both with start-up.",
            f"check() in a warm notebook takes {ours.check_seconds:.2f} s.",
        ]
        return first

    def _time_one_core(self, on_all_cores: Cost) -> None:
        """Find what the second core adds, and how much it could: virtual cores may share one."""
        if available_cores() != 2:
            self._remarks.append("The gain from a second core is measured only on two cores.")
            return
        with on_cores(1):
            alone = self._note("autograder", self._ours.grade(self._students))
        gain = alone.each / on_all_cores.each
        self._remarks.append(f"Two cores give {gain:.2f} times one.")
        if gain < GOAL_FOR_TWO_CORES:
            possible = alone.each / self._ours.grade_side_by_side(self._students).each
            self._remarks.append(
                f"Two separate one-core runs side by side give {possible:.2f} times, so we reach "
                f"{gain / possible:.0%} of that."
            )

    def _time_large_class(self) -> None:
        """This row is for memory. The small assignment keeps it within the ten minutes."""
        if self._full:
            ours, label = self._ours, "autograder"
        else:
            ours = Ours(starter_assignment(self._scratch), self._scratch)
            label = "autograder, the starter assignment"
        self._note(label, ours.grade(ours.simulate(self._sizes.large)), compared=self._full)

    def _time_existing_course(self) -> None:
        course = ExistingCourse(self._scratch)
        stock = course.nbgrader(self._sizes.others)
        self._nbgrader_each = stock.each
        self._note("nbgrader, its own example course", stock)
        self._note("autograder, that course", course.autograder(self._sizes.existing))


@click.command()
@click.option("--full", is_flag=True, help="Add the slow rows, which take five minutes more.")
@click.option("--trial", is_flag=True, help="Use tiny classes, to see that the benchmark works.")
def main(full: bool, trial: bool) -> None:
    """Time autograder against stock nbgrader and Otter."""
    started = time.monotonic()
    put_scripts_on_path()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(ROOT / "autograder", quiet=1)
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        Benchmark(
            Path(folder), Sizes(6, 6, 4, 2, 2, 30, (50,)) if trial else Sizes(), full=full
        ).run()
    say(f"The benchmark took {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
