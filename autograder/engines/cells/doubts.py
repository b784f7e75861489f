"""Tells the TA where a stock submission's score, though it is nbgrader's, may well be wrong."""

from collections.abc import Iterator
from itertools import pairwise

from autograder.assignment.stock import CellRole
from autograder.engines.cells.proof import Proof
from autograder.engines.cells.run import NotebookRun
from autograder.engines.cells.scoring import Basis, CellScore, quote
from autograder.runtime.outcomes import FaultKind


def doubts_about(run: NotebookRun, proof: Proof) -> Iterator[str]:
    """Warnings about one notebook. What the source notebook shows too is no news."""
    not_run = []
    for test, cell_run, score in run.tests():
        if score.basis is Basis.NOT_RUN:
            not_run.append(test.name)
        elif score != proof.scores[test.name] or score.basis is Basis.TOO_HIGH:
            yield from _about_score(test.name, test.points, score)
        if cell_run.ran and cell_run.ran.restored:
            names = ", ".join(cell_run.ran.restored)
            yield f"The student's code replaced {names}. That was undone before {test.name} ran."
    if not_run:
        yield f"The notebook hung or crashed too often to run {', '.join(not_run)}: grade by hand."
    if any(score.points != test.points for test, _, score in run.tests()):
        yield from _about_limits(run, proof.skipped[run.source.name])
    yield from _about_answers_elsewhere(run)


def _about_score(name: str, points: float, score: CellScore) -> Iterator[str]:
    if score.basis is Basis.TOO_HIGH:
        yield f"{name} ends in {quote(score.text)}, above its {points:g} points: grade it by hand."
    elif score.basis is Basis.MISPLACED:
        yield f"{name} was put back at a guess, and falls short there: grade it by hand."
    elif score.basis is Basis.WARNING and points:
        yield f"{name} passes, but scores 0 by nbgrader's rule, for a warning: {quote(score.text)}"
    elif score.basis is Basis.ODD_VALUE and points:
        yield f"{name} ends in {quote(score.text)}, which by nbgrader's rule earns all its points."


def _about_limits(run: NotebookRun, usual: set[str]) -> Iterator[str]:
    """What stock nbgrader would have allowed, beyond the source's `usual` shell commands."""
    for each in run.cells:
        if not each.ran:
            continue
        if unusual := [command for command in each.ran.skipped if command not in usual]:
            yield (
                f"The sandbox did not run the shell command `{quote(unusual[0])}` in "
                f"{each.cell.place}. That may be why points were lost."
            )
            return
        if each.ran.fault and each.ran.fault.kind is FaultKind.MEMORY:
            yield (
                f"{each.cell.place.capitalize()} ran out of memory or threads. If the work is "
                "right, raise memory_mb under `limits`."
            )
            return


def _about_answers_elsewhere(run: NotebookRun) -> Iterator[str]:
    for above, below in pairwise(each.cell for each in run.cells):
        if above.given and above.saved and above.role is CellRole.MANUAL:
            is_untouched = above.saved.source == above.given.released
            is_added = below.given is None and below.is_students_own
            if is_untouched and is_added and below.source != above.given.released:
                yield (
                    f"{above.given.name} is untouched and scores 0, but the student added "
                    f"{below.place} below it, which may be the answer."
                )
