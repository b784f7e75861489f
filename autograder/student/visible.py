"""The visible checks, run in the student's own process.

They are judged and diagnosed as the hidden ones are, with the outputs in hints.dat in place of the
solution. Two things have to differ. The grader swaps a broken helper for the solution's, but here
there is none, so the helper is named instead: a diagnosis of its caller would be guesswork. And no
sandbox stops slow code, so a `Timer` interrupts it at the grader's limits, on any system.
"""

import _thread
import copy
import functools
import inspect
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from autograder.assignment.model import HINTS, VISIBLE_CHECKS
from autograder.diagnosis.faults import NOT_IMPLEMENTED, note_on
from autograder.engines.checks.hints import Hints, visible_suite
from autograder.engines.checks.recorded import RecordedCheck
from autograder.engines.checks.rules import RuleChecker, importing, read_rules
from autograder.errors import UserError
from autograder.runtime.calls import Call, in_process
from autograder.runtime.clocks import TICK_SECONDS, Clocks, OwnClocks, own_import_clock
from autograder.runtime.edits import Editor, EditRequest, EditResults
from autograder.runtime.faults import fault_of
from autograder.runtime.invoke import Functions
from autograder.runtime.limits import WHOLE_BATCH, WHOLE_NOTEBOOK, Overrun, Position, TimeBudget
from autograder.runtime.modules import loading
from autograder.runtime.outcomes import Fault, Outcome, Stopped
from autograder.source.cells import outline
from autograder.source.compiled import answer_in, names_reached, only_raises
from autograder.source.names import method_of, owner_of
from autograder.source.scopes import Cells
from autograder.submission.result import ExerciseResult, Finding

# Failures that are another exercise's fault, or nobody's


NOT_RUN = "not_run"  # the cause, when a cell has not been run since the kernel started
CHOSEN = "chosen"  # in place of a cause, when a multiple choice holds one of its options
FORM_ONLY = "form_only"  # likewise, when an answer passes checks that look only at its form
UNTRIED = "untried"  # likewise, when there was no input to run it on


def with_message(result: ExerciseResult, message: str, cause: str | None = None) -> ExerciseResult:
    """The same verdict, with this message in place of its findings."""
    return replace(result, findings=(Finding(message, cause),))


def _what_was_checked(recorded: list[RecordedCheck], is_class: bool) -> tuple[str, str]:
    """Say what passing shows, where the checks compare no result. Gives a text and a cause."""
    calls = [call for check in recorded for example in check.examples for call in example]
    if not calls:
        seen = "There is no input for it here, so this only shows that it is defined."
    elif is_class and all(len(call.steps) == 1 for call in calls):
        seen = "An object of your class could be made, but none of its methods was called."
    else:
        return "Only its form is checked here.", FORM_ONLY
    return f"{seen} Try it on examples of your own.", UNTRIED


def _could_explain(helper: ExerciseResult, result: ExerciseResult) -> bool:
    """Whether a helper's failure can be the reason for its caller's.

    A helper that fails only an edge check is right on ordinary inputs, unless its shape is wrong.
    """
    if helper.passed:
        return False
    wrong_on_ordinary_inputs = not helper.checks[0].passed or helper.mistake == "shape"
    caller_fails_only_on_edges = bool(result.checks[0].passed)
    return wrong_on_ordinary_inputs or caller_fails_only_on_edges


@contextmanager
def _called_on_copies(name: str, namespace: dict[str, Any]) -> Iterator[None]:
    """For a while, let the function of this name change only copies of its arguments."""
    function: Callable[..., Any] = namespace[name]

    @functools.wraps(function)
    def on_copies(*args: Any, **kwargs: Any) -> Any:
        return function(*map(_copied, args), **{key: _copied(each) for key, each in kwargs.items()})

    namespace[name] = on_copies
    try:
        yield
    finally:
        namespace[name] = function


def _copied(argument: Any) -> Any:
    try:
        return argument if callable(argument) else copy.deepcopy(argument)
    except TypeError:  # a generator or an open file, say
        return argument


# Time limits


Value = TypeVar("Value")


class Timer:
    """Times the items of one request, inside a `with` block.

    A thread watches the clocks and interrupts as Ctrl-C does, since Windows has no timer signals.
    """

    def __init__(self, limits: Clocks, allowance: Clocks) -> None:
        self._budget = TimeBudget(limits, allowance)
        self._clocks = OwnClocks()
        self._lock = threading.Lock()
        self._position: Position | None = None  # while an item runs
        self._overrun: Overrun | None = None
        self._was_interrupted = False  # by a real Ctrl-C
        self._finished = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            self._usual_handler = signal.signal(signal.SIGINT, self._on_signal)
            self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._watcher.ident:
            self._finished.set()
            self._watcher.join()
            signal.signal(signal.SIGINT, self._usual_handler)

    def run(self, position: Position, item: Callable[[], Value]) -> Value:
        """Run one item, or raise `Overrun`. Ctrl-C gets through, even if the item catches it."""
        self._read_clocks(position)
        try:
            self._position = position
            value = item()
        finally:
            self._position = None
        if self._was_interrupted:
            raise KeyboardInterrupt
        self._read_clocks(position)
        if self._overrun:  # it ended between two readings, or caught the interruption
            raise self._overrun
        return value

    def _read_clocks(self, position: Position | None = None) -> None:
        with self._lock:
            if (position := position or self._position) and not self._overrun:
                cpu, asleep = self._clocks.read()
                # The grader has loaded the libraries beforehand, so importing is free.
                self._budget.now = Clocks(cpu - own_import_clock().total, asleep)
                try:
                    self._budget.enforce(position, 0)
                except Overrun as overrun:
                    self._overrun = overrun

    def _watch(self) -> None:
        while not self._finished.wait(TICK_SECONDS):
            self._read_clocks()
            if self._overrun and self._position:
                _interrupt_main_thread()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._overrun:
            self._was_interrupted = True
            raise KeyboardInterrupt
        if self._position:
            raise self._overrun


def fault_for(overrun: Overrun, namespace: dict[str, Any]) -> Fault:
    """Describe an overrun, with the student's lines at which it was raised."""
    return Fault(overrun.kind, text=overrun.limit, frames=fault_of(overrun, namespace).frames)


def _interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # on Unix, only a real signal ends a sleep
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


# The checks


class VisibleChecks:
    """The checks of test_visible.py in a folder, ready to run on a student's definitions.

    `own_folder` is where the student's file is, with any module that they fill in.
    `live` says that the definitions are a running notebook's, in which some cells may not
    have been run.
    """

    def __init__(
        self,
        folder: Path,
        hints: Hints,
        functions: Functions,
        own_folder: Path,
        *,
        live: bool = False,
    ) -> None:
        checks = folder / VISIBLE_CHECKS
        carried = {*hints.choices, *(check.exercise for check in hints.recorded)}
        if not (checks.is_file() or (carried and carried >= dict(hints.given.stubs).keys())):
            lacking = VISIBLE_CHECKS if hints.examples else f"{VISIBLE_CHECKS} or {HINTS}"
            raise UserError(
                f"There is no {lacking} in {folder}. Keep your work in one folder with the files "
                "that came with the assignment."
            )
        self._suite = visible_suite(checks, hints, functions.namespace)
        self._functions = functions
        self._namespace = functions.namespace
        self._editor = Editor(functions.namespace, is_live=True)
        self._live = live
        self._folder = folder
        self._hints = hints
        self._modules = {path.name: path for path in folder.glob("*.py")}
        self._modules.pop(VISIBLE_CHECKS, None)
        for filename in hints.stub_modules:
            own_copy = own_folder / filename
            self._modules[filename] = own_copy if own_copy.is_file() else folder / filename
        self._results: dict[str, ExerciseResult] = {}
        self._asked: list[Call] = []
        self.exercises = list(self._suite.stages)

    def run(self, name: str, cells: Cells) -> ExerciseResult:
        """Check one exercise. `cells` are the student's code, which rules on code are judged by."""
        if name not in self.exercises:
            raise UserError(
                f"There is no exercise {name!r}. There are: {', '.join(self.exercises)}."
            )
        result = self._checked(name)
        if result.passed and name in self._hints.choices:
            message = "Whether it is the right one is graded after you submit."
            return with_message(result, message, CHOSEN)
        if result.mistake != NOT_RUN:
            result = self._apply_rule(name, result, cells)
        recorded = [check for check in self._hints.recorded if check.exercise == name]
        if result.passed and recorded and not recorded[0].compares:
            is_class = inspect.isclass(self._namespace.get(owner_of(name)))
            seen, cause = _what_was_checked(recorded, is_class)
            message = f"{seen} Whether it is right is graded after you submit."
            return with_message(result, message, cause)
        if not any(each.signature for each in result.findings):  # its own outputs are not to blame
            return result
        others = [*self.exercises, *self._hints.given.names]
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return self._suite.with_line(name, result, others, self._try_edits)

    def _try_edits(self, request: EditRequest, callables: dict[str, Any]) -> EditResults:
        keys = {id(function): key for key, function in callables.items()}
        serve = partial(
            self._editor.serve, request, callables.__getitem__, lambda f: keys.get(id(f), "")
        )
        try:
            with Timer(self._hints.limits, WHOLE_BATCH) as timer:
                return timer.run(Position(0, 0, False), serve)
        except Overrun as overrun:
            raise Stopped(Fault(overrun.kind)) from None

    def load_modules(self) -> list[Fault]:
        """Load the modules that the student fills in, as last saved. Gives what failed in them."""
        faults = []
        for filename, names in self._hints.stub_modules.items():
            statements = loading(self._functions, self._modules[filename], names)
            try:
                with Timer(self._hints.limits, WHOLE_NOTEBOOK) as timer:
                    for index, (is_import, run) in enumerate(statements):
                        faults.append(timer.run(Position(0, index, is_import), run))
            except Overrun as overrun:
                note = note_on(fault_for(overrun, self._namespace))
                raise UserError(f"{filename} takes too long to load. {note}") from None
        return list(filter(None, faults))

    def _apply_rule(self, name: str, result: ExerciseResult, cells: Cells) -> ExerciseResult:
        """The same result, unless the exercise has a rule on code and breaks it."""
        if not (rules := read_rules(self._folder, self.exercises)):
            return result
        imports = importing(self._hints.stub_modules)
        given = self._hints.course_code
        rule_checker = RuleChecker(rules, self.exercises, given, cells, self._sources(), imports)
        return rule_checker.applied(name, result)

    def _sources(self) -> dict[str, str]:
        """Read the Python files beside the notebook."""
        return {
            filename: path.read_text(encoding="utf-8-sig", errors="replace")
            for filename, path in self._modules.items()
            if path.is_file()
        }

    def _checked(self, name: str) -> ExerciseResult:
        """The result of an exercise's checks. It is kept, since later exercises ask for it too."""
        if name not in self._results:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                self._results[name] = self._explained(name)
        return self._results[name]

    def _explained(self, name: str) -> ExerciseResult:
        """Check an exercise, and if it fails, look for a reason outside its own code."""
        self._asked.clear()
        result = self._suite.assess(name, self._answer)
        if result.passed:
            return result
        answer = answer_in(self._namespace, name)
        if only_raises(answer):
            message = f"Your {name} still raises NotImplementedError."
            return with_message(result, message, NOT_IMPLEMENTED)
        used = names_reached(answer, self._namespace)
        used |= {step.name for call in self._asked for step in call.steps}
        earlier = self.exercises[: self.exercises.index(name)]
        helpers = [each for each in earlier if {owner_of(each), method_of(each)} - {""} <= used]
        if self._live and (advice := self._cells_to_run(name, helpers, result)):
            return with_message(result, advice, NOT_RUN)
        for helper in helpers:
            if _could_explain(self._checked(helper), result):
                message = f"This needs your {helper}, which fails its own checks. Mend that first."
                return with_message(result, message)
        return self._without_side_effects(name, helpers, result)

    def _cells_to_run(self, name: str, helpers: list[str], result: ExerciseResult) -> str | None:
        """What to run first, if a name is missing after a restart of the kernel or a crash."""
        restart = "After a restart of the kernel, every cell has to be run again."
        if result.mistake == "syntax_error":  # in a module, where running a cell will not help
            return None
        missing = (each for each in map(owner_of, [name, *helpers]) if each not in self._namespace)
        if (needed := next(missing, None)) is None:
            return None
        is_own = needed == owner_of(name)
        lead = f"There is no {needed} yet." if is_own else f"This needs your {needed}."
        if any(needed in outline(cell).defines for cell in self._namespace.get("_ih", ())):
            return (
                f"{lead} Its cell was run, but stopped before defining it. Mend what the message "
                "below that cell says, and run it again."
            )
        return f"{lead} Run the cell above{', which' if is_own else ' that'} defines it. {restart}"

    def _without_side_effects(
        self, name: str, helpers: list[str], result: ExerciseResult
    ) -> ExerciseResult:
        """Blame a helper that is right but for changing its arguments, if that is all it takes."""
        for helper in helpers:
            if not self._checked(helper).passed and inspect.isfunction(self._namespace.get(helper)):
                with _called_on_copies(helper, self._namespace):
                    shielded = self._suite.assess(name, self._answer)
                if shielded.passed:
                    message = (
                        f"Your {helper} changes its arguments, and that spoils this result. "
                        f"Mend {helper} first."
                    )
                    return with_message(result, message)
        return result

    def _answer(self, calls: list[Call]) -> list[Outcome]:
        """Make calls to the student's code, and stop it if it overruns. Ctrl-C gets through."""
        self._asked += calls
        answer = in_process(self._functions)
        outcomes: list[Outcome] = []
        try:
            with Timer(self._hints.limits, WHOLE_BATCH) as timer:
                for index, call in enumerate(calls):
                    outcomes += timer.run(Position(0, index, False), partial(answer, [call]))
        except Overrun as overrun:
            raise Stopped(fault_for(overrun, self._namespace), len(outcomes)) from None
        return outcomes
