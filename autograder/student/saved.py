"""`autograder check FILE`: the visible checks on a saved notebook or Python file."""

import os
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from autograder.assignment.lesson import Lesson, load_lesson
from autograder.assignment.model import HINTS, VISIBLE_CHECKS
from autograder.diagnosis.faults import note_on
from autograder.engines.checks.hints import Hints, read_hints
from autograder.engines.checks.rules import course_code
from autograder.errors import UserError
from autograder.reports.standalone import archive_in
from autograder.runtime.limits import WHOLE_NOTEBOOK, Overrun, Position
from autograder.runtime.notebook import Notebook
from autograder.runtime.outcomes import Fault, Shortage
from autograder.runtime.plan import Given, Stops, plan_cells
from autograder.runtime.runner import Runner
from autograder.settings.course import CONFIG_NAME, find_course
from autograder.source.cells import PlannedCell, cut_before
from autograder.source.dataflow import Dataflow
from autograder.source.module_cells import lift_modules
from autograder.source.names import owners_of
from autograder.source.notebooks import Unreadable
from autograder.source.places import SETUP_PLACE
from autograder.student.visible import Timer, VisibleChecks, fault_for
from autograder.submission.model import Submission, read_file
from autograder.submission.result import ExerciseResult, Result


def check_file(file: Path, course: Path | None) -> Result:
    """Check a saved file, with the checks that it carries, those beside it, or the course's."""
    try:
        submission = read_file(file, file.stem)
    except Unreadable as problem:
        raise UserError(str(problem)) from None
    own_folder = file.absolute().parent
    with tempfile.TemporaryDirectory() as scratch:
        if carried := _unpack(submission, Path(scratch)):
            hints = read_hints(carried / HINTS)
            return _check(
                _with_modules_in(carried, submission, own_folder, hints), carried, carried, hints
            )
    has_checks = any((own_folder / name).is_file() for name in (VISIBLE_CHECKS, HINTS))
    if has_checks or not (course or _is_in_course()):
        return _check(submission, own_folder, own_folder, read_hints(own_folder / HINTS))
    found = find_course(course)
    assignments = [load_lesson(found, each) for each in found.lesson_ids()]
    chosen = _answered_by(submission, assignments)
    hints = read_hints(found.release_folder(chosen.id) / HINTS)  # it may not be built
    if not hints.examples and not (chosen.public / VISIBLE_CHECKS).is_file():
        raise UserError(f"Run `autograder build {chosen.id}` first, to record its checks.")
    hints = replace(
        hints,
        given=Given.of(chosen),
        course_code=course_code(chosen),
        stub_modules=chosen.stub_modules,
        variables=hints.variables or chosen.variables,
        cpu_seconds=found.limits.cpu_seconds,
        wall_seconds=found.limits.wall_seconds,
    )
    return _check(submission, own_folder, chosen.public, hints)


def _unpack(submission: Submission, scratch: Path) -> Path | None:
    """Unpack the assignment that a standalone notebook carries. None for any other file."""
    try:
        for cell in submission.code:
            if archive := archive_in(cell.source):
                archive.extractall(scratch)
                return scratch / "assignment"
    except (ValueError, zipfile.BadZipFile, zlib.error):
        raise UserError(
            f"The first cell of {submission.filename} is damaged. Copy it from a new download."
        ) from None
    return None


def _with_modules_in(
    carried: Path, submission: Submission, own_folder: Path, hints: Hints
) -> Submission:
    """Put the modules that the grader would choose in place of the stubs that were unpacked."""

    def texts_in(folder: Path) -> dict[str, str]:
        paths = filter(Path.is_file, (folder / name for name in hints.stub_modules))
        return {path.name: path.read_text("utf-8-sig", errors="replace") for path in paths}

    stubs = {name: [text] for name, text in texts_in(carried).items()}
    lifted = lift_modules(submission.cells, texts_in(own_folder), stubs)
    for name, source in lifted.modules.items():
        (carried / name).write_text(source, encoding="utf-8")
    return submission.with_cells(lifted.cells)


def _is_in_course() -> bool:
    return any((folder / CONFIG_NAME).is_file() for folder in (Path.cwd(), *Path.cwd().parents))


def _answered_by(submission: Submission, assignments: list[Lesson]) -> Lesson:
    """The assignment of which a file defines the largest share of exercises."""

    def share(assignment: Lesson) -> float:
        names = owners_of(assignment.exercises)
        return len(list(filter(submission.defining, names))) / len(names)

    best = max(assignments, key=share, default=None)
    if best is None or not share(best):
        raise UserError(f"{submission.filename} defines no exercise of this course.")
    return best


def _check(submission: Submission, own_folder: Path, folder: Path, hints: Hints) -> Result:
    """Run a file's cells in `folder` as the grader would, and then all the checks there."""
    os.environ["MPLBACKEND"] = "Agg"  # plt.show() must not wait for a window to be closed
    cells = plan_cells(submission, hints.given)
    stops = Stops()
    check_cells = partial(
        _check_cells, own_folder=own_folder, folder=folder, hints=hints, stops=stops
    )
    results, faults = check_cells(cells)
    flow = Dataflow(cells, {}, list(results))
    for name in results:
        for address in flow.checkpoints(name) if name not in hints.choices else ():
            if not results[name].passed:
                seen = check_cells(cut_before(cells, address))[0][name]
                results[name] = seen if seen.passed else results[name]
    # Lines that fail because of a wrong function would only repeat its message.
    problems = [
        fault for fault in faults if not any(frame.function in results for frame in fault.frames)
    ]
    stopped = [fault for _, fault in stops.faults]
    notes = (*submission.notes, *filter(None, map(note_on, stopped + problems)))
    return Result(submission.student, "graded", results, notes=notes)


def _check_cells(
    cells: list[PlannedCell], own_folder: Path, folder: Path, hints: Hints, stops: Stops
) -> tuple[dict[str, ExerciseResult], list[Fault]]:
    """Run cells in a new namespace. Return each exercise's result, and the lines that failed.

    As in grading, a statement that has to be stopped is left out of a new run.
    """
    code = [PlannedCell(SETUP_PLACE, source) for _, source in hints.given.setup] + cells
    while not stops.is_hopeless:
        notebook = Notebook()
        checks = VisibleChecks(folder, hints, notebook, own_folder)
        with _as_when_graded(folder, notebook):
            failed_in_modules = checks.load_modules()
            if _run(notebook, hints, cells, stops):
                checks.load_modules()  # a cell may have written one
                results = {name: checks.run(name, code) for name in checks.exercises}
                return results, [*failed_in_modules, *notebook.problems]
    raise UserError(f"Your code cannot be run. {note_on(stops.faults[-1][1])}")


@contextmanager
def _as_when_graded(folder: Path, notebook: Notebook) -> Iterator[None]:
    """Work in the assignment's folder, with nothing to read from the keyboard and nothing shown."""
    with (
        chdir(folder),
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        open(os.devnull) as nothing,
        mock.patch.object(sys, "stdin", nothing),
        redirect_stdout(notebook.output),
        redirect_stderr(notebook.output),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            yield
        except Shortage as shortage:
            raise UserError(str(shortage)) from None


def _run(notebook: Notebook, hints: Hints, cells: list[PlannedCell], stops: Stops) -> bool:
    """Run the set-up and the cells. Tell whether they ended in time, or else add to `stops`."""
    notebook.run_setup(source for _, source in hints.given.setup)
    try:
        with Timer(hints.limits, WHOLE_NOTEBOOK) as timer:
            for cell, statement, importing, perform in Runner(notebook, cells, stops).actions():
                timer.run(Position(cell, statement, importing), perform)
    except Overrun as overrun:
        where = overrun.culprit
        stops.add(
            fault_for(overrun, notebook.namespace), (where.cell, where.item) if where else None
        )
        return False
    return True
