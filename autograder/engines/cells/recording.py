"""Records what the test cells of a source notebook ask of the solution, for hints to replay.

The author writes nothing for this. One run of the source notebook shows the calls that each test
cell makes to a function of a solution cell, and the variables of those cells that it reads.
"""

import ast
import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

import msgspec

from autograder.assignment.stock import CellRole, SourceCell, SourceNotebook
from autograder.diagnosis.probes import probes_for
from autograder.diagnosis.variations import nearby_calls, variations_of
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import FaultKind, Outcome
from autograder.runtime.replay import (
    Ask,
    KeepValues,
    RecordedCalls,
    Replay,
    Request,
    StartRecording,
    StopRecording,
)
from autograder.source.names import IMPORTS, binds, changes, defined_by, reads
from autograder.source.statements import valid_statements
from autograder.suite.state import plain_value
from autograder.values.compare import all_finite, comparable

MAX_NEARBY = 6  # inputs, for one function and one test cell
MAX_PROBED = 10  # calls, likewise
MAX_VARIED_BYTES = 20_000  # a call with larger arguments is replayed, but not varied


@dataclass
class Usage:
    """How one test cell uses one function or variable, and what the solution gives."""

    name: str
    parameters: list[str]
    tested: list[Call] = field(default_factory=list)  # what the cell asks
    nearby: list[Call] = field(default_factory=list)  # similar inputs, which no cell asks
    outcomes: dict[Call, Outcome] = field(default_factory=dict)  # of both, and of further probes

    @property
    def is_variable(self) -> bool:
        return self.tested[0].reads_variable


Usages = dict[str, list[Usage]]  # by the name of the test cell


class CallRecorder:
    """Observes a run of one source notebook. Afterwards, `usages` holds what it saw."""

    def __init__(self, notebook: SourceNotebook, autotest_mark: str = "AUTOTEST") -> None:
        self._notebook = notebook
        self._autotest_mark = autotest_mark
        self._recorded: dict[str, RecordedCalls] = {}
        self.usages: Usages = {}

    def before_test(self, ask: Ask, cell: SourceCell) -> None:
        answered = _names_set_before(cell, self._notebook)
        used = [name for name in _names_read(cell.source, self._autotest_mark) if name in answered]
        send(ask, KeepValues(cell.name, used))
        send(ask, StartRecording(used))

    def after_test(self, ask: Ask, cell: SourceCell, passed: bool) -> None:
        recorded = msgspec.msgpack.decode(send(ask, StopRecording()), type=RecordedCalls)
        if passed:
            self._recorded[cell.name] = recorded

    def at_end(self, ask: Ask) -> None:
        tested = {step for recorded in self._recorded.values() for step, _ in recorded.outcomes}
        for cell, recorded in self._recorded.items():
            usages = _repeatable_usages(ask, cell, recorded)
            for usage in usages:
                _add_variations(ask, cell, usage)
                usage.nearby = [call for call in usage.nearby if call.steps[0] not in tested]
            self.usages[cell] = usages
        for cell, usages in self.usages.items():
            for usage in usages:
                calls = variations_of(tested_calls(self.usages, usage.name))
                if new := [call for call in calls if call not in usage.outcomes]:
                    answers = zip(new, replay(ask, cell, new), strict=True)
                    usage.outcomes |= {call: got for call, got in answers if _is_an_answer(got)}


def tested_calls(usages: Usages, name: str) -> list[Call]:
    """What all the test cells ask of one function."""
    used = (usage for each in usages.values() for usage in each if usage.name == name)
    return [call for usage in used for call in usage.tested]


def send(ask: Ask, request: Request) -> bytes:
    """Put a request to the `ReplayServer`, and return its encoded reply."""
    return ask(msgspec.msgpack.encode(request))


def replay(ask: Ask, cell: str, calls: list[Call]) -> list[Outcome]:
    """Make calls on the functions and variables as they stood before a test cell."""
    reply = send(ask, Replay(cell, [call.steps[0] for call in calls]))
    outcomes = msgspec.msgpack.decode(reply, type=list[Outcome])
    if len(outcomes) != len(calls):
        raise msgspec.ValidationError("there is not one outcome for each call")
    return outcomes


def _repeatable_usages(ask: Ask, cell: str, recorded: RecordedCalls) -> list[Usage]:
    """The calls that give at the end of the notebook what they gave in the test cell.

    A student's are replayed at the end too. So one that draws random numbers, or depends on
    something that a later cell changes, would be no evidence.
    """
    first = {Call((step,)): outcome for step, outcome in recorded.outcomes}
    usages: dict[str, Usage] = {}
    for call, again in zip(first, replay(ask, cell, list(first)), strict=True):
        if _value_or_error(again) == _value_or_error(first[call]):
            usage = usages.setdefault(call.name, Usage(call.name, []))
            usage.parameters = recorded.parameters.get(call.name, [])
            usage.tested.append(call)
            usage.outcomes[call] = again
    return list(usages.values())


def _value_or_error(outcome: Outcome) -> bytes | str:
    return outcome.fault.type_name if outcome.fault else outcome.value


def _add_variations(ask: Ask, cell: str, usage: Usage) -> None:
    """Ask the solution about nearby inputs, and about all that the diagnosis may probe."""
    varied = [
        call
        for call in usage.tested
        if not usage.outcomes[call].fault and 0 < call.size <= MAX_VARIED_BYTES
    ][:MAX_PROBED]
    nearby = list(dict.fromkeys(each for call in varied for each in nearby_calls(call)))
    probes = [probe for call in varied for _, probe in probes_for(call)]
    for calls in (nearby[: 3 * MAX_NEARBY], probes):
        if new := [call for call in dict.fromkeys(calls) if call not in usage.outcomes]:
            usage.outcomes |= zip(new, replay(ask, cell, new), strict=True)
    usable = [call for call in nearby if _is_an_answer(usage.outcomes.get(call))]
    usage.nearby = [call for call in usable if call not in usage.tested][:MAX_NEARBY]
    for call, outcome in list(usage.outcomes.items()):
        if outcome.fault and outcome.fault.kind != FaultKind.RAISED:
            del usage.outcomes[call]


def _is_an_answer(outcome: Outcome | None) -> bool:
    """Whether the solution made sense of an input, so that a right answer should agree with it."""
    if outcome is None or outcome.fault:
        return False
    value = plain_value(outcome)
    return value is not None and comparable(value) and all_finite(value)


def _names_set_before(test: SourceCell, notebook: SourceNotebook) -> set[str]:
    """The names that the solution cells above a test cell set, and no later given cell does."""
    names: set[str] = set()
    for cell in notebook.cells[: notebook.cells.index(test)]:
        code = _statements_in(cell.source) if _is_code(cell) else []
        own = [each for each in code if not isinstance(each, IMPORTS)]
        if cell.role in (CellRole.ANSWER, CellRole.MANUAL):
            names.update(name for each in own for name in binds(each) | changes(each))
        else:
            names.difference_update(*map(binds, own))
    return names


def script_of(test: SourceCell, notebook: SourceNotebook) -> bytes:
    """A test cell's code, after that of the given cells right above it, which prepare for it."""
    code = [cell for cell in notebook.cells[: notebook.cells.index(test)] if _is_code(cell)]
    given = takewhile(lambda cell: not (cell.is_answer or cell.has_points), reversed(code))
    return "\n".join(cell.source for cell in (*reversed(list(given)), test)).encode()


def definitions_behind(test: SourceCell, notebook: SourceNotebook) -> list[str]:
    """The functions and classes of the solution cells that a test cell's script names."""
    answers = (cell for cell in notebook.cells[: notebook.cells.index(test)] if cell.is_answer)
    code = (each for cell in answers if _is_code(cell) for each in _statements_in(cell.source))
    defined = set(map(defined_by, code))
    script = script_of(test, notebook).decode()
    return [name for name in dict.fromkeys(re.findall(r"\w+", script)) if name in defined]


def given_names(notebook: SourceNotebook) -> list[str]:
    """The functions and classes that the author's own cells define."""
    given = (cell for cell in notebook.cells if _is_code(cell) and not cell.is_answer)
    return [name for cell in given for name in map(defined_by, _statements_in(cell.source)) if name]


def _is_code(cell: SourceCell) -> bool:
    return cell.cell_type == "code"


def _names_read(source: str, autotest_mark: str) -> list[str]:
    """The names that a test cell takes from the cells above it, in the order of its text."""
    read: list[str] = []
    own: set[str] = set()
    for statement in _statements_in(source):
        read += sorted(reads(statement) - own, key=source.find)
        own |= binds(statement)
    for line in source.split("\n"):
        read += re.findall(r"\w+", line.partition(autotest_mark)[2])
    return list(dict.fromkeys(read))


@lru_cache(maxsize=256)
def _statements_in(source: str) -> list[ast.stmt]:
    return valid_statements(source)
