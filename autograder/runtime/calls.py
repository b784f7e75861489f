"""Calls as data, and whoever answers them: a sandbox, a local namespace or a recording."""

import hashlib
import uuid
from collections.abc import Callable, Hashable, Iterable
from contextlib import redirect_stdout
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from autograder.checks.formulas import Formula
from autograder.runtime.drawing import IsolatedFigures
from autograder.runtime.invoke import Functions
from autograder.runtime.limits import OutOfTime, cpu_limit
from autograder.runtime.objects import AXES, FIGURE
from autograder.runtime.outcomes import (
    MAX_CALLS,
    Fault,
    FaultKind,
    Outcome,
    Step,
    Stopped,
    encode_message,
)
from autograder.values import wire
from autograder.values.figures import OWN_ACCESSORS
from autograder.values.readings import BARS, POINTS
from autograder.values.snapshot import Snapshot

MAX_KEPT = 50_000
AUTHOR_SECONDS = 30.0  # for one request to the author's code, unless the caller states a limit
_FIGURE_READS = OWN_ACCESSORS | {BARS, POINTS}
K = TypeVar("K")
V = TypeVar("V")


class Offered(dict[str, wire.AnyCallable]):
    """The callables among a call's arguments, by key. The steps name those keys, so all are equal.

    With this a `Call` can be a Struct, which is made, hashed and compared without running Python.
    """

    def __hash__(self) -> int:  # type: ignore[override]
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Offered)

    def __ne__(self, other: object) -> bool:  # or dict's own would compare the contents
        return not isinstance(other, Offered)


class Call(Struct, frozen=True, cache_hash=True):
    """One step, after the history of the objects that it uses.

    The history makes a call complete in itself: it can be put to any answer, or shown to a student.
    """

    steps: tuple[Step, ...] = ()
    callables: Offered = Offered()  # shared between calls, and never changed

    @property
    def root(self) -> Step:
        """The last step, or for a method the step that made its object."""
        wanted = self.steps[-1].serial
        for step in reversed(self.steps):
            if step.serial == wanted:
                if step.target is None:
                    return step
                wanted = step.target
        return self.steps[0]

    @property
    def name(self) -> str:
        """The function, class or variable that this call is about."""
        return self.root.name

    @property
    def title(self) -> str:
        """The name for a message: the function's, or that of a class and its method."""
        root, last = self.root, self.steps[-1]
        is_member = last.target == root.serial and not last.part and last.name[:1].isalpha()
        return f"{root.name}.{last.name}" if is_member and not self.reads_figure else root.name

    @property
    def reads_variable(self) -> bool:
        """Whether this is about a variable of the notebook, and not about a function or class."""
        return self.root.arguments is None

    @property
    def reads_figure(self) -> bool:
        """Whether this reads something from a figure."""
        last = self.steps[-1]
        is_plot = last.target is not None and last.name in _FIGURE_READS
        return is_plot or any(step.part in (AXES, FIGURE) for step in self.steps)

    @property
    def repeatable(self) -> bool:
        """Whether the call can be put to others. Any callable but a formula may count its calls."""
        functions = self.callables.values()
        return not functions or all(map(_is_repeatable, functions))

    @property
    def is_pure(self) -> bool:
        """Whether it hands over no function that could have a state."""
        return all(isinstance(each, Formula) and each.is_pure for each in self.callables.values())

    @property
    def formulas(self) -> list[Formula]:
        return [each for each in self.callables.values() if isinstance(each, Formula)]

    @property
    def size(self) -> int:
        return sum(len(each) for step in self.steps for each in step.arguments or ())

    def then(
        self,
        name: str,
        args: Iterable[Any] | None,
        kwargs: dict[str, Any],
        target: int | None,
        *,
        part: bytes = b"",
        case: int = 0,
        serial: int | None = None,
    ) -> "Call":
        """Return this call with one more step. With `args` of None, the step only reads `name`."""
        added = {}

        def register(function: wire.AnyCallable) -> str:
            key = function.key if isinstance(function, Formula) else uuid.uuid4().hex
            added[key] = function
            return key

        encoded = None
        if args is not None:
            encoded = tuple([wire.encode(each, register) for each in (*args, *kwargs.values())])
        if serial is None:
            serial = self.steps[-1].serial + 1 if self.steps else 0
        step = Step(name, encoded, tuple(kwargs), target, part, case, serial)
        callables = Offered(self.callables | added) if added else self.callables
        return Call((*self.steps, step), callables)

    def arguments(self, step: int = -1) -> list[Any]:
        """Decode the arguments of the step at this position."""
        encoded = self.steps[step].arguments or ()
        return [wire.decode(each, self.callables.__getitem__) for each in encoded]

    def as_raised(self) -> "Call":
        """Return this call as part of a history, in which its exception has been caught."""
        return Call((*self.steps[:-1], replace(self.steps[-1], raised=True)), self.callables)

    def with_argument(self, position: int, value: Any) -> "Call":
        """Return this call with one argument of its last step replaced."""
        *history, last = self.steps
        encoded = list(last.arguments or ())
        encoded[position] = wire.encode(value)
        return Call((*history, replace(last, arguments=tuple(encoded))), self.callables)


def _is_repeatable(function: wire.AnyCallable) -> bool:
    return isinstance(function, Formula) and not function.has_state


Answerer = Callable[[list[Call]], list[Outcome]]


def digest(message: Any) -> bytes:
    return hashlib.sha256(encode_message(message)).digest()[:16]


class Cache(dict[K, V]):
    """Results of the author's code. One is on trial until that code is seen to keep no state."""

    _settled = 0

    def settle(self, *, keep: bool) -> None:
        """Keep or drop the entries that were added since the last time."""
        while not keep and len(self) > self._settled:
            self.popitem()
        self._settled = len(self)

    def clear(self) -> None:
        super().clear()
        self._settled = 0


class Respondent:
    """Puts calls to one answer, and remembers the replies. After a fatal fault it asks no more.

    Two calls that a check makes are never equal, so remembering hides no repeated call.
    """

    def __init__(self, answer: Answerer, namespace: dict[str, Any] | None = None) -> None:
        self._answer = answer
        self.known: Cache[Call, Outcome] = Cache()  # the replies so far
        self.stop: tuple[Call, Outcome] | None = None  # the call that was fatal
        self._fatal: dict[Call, Outcome] = {}  # such calls from before a `reset`
        self.given_up: set[Hashable] = set()  # see `ask_probe`
        self.namespace = {} if namespace is None else namespace  # of an author's answer

    @classmethod
    def of(
        cls, namespace: dict[str, Any], seconds: float = AUTHOR_SECONDS, *, give_up: bool = False
    ) -> "Respondent":
        """Make the respondent for an author's code, which runs in this process.

        A request may use `seconds` of CPU time. With `give_up`, nothing is run after the first
        that overruns, so that an endless answer costs its time only once.
        """
        answer = in_process(Functions(namespace), is_authors=True)
        overrun = Fault(FaultKind.CPU, text=f"{seconds:g}")

        def bounded(calls: list[Call]) -> list[Outcome]:
            try:
                with cpu_limit(seconds):
                    return answer(calls)
            except OutOfTime:
                if give_up:
                    raise Stopped(overrun) from None
                return [Outcome(fault=overrun)] * len(calls)

        return cls(bounded, namespace)

    def ask(self, call: Call) -> Outcome:
        if (outcome := self.known.get(call)) is None:
            if len(self.known) > MAX_KEPT:
                self.known.clear()
            outcome = self.fetch([call])[0] if call.is_pure else self._ask_with_callables(call)
        return outcome

    def _ask_with_callables(self, call: Call) -> Outcome:
        """A formula whose constants the call changes is from now on like any other callable."""
        formulas = call.formulas
        snapshots = [Snapshot([each.values]) for each in formulas]
        outcome = self.fetch([call])[0]
        for formula, snapshot in zip(formulas, snapshots, strict=True):
            if snapshot.has_changed():
                formula.has_state = True
                self.known.pop(call, None)
        return outcome

    def reset(self, *, keep: bool) -> None:
        """Start afresh. `keep` says that the replies since the last time depend on no state."""
        self.known.settle(keep=keep)
        self.given_up.clear()
        if self.stop and keep:
            self._fatal.update([self.stop])
        self.stop = None

    def fetch(self, calls: list[Call]) -> list[Outcome]:
        """Make many calls in one request."""
        if len(calls) > MAX_CALLS:
            return self.fetch(calls[:MAX_CALLS]) + self.fetch(calls[MAX_CALLS:])
        if self._fatal and calls and calls[0] in self._fatal:
            self.stop = calls[0], self._fatal[calls[0]]
        try:
            outcomes = [] if self.stop or not calls else self._answer(calls)
        except Stopped as stopped:
            culprit = calls[stopped.index if 0 <= stopped.index < len(calls) else 0]
            self.stop = culprit, Outcome(fault=stopped.fault)
        if self.stop:
            return [self.stop[1]] * len(calls)
        self.remember(calls, outcomes)
        return outcomes

    def remember(self, calls: list[Call], outcomes: list[Outcome]) -> None:
        """Take these replies as known."""
        self.known.update(zip(calls, outcomes, strict=True))


def in_process(functions: Functions, *, is_authors: bool = False) -> Answerer:
    """Answer calls in this process: the author's code in the grader, or a student's at home.

    Keeping a result for later calls costs ten times as much as the usual call. An author's plain
    numbers have the right form, so a check passes them back as copies, and they need not be kept.
    """
    gives_plain: dict[str, bool] = {}  # by function: whether every result so far was plain

    def answer_alone(call: Call) -> Outcome:
        name, is_simple = call.name, len(call.steps) == 1
        outcome = answer_one(call, keep=not (is_simple and gives_plain.get(name)))
        if is_authors and not outcome.fault and gives_plain.get(name, True):
            gives_plain[name] = is_simple and not outcome.drew and wire.is_plain(outcome.value)
        return outcome

    def answer_one(call: Call, *, keep: bool = False) -> Outcome:
        keys = {id(function): key for key, function in call.callables.items()}

        def name(function: wire.AnyCallable) -> str:
            return keys.get(id(function), "")

        return functions.perform(call.steps, call.callables.__getitem__, name, keep=keep)

    def answer(calls: list[Call]) -> list[Outcome]:
        with redirect_stdout(functions.output), np.errstate(all="ignore"), IsolatedFigures():
            # Calls whose results are used again are never sent in a batch.
            return list(map(answer_alone if len(calls) == 1 else answer_one, calls))

    return answer


Recording = dict[bytes, Outcome]


def recording_key(call: Call) -> bytes:
    """Return the key of a call in a recording. It is the same for a repetition of the call.

    Releases that students already hold are keyed in this way, so it must never change.
    """
    steps = [step for step in call.steps if not step.raised]
    positions = {step.serial: position for position, step in enumerate(steps)}
    rows = []
    for step in steps:
        target = None if step.target is None else positions[step.target]
        row = (step.name, step.arguments, step.keywords, target)
        rows.append((*row, step.part) if step.part else row)
    return digest(rows)


def _repetition_key(call: Call) -> bytes:
    """Return a key that only this very call has. It must never change either."""
    return digest([astuple(step)[:7] for step in call.steps if not step.raised])


def record(respondent: Respondent, calls: Iterable[Call]) -> Recording:
    """Note the outcomes of calls, without any line of the code that gave them.

    A repetition that comes out differently is noted under a key of its own.
    """
    recording: Recording = {}
    for call in calls:
        outcome = respondent.ask(call)
        if fault := outcome.fault:
            outcome = Outcome(fault=replace(fault, frames=(), unread=(), notebook_data=()))
        if recording.setdefault(recording_key(call), outcome) != outcome:
            recording[_repetition_key(call)] = outcome
    return recording


def from_recording(*recordings: Recording) -> Answerer:
    """Answer calls from the first recording that has them."""
    unknown = Outcome(fault=Fault(FaultKind.MISSING))

    def look_up(call: Call) -> Outcome:
        keys = _repetition_key(call), recording_key(call)
        return next((each[key] for each in recordings for key in keys if key in each), unknown)

    return lambda calls: [look_up(call) for call in calls]
