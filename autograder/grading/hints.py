"""What lets `check()` name a mistake: outputs recorded on the visible inputs, and no code."""

from pathlib import Path

import msgspec
from msgspec import Struct

from autograder.course.assignment import VISIBLE_CHECKS, Assignment
from autograder.diagnosis.probes import probes_for
from autograder.execution.calls import Call, Respondent, digest
from autograder.execution.outcomes import Fault, Outcome
from autograder.grading.loading import load_suite
from autograder.suite.collect import Examples
from autograder.suite.reference import Reference

HINTS_VERSION = 1
MAX_SLIP_CALLS = 20
MAX_SLIP_BYTES = 400
RecordedOutcomes = dict[bytes, Outcome]


class RecordedMistake(Struct):
    name: str
    exercise: str
    hint: str
    outcomes: RecordedOutcomes


class Hints(Struct):
    format_version: int = HINTS_VERSION
    examples: Examples = {}
    expected: RecordedOutcomes = {}
    mistakes: list[RecordedMistake] = []
    slips: list[RecordedMistake] = []


def record_hints(assignment: Assignment, reference: Reference) -> bytes:
    suite = load_suite(assignment, reference, {}, VISIBLE_CHECKS)
    calls = [call for check in suite.checks for call in check.script]
    probes = [
        probe
        for check in suite.checks
        for call in check.script
        if call.name == check.exercise
        for _, probe in probes_for(call)
    ]
    mistakes = [
        RecordedMistake(
            each.name,
            each.exercise,
            each.hint,
            _record(each.respondent, [call for call in calls if call.name == each.exercise]),
        )
        for each in suite.mistakes
    ]
    slips: dict[bytes, RecordedMistake] = {}  # by their outputs
    for exercise, (ordinary, *_) in suite.stages.items():
        asked = [call for call in ordinary.checks[0].script if call.name == exercise]
        for each in suite.slips(exercise):
            outcomes = _record(each.respondent, asked[:MAX_SLIP_CALLS])
            if not any(one.fault or len(one.value) > MAX_SLIP_BYTES for one in outcomes.values()):
                slips.setdefault(
                    digest(outcomes), RecordedMistake(each.name, exercise, each.hint, outcomes)
                )
    examples = {check.id: check.examples for check in suite.checks}
    assert suite.student.solution
    expected = _record(suite.student.solution, calls + probes)
    return msgspec.msgpack.encode(
        Hints(HINTS_VERSION, examples, expected, mistakes, list(slips.values()))
    )


def _record(respondent: Respondent, calls: list[Call]) -> RecordedOutcomes:
    return {digest(call.steps): _without_code(respondent.ask(call)) for call in calls}


def _without_code(outcome: Outcome) -> Outcome:
    if fault := outcome.fault:
        return Outcome(fault=Fault(fault.kind, fault.type_name, fault.text))
    return outcome


def read_hints(path: Path) -> Hints:
    """The checks work without hints, so a missing, damaged or newer file is no error."""
    try:
        hints = msgspec.msgpack.decode(path.read_bytes(), type=Hints)
    except (OSError, ValueError):
        return Hints()
    return hints if hints.format_version == HINTS_VERSION else Hints()
