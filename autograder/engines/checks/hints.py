"""hints.dat, which lets `check()` name a mistake: outputs on the visible inputs, and no code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from autograder.assignment.lesson import Lesson
from autograder.assignment.lesson_cells import Option
from autograder.assignment.model import VISIBLE_CHECKS
from autograder.diagnosis.named import Mistake
from autograder.diagnosis.probes import ask_probe, probes_for
from autograder.engines.checks.choices import visible_check
from autograder.engines.checks.judge import Suite
from autograder.engines.checks.loading import load_suite
from autograder.engines.checks.recorded import RecordedCheck, ReplayedCheck, replayed
from autograder.engines.checks.rules import RULES, course_code
from autograder.runtime.calls import Call, Recording, Respondent, from_recording, record
from autograder.runtime.clocks import Clocks
from autograder.runtime.plan import Given
from autograder.settings.course import Limits
from autograder.source.names import owner_of
from autograder.suite.collect import collect
from autograder.suite.collector import VISIBLE_SEED, Collector
from autograder.suite.examples import Examples
from autograder.suite.reference import Reference

HINTS_VERSION = 1
DEFAULT_LIMITS = Limits()


class RecordedMistake(Struct):
    """A named mistake, reduced to its hint and its outputs."""

    name: str
    exercise: str
    hint: str
    outcomes: Recording


class Hints(Struct):
    """The contents of hints.dat. A new field needs a default: students hold older files."""

    format_version: int = HINTS_VERSION
    examples: Examples = {}
    expected: Recording = {}  # the solution's outputs
    mistakes: list[RecordedMistake] = []
    course_code: list[str] = []  # the lesson's own code, to which no rule on code applies
    given: Given = Given()  # the lesson's cells, so that a saved file is run as the grader runs it
    variables: list[str] = []  # the names that the visible checks read, and do not call
    choices: dict[str, tuple[Option, ...]] = {}  # the options of each multiple choice
    stub_modules: dict[str, list[str]] = {}  # the files that students fill in, and their exercises
    wall_seconds: float = DEFAULT_LIMITS.wall_seconds
    cpu_seconds: float | None = None
    recorded: list[RecordedCheck] = []  # the checks of the exercises that have no visible one

    @property
    def limits(self) -> Clocks:
        """The course's time limits. An older file has only `wall_seconds`, which then is both."""
        unstated = self.wall_seconds if self.examples else DEFAULT_LIMITS.cpu_seconds
        return Clocks(self.cpu_seconds or unstated, self.wall_seconds)


def record_hints(
    assignment: Lesson, reference: Reference, limits: Limits = DEFAULT_LIMITS
) -> bytes:
    """Run the solution and the wrong answers on the visible inputs, and encode their outputs.

    Nothing is recorded of a variable: its value is the answer, and a wrong one is close to it.
    """
    suite = load_suite(assignment, reference, {}, VISIBLE_CHECKS)
    asked = [call for check in suite.checks for call in check.calls]
    calls = [call for call in asked if not call.reads_variable]
    variables = {*assignment.variables, *(call.name for call in asked if call.reads_variable)}
    mistakes = [each for each in suite.mistakes if each.exercise not in variables]
    solution = suite.student.solution
    assert solution
    probes = [
        probe
        for check in suite.checks
        for call in _about(check.exercise, check.calls)
        for position, probe in probes_for(call)
        if not ask_probe(solution, probe, position).fault
    ]
    varied = (call for exercise in suite.stages for call in suite.variations(exercise))
    probes += [call for call in varied if not ask_probe(solution, call, -1).fault]
    hints = Hints(
        examples={check.id: check.examples for check in suite.checks},
        expected=record(solution, calls + probes),
        mistakes=[_recorded(each, _about(each.exercise, calls)) for each in mistakes],
        recorded=[check.recorded for check in suite.checks if isinstance(check, ReplayedCheck)],
        variables=sorted(variables),
        choices=assignment.choices,
        stub_modules=assignment.stub_modules,
        wall_seconds=limits.wall_seconds,
        cpu_seconds=limits.cpu_seconds,
        # An earlier build may have been a draft that held an answer, so only digests of it go out.
        given=Given.of(replace(assignment, releases=())),
        course_code=course_code(assignment) if (assignment.public / RULES).is_file() else [],
    )
    return msgspec.msgpack.encode(hints)


def _about(exercise: str, calls: list[Call]) -> list[Call]:
    return [call for call in calls if call.name == owner_of(exercise) and not call.reads_variable]


def _recorded(mistake: Mistake, calls: list[Call]) -> RecordedMistake:
    outcomes = record(mistake.respondent, calls)
    return RecordedMistake(mistake.name, mistake.exercise, mistake.hint, outcomes)


def read_hints(path: Path) -> Hints:
    """Read hints.dat. The checks work without it, so a missing, damaged or newer file is empty."""
    try:
        hints = msgspec.msgpack.decode(path.read_bytes(), type=Hints)
    except (OSError, ValueError):
        return Hints()
    return hints if hints.format_version == HINTS_VERSION else Hints()


def visible_suite(checks: Path, hints: Hints, namespace: dict[str, Any]) -> Suite:
    """Load the visible checks for a student's own machine, where recordings stand in for code."""
    variables = hints.variables
    if not hints.examples:  # there is no hints.dat, so the student's own names have to tell
        variables = [*variables, *(name for name in namespace if not callable(namespace[name]))]
    collector = Collector(None, VISIBLE_SEED, hints.examples, variables=variables)
    found = collect(checks.resolve(), collector) if checks.is_file() else []
    found += [visible_check(*each, collector.student) for each in hints.choices.items()]
    found += replayed(hints.recorded, collector.side, namespace)
    order = {name: position for position, (name, _) in enumerate(hints.given.stubs)}
    found.sort(key=lambda check: order.get(check.exercise, 0))
    collector.side.solution = Respondent(from_recording(hints.expected))

    def as_mistake(each: RecordedMistake) -> Mistake:
        answer = from_recording(each.outcomes, hints.expected)
        return Mistake(each.name, each.exercise, each.hint, Respondent(answer))

    mistakes = [as_mistake(each) for each in hints.mistakes]
    return Suite(
        found,
        collector.side,
        mistakes,
        namespace,
        visible=True,
        choices=hints.choices,
        stub_modules=hints.stub_modules,
    )
