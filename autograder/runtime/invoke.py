"""Makes calls to the functions of a namespace, in whichever process that namespace lives."""

import io
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from autograder.runtime.drawing import take_figure
from autograder.runtime.faults import class_name, clip, fault_of
from autograder.runtime.objects import (
    CLASS_NAMES,
    OPERATORS,
    CaseResults,
    Link,
    RecentCases,
    StepResult,
    random_state,
    restore_random_state,
    sort_of,
)
from autograder.runtime.outcomes import Aborted, Fault, FaultKind, Outcome, Step
from autograder.runtime.shortage import raise_if_shortage
from autograder.values import wire
from autograder.values.consumables import is_consumable
from autograder.values.handles import Handle
from autograder.values.kinds.randomness import is_random_generator
from autograder.values.plain import NUMERIC_TYPES, changed_among, decode_arguments
from autograder.values.readings import UNPICKLE, is_reading, take_reading
from autograder.values.tokens import Name, Resolve


class Sink(io.TextIOBase):
    """Standard output that keeps nothing, and knows whether it was used."""

    used = False

    def write(self, text: str) -> int:
        self.used = True
        return len(text)

    def close(self) -> None:
        pass


class _Undefined(BaseException):
    """A step names something that the namespace does not have."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Functions:
    """The functions, classes and variables of one namespace, ready to be called or read."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.broken: dict[str, Fault] = {}  # definitions that did not run, and why
        self.failed_assignments: dict[str, Fault] = {}  # of which an earlier value may remain
        self.module_sources: dict[str, str] = {}  # what was last run of each module with stubs
        self.output = Sink()
        self.on_exhaustion: Callable[[], None] = lambda: None
        self._recent = RecentCases()

    def perform(
        self, steps: tuple[Step, ...], resolve: Resolve, name: Name, *, keep: bool = False
    ) -> Outcome:
        """Do the last step. The ones before it are the history of the objects that it uses.

        With `keep`, its result stays alive for later steps. A history is only replayed when its
        objects were not kept, or have since been used by a call that is not part of it.
        """
        if len(steps) == 1 and not keep and (outcome := self._perform_plain(steps[0], resolve)):
            return outcome
        history, last = steps[:-1], steps[-1]
        results = self._recent.results_of(last.case) if keep or history else CaseResults()
        current = last
        try:
            if history and not results.stand_after(history):
                for current in history:
                    self._replay(current, results, resolve)
                results.mark_used(history, by=history[-1])
                current = last
            self.output.used = False
            arguments = self._do(last, results, resolve, keep=keep)
            if last.arguments is not None:
                results.mark_used(history, by=last)
            return self._outcome(results[last.serial], arguments, name)
        except Aborted:
            raise
        except _Undefined as undefined:
            return Outcome(fault=undefined.fault)
        except BaseException as error:
            take_figure(None)
            if history and current is last and last.arguments is not None:
                results.note_raised(last)  # it may have changed the objects first
                results.mark_used(history, by=last)
            called = current.name if current.target is None else steps[0].name
            return Outcome(fault=self.explain(error, called, self.namespace.get(called)))

    def _perform_plain(self, step: Step, resolve: Resolve) -> Outcome | None:
        """Make the usual call, of a function on numbers and arrays, quickly. Others give None."""
        function = self.namespace.get(step.name)
        if step.arguments is None or step.keywords or not callable(function):
            return None
        if (decoded := decode_arguments(step.arguments, resolve)) is None:
            return None
        arguments, sent = decoded
        self.output.used = False
        try:
            result = function(*arguments)
            drew = take_figure(result) is not None
            try:
                value, _ = _encode_result(result)
            except wire.WireError as error:
                return Outcome(fault=Fault(FaultKind.OVERSIZED, text=clip(str(error))))
        except Aborted:
            raise
        except BaseException as error:
            take_figure(None)
            return Outcome(fault=self.explain(error, step.name, function))
        return Outcome(value, None, changed_among(arguments, sent), self.output.used, drew)

    def _replay(self, step: Step, results: CaseResults, resolve: Resolve) -> None:
        """Do a step again, with the random numbers that it met the first time."""
        earlier, now = results.get(step.serial), None
        if earlier and earlier.random_state:
            now = random_state()
            restore_random_state(earlier.random_state)
        try:
            self._do(step, results, resolve, keep=True)
        except Exception:
            if not step.raised:
                raise
            results.note_raised(step)
        finally:
            if now:
                restore_random_state(now)

    def _do(self, step: Step, results: CaseResults, resolve: Resolve, *, keep: bool) -> list[Any]:
        """Do one step and put its result into `results`. Return its arguments as it left them."""

        def fetch(handle: Handle) -> Any:
            link = Link.carried_by(handle)
            return results.find(link) if link else handle

        if step.target is None:
            result = self._look_up(step)
        else:
            owner = results.find(Link(step.target, step.part))
            result = _member(owner, step.name, results[step.target].arguments)
        arguments = [wire.decode(each, resolve, fetch=fetch) for each in step.arguments or ()]
        state = random_state() if keep and step.arguments is not None else None
        if step.keywords:
            split = len(arguments) - len(step.keywords)
            named = dict(zip(step.keywords, arguments[split:], strict=True))
            result = result(*arguments[:split], **named)
        elif step.arguments is not None:
            result = result(*arguments)
        figure = take_figure(result)
        results[step.serial] = StepResult(step, result, figure, state, step.serial, arguments)
        return arguments

    def _look_up(self, step: Step) -> Any:
        """Return the function that a step calls, or the variable that it reads."""
        name = step.name
        if name == UNPICKLE:  # steps are the check's, and never come from a student
            return pickle.loads
        found = self.namespace.get(name)
        why_undefined = self.broken.get(name)
        if step.arguments is None:
            why_undefined = why_undefined or self.failed_assignments.get(name)
            if found is Ellipsis:
                unanswered = Fault(FaultKind.RAISED, NotImplementedError.__name__)
                raise _Undefined(why_undefined or unanswered)
        if callable(found) or (step.arguments is None and name in self.namespace):
            return found
        type_name = clip(type(found).__name__) if name in self.namespace else ""
        raise _Undefined(why_undefined or Fault(FaultKind.MISSING, type_name))

    def _outcome(self, kept: StepResult, arguments: list[Any], name: Name) -> Outcome:
        try:
            value, kept.result = _encode_result(kept.result)
        except wire.WireError as error:
            return Outcome(fault=Fault(FaultKind.OVERSIZED, text=clip(str(error))))
        changed = _changed(kept.step, arguments, name)
        generators = tuple(map(wire.encode, filter(is_random_generator, arguments)))
        return Outcome(value, None, changed, self.output.used, kept.figure is not None, generators)

    def explain(self, error: BaseException, name: str, function: Any) -> Fault:
        """Describe an exception that came from calling `function`, which is named `name`.

        A leftover stub or an unknown name is often the echo of a definition that failed. That
        failure is then the one reported. An exception that is the machine's raises `Shortage`.
        """
        if isinstance(error, MemoryError):
            self.on_exhaustion()
        raise_if_shortage(error)
        if isinstance(error, NotImplementedError) and name in self.broken:
            return self.broken[name]
        if isinstance(error, NameError) and error.name in self.broken:
            return self.broken[error.name]
        return fault_of(error, self.namespace, function)


def _member(owner: Any, name: str, arguments: list[Any]) -> Any:
    if name == CLASS_NAMES:
        return tuple(map(class_name, type(owner).__mro__))
    if name in OPERATORS:
        return partial(OPERATORS[name], owner)
    if is_reading(name):
        return take_reading(name, owner, arguments)
    return getattr(owner, name) if name else owner


def _encode_result(result: Any) -> tuple[bytes, Any]:
    """Encode a result, and return what to keep of it. An iterator is used up, so keep its items."""
    if type(result) in NUMERIC_TYPES or not isinstance(result, Iterator):
        return wire.encode(result, keep=sort_of), result
    objects: list[Any] = []

    def remember(each: Any) -> str:
        objects.append(each)
        return f"{sort_of(each)} {len(objects) - 1}"

    value = wire.encode(result, keep=remember)
    items = wire.decode(value, fetch=lambda handle: objects[int(handle.key.split()[1])])
    return value, result if items is result else list(items)


def _changed(step: Step, arguments: list[Any], name: Name) -> tuple[int, ...]:
    """Return the positions of the arguments that are no longer what was sent.

    A generator is meant to be used up, and a linked object has no sent value to compare with.
    """
    changed = []
    for index, sent in enumerate(step.arguments or ()):
        if is_consumable(arguments[index]):
            continue
        try:
            same = wire.encode(arguments[index], name) == sent
        except wire.WireError:
            same = False
        if not same and not _holds_a_link(sent):
            changed.append(index)
    return tuple(changed)


def _holds_a_link(encoded: bytes) -> bool:
    handles: list[Handle] = []

    def note(handle: Handle) -> Handle:
        handles.append(handle)
        return handle

    wire.decode(encoded, fetch=note)
    return any(map(Link.carried_by, handles))
