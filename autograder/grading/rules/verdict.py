"""Applies an assignment's rules to one student's results."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from autograder.course.assignment import Assignment
from autograder.course.frames import SETUP_PLACE
from autograder.course.releases import Release
from autograder.course.result import ExerciseResult, Finding
from autograder.grading.rules.rule import Rule
from autograder.grading.rules.search import Sighting, search
from autograder.source.cells import Address, PlannedCell, cut_before
from autograder.source.names import binds
from autograder.source.scopes import Cells, Program, Statement
from autograder.source.stubs import fingerprint

BROKEN_RULE = "broken_rule"


def course_code(assignment: Assignment) -> list[str]:
    """List fingerprints of the statements that the course provides, or did in an earlier release.

    No rule applies to those. A helper that has since become an exercise is not among them.
    """
    digests = [fingerprint(statement.node) for statement in _statements_in(assignment.as_release())]
    for release in assignment.releases:
        for statement in _statements_in(release):
            if binds(statement.node).isdisjoint(assignment.exercises):
                digests.append(fingerprint(statement.node))
    return list(dict.fromkeys(digests))


def _statements_in(release: Release) -> list[Statement]:
    cells = [PlannedCell("", source) for source in (*release.setup, *release.examples)]
    return Program(cells, release.modules).statements


def importing(stub_modules: Mapping[str, list[str]]) -> list[PlannedCell]:
    """Make cells that import each exercise from its module, as the runner in effect does."""
    return [
        PlannedCell(SETUP_PLACE, f"from {Path(filename).stem} import {', '.join(names)}")
        for filename, names in stub_modules.items()
    ]


class Referee:
    """Holds one student's code to the rules. The code is parsed only if there is a rule."""

    def __init__(
        self,
        rules: Mapping[str, Rule],
        exercises: Collection[str],
        given: Collection[str],
        cells: Cells,
        modules: Mapping[str, str],
        setup: Cells = (),
    ) -> None:
        """`given` is what `course_code` returns. `setup` is what runs before the `cells`."""
        self._setup = list(setup)
        self._rules = rules
        self._cells = list(cells)
        self._read = partial(Program, modules=modules, exercises=exercises, given=given)
        self._programs: dict[Address | None, Program] = {}  # by where they end
        self.warnings_for_ta: list[str] = []  # where the source does not settle a rule

    def _program(self, end: Address | None) -> Program:
        if end not in self._programs:
            cells = cut_before(self._cells, end) if end else self._cells
            self._programs[end] = self._read([*self._setup, *cells])
        return self._programs[end]

    def applied(
        self, exercise: str, result: ExerciseResult, end: Address | None = None
    ) -> ExerciseResult:
        """Return the result as it is, or with no points if the exercise breaks its rule.

        `end` is the first statement that was left out for this result, if any was.
        """
        rule = self._rules.get(exercise)
        if rule is None or result.mistake in ("missing", "not_implemented"):
            return result
        try:
            found = search(self._program(end), exercise, rule)
        except RecursionError:
            self._warn(exercise, Sighting("is nested too deeply", None))
            return result
        if not found.breaches:
            for sighting in found.undecided[:1]:
                self._warn(exercise, sighting)
            return result
        checks = tuple(replace(check, passed=None) for check in result.checks)
        # A fatal finding stays, so that later exercises do not wait for this function again.
        fatal = tuple(each for each in result.findings if each.fatal)
        finding = _finding(exercise, rule, found.breaches[0])
        return replace(result, checks=checks, findings=(finding, *fatal))

    def _warn(self, exercise: str, sighting: Sighting) -> None:
        self.warnings_for_ta.append(
            f"{exercise} {sighting.what}{_where(sighting)}, so its source does not show whether it "
            "keeps its rule. No points were taken off: please read it."
        )


def _finding(exercise: str, rule: Rule, breach: Sighting) -> Finding:
    if not breach.is_loop:
        demand = "This exercise earns points only without that."
    elif rule.max_loop_depth:
        demand = f"This exercise earns points only with loops at most {rule.max_loop_depth} deep."
    else:
        demand = "This exercise earns points only without loops: work on whole arrays."
    return Finding(
        f"Your {exercise} {breach.what}{_where(breach)}. {demand}",
        BROKEN_RULE,
        frames=(breach.frame,) if breach.frame else (),
    )


def _where(sighting: Sighting) -> str:
    frame = sighting.frame
    return f" at line {frame.line} of {frame.place} (`{frame.code}`)" if frame else ""
