"""Proves, before any student is graded, that our runner gives the source notebooks their points.

A point that the solution loses to the runner or the sandbox would be lost by the whole class. One
that it also loses in a real kernel is the author's affair: stock nbgrader grades such an assignment
all the same, so we do too, with a warning.

That takes two or three runs of the source. So all that grading learns from them is gathered in a
`SourceProof`, which `grade` keeps for as long as its inputs stay the same.
"""

from msgspec import Struct

from autograder.assignment.stock import SourceCell, StockAssignment
from autograder.engines.cells.recording import Usage, Usages
from autograder.engines.cells.result import error_of
from autograder.engines.cells.run import CellRun, NotebookRun, run_submission
from autograder.engines.cells.scoring import Basis, CellScore, quote
from autograder.engines.cells.source import solution_of, use_a_kernel
from autograder.errors import UserError
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import TIMEOUTS, Fault, FaultKind, Outcome, Step


class PlainUsage(Struct):
    """A `Usage` as plain data. Each of its calls has one step."""

    name: str
    parameters: list[str]
    tested: list[Step]
    nearby: list[Step]
    outcomes: list[tuple[Step, Outcome]]

    @classmethod
    def of(cls, usage: Usage) -> "PlainUsage":
        tested, nearby = ([call.steps[0] for call in each] for each in (usage.tested, usage.nearby))
        outcomes = [(call.steps[0], outcome) for call, outcome in usage.outcomes.items()]
        return cls(usage.name, usage.parameters, tested, nearby, outcomes)

    def as_usage(self) -> Usage:
        tested, nearby = ([Call((step,)) for step in each] for each in (self.tested, self.nearby))
        outcomes = {Call((step,)): outcome for step, outcome in self.outcomes}
        return Usage(self.name, self.parameters, tested, nearby, outcomes)


class SourceProof(Struct):
    """What the runs of the source notebooks showed."""

    warnings: list[str]  # for the TA
    scores: dict[str, CellScore]  # by test cell
    skipped: dict[str, set[str]]  # by notebook: the shell commands that the sandbox did not run
    replaced: list[str]  # the comparison functions that the author replaces, which must stay so
    modules: list[str]  # that the source loads, and the warm parent imports for the whole class
    recorded: dict[str, list[PlainUsage]] = {}  # by test cell: what it asks of the solution

    @classmethod
    def of(
        cls, assignment: StockAssignment, runs: dict[str, NotebookRun], modules: list[str]
    ) -> "SourceProof":
        """Raise UserError if these runs of the source lost a point through us."""
        ran = {name: [each.ran for each in run.cells if each.ran] for name, run in runs.items()}
        return cls(
            warnings=_prove(assignment, runs),
            scores={test.name: score for run in runs.values() for test, _, score in run.tests()},
            skipped={name: {line for each in ran[name] for line in each.skipped} for name in ran},
            replaced=sorted({one for name in ran for each in ran[name] for one in each.restored}),
            modules=modules,
        )

    def usages(self) -> Usages:
        return {test: [each.as_usage() for each in used] for test, used in self.recorded.items()}


def _prove(assignment: StockAssignment, runs: dict[str, NotebookRun]) -> list[str]:
    """Raise UserError if these runs of the source lost a point through us. Returns warnings."""
    lost = [
        (run, test, cell_run, score)
        for run in runs.values()
        for test, cell_run, score in run.tests()
        if score.points != test.points
    ]
    if lost and not assignment.in_kernel:
        for run, test, cell_run, _ in lost:
            if (fault := _missing_library(run, cell_run)) and test.points:
                remedy = f"Install it beside autograder. {use_a_kernel(assignment)}"
                raise _refusal(run, test, f"{fault.text}{fault.where}", remedy)
        in_kernel = _points_in_a_kernel(assignment, runs, {run.source.name for run, *_ in lost})
        for run, test, cell_run, score in lost:
            if (score.points or 0) < (in_kernel[test.name] or 0):
                raise _refusal(run, test, *_cause_and_remedy(run, cell_run, score, assignment))
    return [
        f"The source notebook itself earns {score.points or 0:g} of {test.points:g} in "
        f"{test.name}, as it does under stock nbgrader: {_symptom(cell_run, score)}."
        for _, test, cell_run, score in lost
        if test.points
    ]


def _points_in_a_kernel(
    assignment: StockAssignment, ours: dict[str, NotebookRun], doubtful: set[str]
) -> dict[str, float | None]:
    """Score the doubtful notebooks in a real kernel, with those whose files they may need."""
    from autograder.engines.cells.jupyter import JupyterExecutor

    needless = [
        name
        for name, run in ours.items()
        if not (name in doubtful or run.written or any(map(_was_refused, run.cells)))
    ]
    executor = JupyterExecutor(assignment)
    runs = run_submission(solution_of(assignment), assignment, executor, skip=needless)
    return {test.name: score.points for run in runs.values() for test, _, score in run.tests()}


def _was_refused(run: CellRun) -> bool:
    return bool(run.ran and (run.ran.skipped or (run.ran.fault and run.ran.fault.refused)))


def _refusal(run: NotebookRun, test: SourceCell, cause: str, remedy: str) -> UserError:
    return UserError(
        f"Nothing was graded, because the solution in {run.source.filename} loses points in the "
        f"test cell {test.grade_id}: {cause}. {remedy}"
    )


def _leading_to(run: NotebookRun, test: CellRun) -> list[CellRun]:
    """A test cell and the cells above it, nearest first. The cause may lie in any of them."""
    end = next(index for index, each in enumerate(run.cells) if each is test)
    return run.cells[end::-1]


def _missing_library(run: NotebookRun, test: CellRun) -> Fault | None:
    for each in _leading_to(run, test):
        if each.ran and each.ran.fault and each.ran.fault.type_name == "ModuleNotFoundError":
            return each.ran.fault
    return None


def _cause_and_remedy(
    run: NotebookRun, test: CellRun, score: CellScore, assignment: StockAssignment
) -> tuple[str, str]:
    kernel = use_a_kernel(assignment)
    unconfined = f"Use --unconfined if you trust the submissions. {kernel}"
    for each in _leading_to(run, test):
        fault, place = each.ran.fault if each.ran else None, each.cell.place
        if each.ran and each.ran.skipped:
            return f"{place} runs the shell command `{quote(each.ran.skipped[0])}`", unconfined
        if fault and fault.refused:
            error = f"{fault.type_name}: {fault.text}"
            return f"the sandbox refused what it tries{fault.where} ({error})", unconfined
        if fault and fault.kind is FaultKind.MEMORY:
            remedy = 'Raise the limit in course_config.py, as in `limits = {"memory_mb": 4096}`.'
            return f"{place} needs more memory or threads than it may use", f"{remedy} {kernel}"
        if fault and fault.kind is FaultKind.QUOTA:
            remedy = "Raise scratch_mb or scratch_files under `limits` in course_config.py."
            return f"{place} passes the scratch folder's quota of {fault.text}", remedy
        if fault and fault.kind in TIMEOUTS:
            remedy = "Raise c.Execute.timeout in nbgrader_config.py."
            return f"{place} takes more than {fault.text} s on one core", f"{remedy} {kernel}"
    return f"{_symptom(test, score)}, though it passes in a Jupyter kernel", kernel


def _symptom(run: CellRun, score: CellScore) -> str:
    if score.basis is Basis.ERROR:
        fault = error_of(run)
        error = f"{fault.type_name}: {quote(fault.text)}".strip(": ")
        return f"it fails with {error}" if fault.type_name else f"it was stopped ({fault.kind})"
    if score.basis is Basis.WARNING:
        return f"it prints the warning `{quote(score.text)}`"
    return "it is never reached" if score.basis is Basis.NOT_RUN else f"it ends in {score.text}"
