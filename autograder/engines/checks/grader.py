"""Grades one submission to a lesson, and gathers all that its result holds.

`CheckGrader` runs the submission's cells in the sandbox, has each exercise judged by its checks,
and collects the figures that a person is to grade. Work that loses points and may have been written
on an earlier release is graded again with that release's code.
"""

import ast
import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing

from msgspec import structs

from autograder.assignment.lesson import Lesson
from autograder.assignment.model import VISIBLE_CHECKS
from autograder.assignment.releases import Release
from autograder.diagnosis.faults import note_on
from autograder.engines.checks.exercises import ExerciseGrader
from autograder.engines.checks.judge import Suite
from autograder.engines.checks.rules import RuleChecker, course_code, importing, read_rules
from autograder.engines.doubts import doubted_or_noted, lost_points, with_doubt, with_refusals
from autograder.errors import UserError
from autograder.runtime.drawing import is_drawing
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.outcomes import Stopped
from autograder.runtime.plan import Given, plan_cells
from autograder.sandbox.launcher import Launcher
from autograder.sandbox.supervisor import Sandbox
from autograder.source.cells import PlannedCell
from autograder.source.dataflow import Dataflow
from autograder.source.names import binds, owners_of
from autograder.source.notebooks import Cell
from autograder.source.places import SETUP_PLACE
from autograder.source.statements import statements
from autograder.submission.doubts import NO_WORK, Choice, Doubt, may_deserve_none
from autograder.submission.model import Submission
from autograder.submission.result import ExerciseResult, Result
from autograder.suite.reference import Reference

# Other ways to run work that was written on an earlier release.
#
# Suppose that the author has since edited a helper. If that mended it, a right answer needs today's
# helper. If it changed how the helper is called, a right answer needs the one that the student got.
# Nothing tells which, so work that loses points is also tried in the other ways, and the best
# result counts.


class EarlierReleases:
    """What an assignment's earlier releases gave, and its lesson no longer does."""

    def __init__(self, assignment: Lesson) -> None:
        self._today = assignment.as_release()
        self._releases = [each for each in assignment.releases if each != self._today]
        self._not_given = {VISIBLE_CHECKS, *assignment.stub_modules}
        todays = {source: _names_set_by(source) for source in _given_cells(self._today)}
        answers = owners_of(assignment.exercises)
        current = {text for names in todays.values() for text in names}
        # For each statement that is gone, those of today's cells that set the same names.
        self._successors: dict[str, list[str]] = {}
        for source in (each for release in self._releases for each in _given_cells(release)):
            for text, names in _names_set_by(source).items():
                if text not in current:
                    self._successors[text] = [
                        cell
                        for cell, sets in todays.items()
                        if any(names & each for each in sets.values())
                        and all(each.isdisjoint(answers) for each in sets.values())
                    ]

    def other_ways(self, submission: Submission) -> Iterator[tuple[Submission, list[str]]]:
        """Yield the work with today's cells, with its own release's modules, and with both.

        Each comes with the names of the assignment's modules that are to give way to the work's.
        """
        if not self._releases:
            return
        updated = submission.with_cells(self._with_todays_cells(submission))
        versions = [submission] if updated == submission else [submission, updated]
        yield from ((each, []) for each in versions[1:])
        if modules := self._modules_got(submission):
            # A module in a subfolder stays: the student's process has only a link to that folder.
            names = [name for name in modules if name in self._today.modules and "/" not in name]
            for each in versions:
                yield each.with_modules(each.modules | modules), names

    def _with_todays_cells(self, submission: Submission) -> tuple[Cell, ...]:
        """Follow each copy of a statement that is gone by the cells that have taken its place."""
        cells = []
        number = max((cell.number for cell in submission.cells), default=0)
        for cell in submission.cells:
            cells.append(cell)
            lines = f"\n{cell.source}\n" if cell.kind == "code" else ""
            gone = [text for text in self._successors if f"\n{text}\n" in lines]
            for source in dict.fromkeys(each for text in gone for each in self._successors[text]):
                number += 1
                cells.append(Cell("code", source, number))
        return tuple(cells)

    def _modules_got(self, submission: Submission) -> dict[str, str]:
        """Find the release that the work shares most with, and return its modules that differ.

        That is today's unless the work shows otherwise, since an earlier build may be a draft.
        """
        own = {cell.source.strip() for cell in submission.code}
        own |= {source.strip() for source in submission.modules.values()}

        def shared(release: Release) -> int:
            given = (*_given_cells(release), *release.checks, *release.modules.values())
            return len(own.intersection(map(str.strip, given)))

        got = max([self._today, *reversed(self._releases)], key=shared)
        return {
            name: source
            for name, source in got.modules.items()
            if name not in self._not_given and source != self._today.modules.get(name)
        }


def _given_cells(release: Release) -> tuple[str, ...]:
    return (*release.setup, *release.examples)


def _names_set_by(source: str) -> dict[str, set[str]]:
    """Map the lines of each statement in a cell to the names that they set."""
    lines = source.split("\n")
    found: dict[str, set[str]] = {}
    for node in statements(source):
        if isinstance(node, ast.stmt):
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            found.setdefault(text, set()).update(binds(node))
    return found


# Figures are drawn by the student's code as it runs now. One saved in the notebook may be stale.
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def drawing_cells(
    submission: Submission, assignment: Lesson, planned: Sequence[PlannedCell]
) -> dict[str, list[int]]:
    """Find the cells that answer each such question, as indexes into `planned`.

    They are the cell that the release gave for it, and those that the student added between the
    question and the lesson's next cell.
    """
    asked = {cell.source.strip(): cell.name for cell in assignment.cells if cell.figure}
    found: dict[str, list[int]] = {name: [] for name in asked.values()}
    if not asked:
        return found
    given = {cell.released.strip() for cell in assignment.cells}
    indexes = {cell.place: index for index, cell in enumerate(planned)}
    under = ""
    for cell in submission.cells:
        text = cell.source.strip()
        if cell.label in found:
            under = cell.label
        elif text in given or cell.label in assignment.exercises:
            under = asked.get(text, "")
        if under and cell.place in indexes:
            found[under].append(indexes[cell.place])
    return found


def pictures_for(
    questions: dict[str, list[int]], sandbox: Sandbox
) -> tuple[dict[str, bytes], list[str]]:
    """Return the pictures by file name, and a remark on each figure that could not be rendered."""
    pictures: dict[str, bytes] = {}
    remarks = []
    for question, cells in questions.items():
        if not cells:
            continue
        try:
            drawn = sandbox.draw(cells)
            images, fault = drawn.pictures, drawn.fault
        except Stopped as stopped:
            images, fault = [], stopped.fault
        images = [each for each in images if each.startswith(_PNG_SIGNATURE)]
        pictures |= {f"{question}-{number}.png": each for number, each in enumerate(images, 1)}
        if fault:
            remarks.append(
                f"A figure for {question} cannot be shown. {note_on(fault) or ''}".strip()
            )
    return pictures, remarks


READING_SECONDS = 5.0  # of CPU time, to parse one submission
_FOR_A_WRONG_FILE = (
    Choice("keep", "keep the score"),
    Choice("reject", "count nothing as handed in", attempt=NO_WORK),
)
log = logging.getLogger(__name__)


class CheckGrader:
    """Turns submissions to one assignment into results. A worker keeps one for its whole life."""

    def __init__(
        self, assignment: Lesson, reference: Reference, suite: Suite, launcher: Launcher
    ) -> None:
        self._assignment = assignment
        self._given = Given.of(assignment)
        self._given_names = self._given.names
        self._earlier = EarlierReleases(assignment)
        self._solution = reference.namespace
        own_files = (*assignment.secret.glob("*.py"), *assignment.public.glob("*.py"))
        self._authors_modules = {path.stem for path in own_files}
        self._suite = suite
        self._launcher = launcher
        self._rules = read_rules(assignment.public, assignment.exercises)
        self._course_code = course_code(assignment) if self._rules else []

    def grade(self, submission: Submission) -> Result:
        """Grade a submission. A fault of the grader gives a result with no score, never a zero."""
        try:
            result = self._best(submission)
        except Exception as error:
            log.info("Grading %s failed.", submission.student, exc_info=True)
            result = Result(submission.student, "error", message=_without_source(error))
        self._suite.student.release()
        return structs.replace(result, filename=submission.filename)

    def _best(self, submission: Submission) -> Result:
        """Grade work as it is, and if it loses points, in any way that its release calls for."""
        best = self._grade(submission, [])
        for work, own_modules in self._earlier.other_ways(submission):
            if best.score == best.max_score:
                break
            self._suite.student.release()
            best = max(best, self._grade(work, own_modules), key=lambda each: each.score or 0.0)
        return best

    def _grade(self, submission: Submission, own_modules: list[str]) -> Result:
        """`own_modules` names the assignment's modules that the submission's copies replace."""
        assignment = self._assignment
        replaced: dict[str, list[str]] = {name: [] for name in own_modules}
        replaced |= assignment.stub_modules
        cells = plan_cells(submission, self._given)
        figures = drawing_cells(submission, assignment, cells)
        drawing = [index for indexes in figures.values() for index in indexes]
        if any(is_drawing(self._solution[name]) for name in assignment.variables):
            drawing = list(range(len(cells)))  # any of them may show the figure
        rule_checker = self._rule_checker(submission, cells)
        names = [submission.only] if submission.only else assignment.exercises
        with closing(
            Sandbox(self._launcher, cells, submission.modules, replaced, drawing)
        ) as sandbox:
            grader = ExerciseGrader(
                assignment,
                self._suite,
                self._solution,
                self._authors_modules,
                sandbox,
                rule_checker,
                lambda: self._dataflow(submission, cells),
            )
            for name in names:
                grader.grade(name)
            pictures, remarks = pictures_for(figures, sandbox)
            problems, cut_short = sandbox.problems, sandbox.cut_short
            for name in names:
                grader.grade_again(name)
            for name in names:
                grader.find_line(name, self._given_names)

        results = grader.results
        remarks += self._files_not_handed_in(submission, results)
        notes = [*submission.notes, *remarks, *filter(None, map(note_on, problems))]
        ta_notes = [*submission.ta_notes, *remarks]
        doubts = [
            may_deserve_none("rule", evidence, {name: results[name].score})
            for name, evidence in rule_checker.undecided.items()
            if results[name].score
        ]
        if results and all(each.mistake == "missing" for each in results.values()):
            evidence = f"{submission.filename} defines none of the exercises: the wrong file?"
            doubts.append(Doubt("wrong-file", "", evidence, _FOR_A_WRONG_FILE))
        result = Result(
            submission.student,
            "graded",
            results,
            notes=tuple(notes),
            ta_notes=tuple(ta_notes),
            doubts=tuple(doubts),
            outputs=pictures,
        )
        for name, evidence in grader.charged_twice():
            result = with_doubt(result, "charged-twice", evidence, [name])
        if cut_short:
            evidence = "The notebook had to be stopped so often that parts of it were skipped."
            result = doubted_or_noted(result, "limit", [evidence])
        if self._launcher.setup.readable is None:  # unconfined, so nothing was refused by us
            return result
        # A statement that was refused may have left another without its input.
        refused = next((each for each in problems if each.refused), None)
        in_statements = {
            name: refused
            for name in lost_points(result)
            if refused and grader.needs_any(name, problems)
        }
        return with_refusals(result, grader.refusals, in_statements)

    def _rule_checker(self, submission: Submission, cells: list[PlannedCell]) -> RuleChecker:
        """Make the judge of the rules on code, which sees all that the runner runs."""
        assignment = self._assignment
        setup = [PlannedCell(SETUP_PLACE, cell.source) for cell in assignment.having("setup")]
        setup += importing(assignment.stub_modules)
        return RuleChecker(
            self._rules, assignment.exercises, self._course_code, cells, submission.modules, setup
        )

    def _dataflow(self, submission: Submission, cells: list[PlannedCell]) -> Dataflow:
        """Read a submission's source. Text that stalls the parser is an error for the TA."""
        try:
            with cpu_limit(READING_SECONDS):
                return Dataflow(cells, submission.modules, self._assignment.exercises)
        except OutOfTime:
            raise UserError(f"The code in {submission.filename} takes too long to parse.") from None

    def _files_not_handed_in(
        self, submission: Submission, results: dict[str, ExerciseResult]
    ) -> list[str]:
        """Name each module with stubs that is absent, if its exercises are unanswered for that."""
        remarks = []
        for filename, names in self._assignment.stub_modules.items():
            absent = filename not in (submission.filename, *submission.modules)
            graded = [name for name in names if name in results]
            unanswered = [name for name in graded if results[name].mistake == "not_implemented"]
            if absent and unanswered:
                remarks.append(f"{filename} was not handed in. It holds {', '.join(unanswered)}.")
        return remarks


def _without_source(error: Exception) -> str:
    """Format a traceback without its code: the gradebook must hold no line of a hidden check."""
    if isinstance(error, UserError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f'  File "{each.filename}", line {each.lineno}, in {each.name}' for each in frames]
    return "\n".join(
        ["Traceback (most recent call last):", *lines, f"{type(error).__name__}: {error}"]
    )
