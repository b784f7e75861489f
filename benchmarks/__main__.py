"""Runs every measurement once, and prints the table."""

import compileall
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from autograder.course.assignment import load_assignment
from autograder.course.settings import load_course
from autograder.reports.terminal import say, table
from autograder.store.workspace import put_scripts_on_path
from autograder.workers.pool import available_cores
from autograder.workflow.simulated import AnswerBank
from benchmarks.measure import Cost, on_cores
from benchmarks.ours import Ours
from benchmarks.peers import Peers
from benchmarks.students import Simulated, simulate

ROOT = Path(__file__).parent.parent
CLASS, LARGE_CLASS, SAMPLE, FEW = 500, 5000, 15, 3
HEADERS = ["Grader", "Cores", "Notebooks", "Wall s", "CPU s", "Peak MB", "ms each", "x nbgrader"]


def main(scratch: Path) -> None:
    assignment = load_assignment(load_course(ROOT), "gradient_descent")
    bank = AnswerBank.of(assignment)
    students = simulate(bank, LARGE_CLASS)
    ours, peers = Ours(assignment, scratch, students[0]), Peers(assignment, scratch)
    costs: dict[tuple[str, int], Cost] = {}

    def note(label: str, cost: Cost) -> Cost:
        say(f"{label}: {cost.submissions} in {cost.wall:.1f} s")
        costs[label, available_cores()] = cost
        return cost

    def without_start_up(peer: Callable[[list[Simulated]], Cost]) -> Cost:
        return peer(students[:SAMPLE]).beyond(peer(students[:FEW]))

    for grader in (peers.nbgrader, peers.otter, ours.grade):  # these runs compile the bytecode
        grader(students[:FEW])
    for cores in sorted({1, available_cores()}):
        with on_cores(cores):
            note("nbgrader", without_start_up(peers.nbgrader))
            note("Otter", without_start_up(peers.otter))
            first, again = ours.grade(students[:CLASS])
            note("autograder", first)
    note("nbgrader, with plot cells", without_start_up(partial(peers.nbgrader, plots=True)))
    note("autograder, no outputs alike", ours.grade(simulate(bank, CLASS, unlike=True))[0])
    large = note("autograder, large class", ours.grade(students)[0])
    few, few_again = ours.grade(students[:FEW])

    rows = []
    stock = min(cost.each for (label, _), cost in costs.items() if label == "nbgrader")
    for (label, cores), cost in costs.items():
        ratio = stock / cost.each
        figures = (cost.wall, cost.cpu, round(cost.peak_mb), 1000 * cost.each, ratio)
        rows.append([label, cores, cost.submissions, *(round(each, 1) for each in figures)])
    table(HEADERS, rows)
    say(f"Each notebook has {len(ours.notebook) // 1000} kB. {FEW} take {few.wall:.1f} s.")
    say(f"In the large class, each takes {large.each / first.each:.2f} times as long.")
    share = again.beyond(few_again).wall / first.beyond(few).wall
    say(f"A rerun takes {again.wall:.2f} s. Start-up aside, that is {share:.1%} of the first run.")
    say(f"check() in a warm notebook takes {ours.check_seconds:.2f} s.")


if __name__ == "__main__":
    put_scripts_on_path()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(ROOT / "autograder", quiet=1)
    with tempfile.TemporaryDirectory(prefix="autograder-bench-") as folder:
        main(Path(folder))
