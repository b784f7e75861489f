"""The visible checks, run in the student's own process."""

import inspect
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from autograder.assignment.model import VISIBLE_CHECKS
from autograder.diagnosis.faults import NOT_IMPLEMENTED, note_on
from autograder.engines.checks.hints import Hints, visible_suite
from autograder.engines.checks.rules import RuleChecker, importing, read_rules
from autograder.errors import UserError
from autograder.runtime.calls import Call, in_process
from autograder.runtime.invoke import Functions
from autograder.runtime.limits import WHOLE_BATCH, WHOLE_NOTEBOOK, Overrun, Position
from autograder.runtime.modules import loading
from autograder.runtime.outcomes import Fault, Outcome, Stopped
from autograder.source.compiled import names_reached, only_raises
from autograder.source.scopes import Cells
from autograder.student.blame import (
    CHOSEN,
    NOT_RUN,
    called_on_copies,
    could_explain,
    telling,
)
from autograder.student.interrupts import Timer, fault_for
from autograder.submission.result import ExerciseResult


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
        if not checks.is_file():
            raise UserError(
                f"There is no {VISIBLE_CHECKS} in {folder}. Keep your work in one folder with the "
                "files that came with the assignment."
            )
        self._suite = visible_suite(checks, hints, functions.namespace)
        self._functions = functions
        self._namespace = functions.namespace
        self._live = live
        self._folder = folder
        self._hints = hints
        self._modules = {path.name: path for path in folder.glob("*.py")}
        self._modules.pop(VISIBLE_CHECKS)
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
            return telling(result, message, CHOSEN)
        return result if result.mistake == NOT_RUN else self._held_to_rule(name, result, cells)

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

    def _held_to_rule(self, name: str, result: ExerciseResult, cells: Cells) -> ExerciseResult:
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
        answer = self._namespace.get(name)
        if only_raises(answer):
            message = f"Your {name} still raises NotImplementedError."
            return telling(result, message, NOT_IMPLEMENTED)
        used = names_reached(answer, self._namespace) | {call.name for call in self._asked}
        helpers = [each for each in self.exercises[: self.exercises.index(name)] if each in used]
        if self._live and (advice := self._cells_to_run(name, helpers, result)):
            return telling(result, advice, NOT_RUN)
        for helper in helpers:
            if could_explain(self._checked(helper), result):
                message = f"This needs your {helper}, which fails its own checks. Mend that first."
                return telling(result, message)
        return self._without_side_effects(name, helpers, result)

    def _cells_to_run(self, name: str, helpers: list[str], result: ExerciseResult) -> str | None:
        """What to run first, if the failure is what a restart of the kernel leaves behind."""
        restart = "After a restart of the kernel, every cell has to be run again."
        if result.mistake == "syntax_error":  # in a module, where running a cell will not help
            return None
        if name not in self._namespace:
            return f"There is no {name} yet. Run the cell above, which defines it. {restart}"
        for helper in helpers:
            if helper not in self._namespace:
                return f"This needs your {helper}. Run the cell above that defines it. {restart}"
        return None

    def _without_side_effects(
        self, name: str, helpers: list[str], result: ExerciseResult
    ) -> ExerciseResult:
        """Blame a helper that is right but for changing its arguments, if that is all it takes."""
        for helper in helpers:
            if not self._checked(helper).passed and inspect.isfunction(self._namespace.get(helper)):
                with called_on_copies(helper, self._namespace):
                    shielded = self._suite.assess(name, self._answer)
                if shielded.passed:
                    message = (
                        f"Your {helper} changes its arguments, and that spoils this result. "
                        f"Mend {helper} first."
                    )
                    return telling(result, message)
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
