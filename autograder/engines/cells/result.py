"""Turns the runs of a stock submission's notebooks into a Result."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from autograder.assignment.stock import (
    CellRole,
    HiddenLines,
    SourceCell,
    SourceNotebook,
    StockAssignment,
)
from autograder.diagnosis.faults import error_text, note_on
from autograder.engines.cells.run import CellRun, NotebookRun
from autograder.engines.cells.scoring import Basis, CellScore, quote
from autograder.runtime.outcomes import Fault, FaultKind
from autograder.runtime.outputs import OutputKind
from autograder.source.cells import outline
from autograder.submission.model import Submission
from autograder.submission.result import CellGrade, CheckResult, ExerciseResult, Finding, Result

NO_RESPONSE = "No response."  # nbgrader's comment on an answer that was left as released
MAX_NOTES = 5  # about the student's own cells, in one notebook


def result_of(
    submission: Submission, assignment: StockAssignment, runs: dict[str, NotebookRun]
) -> Result:
    """The scores, gradebook entries and executed notebooks of a submission."""
    exercises: dict[str, ExerciseResult] = {}
    grades: list[CellGrade] = []
    outputs: dict[str, bytes] = {}
    notes: list[str] = []
    ta_notes = list(submission.ta_notes)
    cells = (each.cell for run in runs.values() for each in run.cells)
    code = (cell.source for cell in cells if cell.cell_type == "code")
    hidden = HiddenLines(assignment.settings, code)
    for source in assignment.notebooks:
        if run := runs.get(source.name):
            for test, cell_run, score in run.tests():
                # A message or a line of a hidden test can give away the answer.
                hides = assignment.settings.feedback_hides_tests and test.source != test.released
                is_secret = hides or _quotes(cell_run, hidden)
                exercises[test.name] = _exercise(test, cell_run, score, run, is_secret)
            grades += _grades(run)
            outputs |= {**run.written, source.filename: run.as_file()}
            prefix = f"In {source.filename}: " if len(assignment.notebooks) > 1 else ""
            notes += [prefix + note for note in _notes(run, hidden)]
            continue
        is_damaged = source.name in submission.notebooks
        problem = f"{source.filename} {'cannot be read' if is_damaged else 'was not handed in'}."
        score_for_all = None if is_damaged else 0.0
        for test in source.having(CellRole.TEST):
            exercises[test.name] = _with_score(test, score_for_all, Finding(problem, "missing"))
        grades += _grades_without_a_run(source, score_for_all)
        notes.append(problem)
        ta_notes.append(f"{problem} {'Grade it by hand.' if is_damaged else 'It scores 0.'}")
    for name in sorted(assignment.solution_files().keys() - {*submission.files, *outputs}):
        notes.append(f"{name} was not handed in.")
        ta_notes.append(notes[-1])
    return Result(
        submission.student,
        "graded",
        {name: exercises[name] for name in assignment.exercises},
        notes=tuple(notes),
        ta_notes=tuple(ta_notes),
        filename=submission.filename,
        outputs=outputs,
        cells=tuple(grades),
    )


def _exercise(
    test: SourceCell,
    run: CellRun,
    score: CellScore,
    notebook: NotebookRun,
    is_secret: bool,
) -> ExerciseResult:
    if score.basis in (Basis.PASSED, Basis.ODD_VALUE):
        return ExerciseResult((CheckResult(test.grade_id, test.points, True),))
    if score.basis is Basis.ERROR:
        finding = _error_finding(run, notebook, is_secret)
    elif score.basis is Basis.WARNING:
        quoted = "" if is_secret else f" It was: {quote(score.text)}"
        message = f"The test passes, but a warning was printed, which costs its points.{quoted}"
        finding = Finding(message, "warning")
    elif score.basis is Basis.PARTIAL:
        message = f"The test gives {score.points:g} of its {test.points:g} points."
        finding = Finding(message, signature=score.text)
    else:
        finding = Finding("This test could not be scored, and waits for a person to grade it.")
    return _with_score(test, score.points, finding)


def _with_score(test: SourceCell, earned: float | None, finding: Finding) -> ExerciseResult:
    """The result of a test cell that fell short, as the points earned and the rest."""
    rest = round(test.points - (earned or 0), 6)
    checks = [CheckResult(test.grade_id, rest, None if earned is None else False)]
    if earned:
        checks.insert(0, CheckResult(f"{test.grade_id}, in part", earned, True))
    return ExerciseResult(tuple(checks), (finding,))


def _error_finding(run: CellRun, notebook: NotebookRun, is_secret: bool) -> Finding:
    fault = _without_tests(error_of(run), notebook) if is_secret else error_of(run)
    if fault.kind is not FaultKind.RAISED:
        stopped = (note_on(fault) or "").replace("A statement", "The test", 1)
        return Finding(stopped, str(fault.kind), frames=fault.frames, fatal=True)
    if fault.type_name == "NotImplementedError":
        function = fault.frames[-1].function if fault.frames else "code"
        return Finding(f"Your {function} still raises NotImplementedError.", "not_implemented")
    if finding := _never_defined(run, notebook):
        return finding
    error = error_text(fault)
    message = f"The test fails{fault.where} with {error.rstrip('. ')}."
    line = fault.frames[-1].code if fault.frames else ""
    return Finding(message, frames=fault.frames, signature=_digest([line, error]))


def _never_defined(run: CellRun, notebook: NotebookRun) -> Finding | None:
    """The cause of a NameError, if the answer cell that was to define the name failed."""
    error = error_of(run)
    found = re.match(r"name '(\w+)' is not defined", error.text)
    above = takewhile(lambda each: each is not run, notebook.cells)
    for each in reversed(list(above)) if found and error.type_name == "NameError" else ():
        given, fault = each.cell.given, each.ran.fault if each.ran else None
        if not (found and fault and given and given.is_answer):
            continue
        if found[1] not in outline(given.source).defines:
            continue
        place, result = each.cell.place, f"so `{found[1]}` was never defined."
        if fault.type_name == "NotImplementedError":
            message = f"Your {place} still raises NotImplementedError, {result}"
            return Finding(message, "not_implemented")
        if "builtins.SyntaxError" in fault.ancestors:
            line = re.search(r"line (\d+)\)$", fault.text)
            at = f" in line {line[1]}" if line else ""
            return Finding(f"Your {place} has a syntax error{at}, {result}", "syntax_error")
        return Finding(f"Your {place} stopped with an error, {result}", "never_defined")
    return None


def _quotes(run: CellRun, hidden: HiddenLines) -> bool:
    """Whether a cell's outputs or its fault show a line of a hidden test."""
    if not run.ran:
        return False
    frames = run.ran.fault.frames if run.ran.fault else ()
    texts = [*(each.text for each in run.ran.outputs), *(each.code for each in frames)]
    return any(map(hidden.are_quoted_in, texts))


def _without_tests(fault: Fault, notebook: NotebookRun) -> Fault:
    """Leave out an exception's text, and all lines but the student's own."""
    own = {each.cell.place for each in notebook.cells if not each.cell.is_locked}
    frames = tuple(frame for frame in fault.frames if frame.place in own)
    text = "" if fault.kind in (FaultKind.RAISED, FaultKind.MEMORY) else fault.text
    return replace(fault, frames=frames, text=text)


def error_of(run: CellRun) -> Fault:
    """Why a cell shows an error. One can be shown without having ended the cell."""
    if run.ran and run.ran.fault:
        return run.ran.fault
    outputs = run.ran.outputs if run.ran else []
    shown = next(each for each in outputs if each.kind is OutputKind.ERROR)
    return Fault(FaultKind.RAISED, quote(shown.error_name), quote(shown.error_text))


def _grades(notebook: NotebookRun) -> Iterator[CellGrade]:
    code = _digest([run.cell.source for run in notebook.cells if run.cell.is_students_own])
    by_id = {run.cell.given.grade_id: run for run in notebook.cells if run.cell.given}
    for given in notebook.source.cells:
        if not (given.is_answer or given.has_points):
            continue
        run = by_id.get(given.grade_id)
        saved = run.cell.saved if run else None
        score, comment, digest = None, None, code
        if run and run.score:
            score = run.score.points
        elif given.is_answer and saved:
            digest = _digest([saved.source, *([saved.attachments] if saved.kind != "code" else [])])
            if saved.source == given.released:
                score, comment = (0.0 if given.has_points else None), NO_RESPONSE
        yield CellGrade(notebook.source.name, given.grade_id, score, comment, digest)


def _grades_without_a_run(source: SourceNotebook, score: float | None) -> Iterator[CellGrade]:
    for cell in source.cells:
        if cell.is_answer or cell.has_points:
            yield CellGrade(
                source.name, cell.grade_id, score if cell.has_points else None, None, ""
            )


def _notes(notebook: NotebookRun, hidden: HiddenLines) -> list[str]:
    """Tell the student which of their own cells failed. That is often why a test does."""
    notes = [
        note_on(_without_tests(fault, notebook) if _quotes(run, hidden) else fault)
        for run in notebook.cells
        if run.ran and run.cell.is_students_own and (fault := run.ran.fault)
    ]
    return [note for note in notes if note][:MAX_NOTES]


def _digest(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
