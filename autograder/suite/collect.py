"""Has pytest collect a file of checks and set up their fixtures, once."""

import inspect
import os
from collections.abc import Generator
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
from hypothesis import is_hypothesis_test

from autograder.course.assignment import VISIBLE_CHECKS
from autograder.errors import UserError
from autograder.execution.calls import Respondent
from autograder.suite import plugin
from autograder.suite.check import Check
from autograder.suite.examples import draw
from autograder.suite.proxy import Module
from autograder.suite.reference import load_reference, located, shown_path
from autograder.suite.state import FixtureState
from autograder.values import wire

VISIBLE_SEED = "visible"
Examples = dict[str, list[bytes]]


@dataclass(eq=False)
class Collector:
    """With a `solution`, each check is rehearsed on it. Students have none."""

    solution: Respondent | None
    seed: str
    examples: Examples = field(default_factory=dict)  # already drawn, by check
    exercises: list[str] | None = None  # where the lesson is at hand
    definitions: dict[str, Any] = field(default_factory=dict)  # the solution's namespace
    checks: list[Check] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        variables = {name for name, value in self.definitions.items() if not callable(value)}
        exceptions = {
            name: value
            for name, value in self.definitions.items()
            if isinstance(value, type) and issubclass(value, BaseException)
        }
        reference = FixtureState(self.solution, is_solution=True, variables=variables)
        self.side = FixtureState(solution=self.solution, variables=variables, reference=reference)
        self.student = Module(self.side)
        self.reference = Module(reference, exceptions)

    @classmethod
    def standalone(cls, path: Path) -> "Collector":
        reference = load_reference(path.parents[2] / "reference" / path.parent.name)
        seed = VISIBLE_SEED if path.name == VISIBLE_CHECKS else reference.seed
        return cls(Respondent.of(reference.namespace), seed, definitions=reference.namespace)

    def collect(self, path: Path) -> list[Check]:
        if not path.is_file():
            raise UserError(f"{shown_path(path)} is missing.")
        options = f"""
            -s -p no:terminal -p no:cacheprovider -p no:faulthandler -p no:logging -p no:warnings
            -p no:unraisableexception -p no:threadexception --disable-plugin-autoload
            --import-mode=importlib --assert=plain -c {os.devnull}
        """.split()
        here = [f"--rootdir={path.parent}", f"--confcutdir={path.parent}", path.name]
        settings = {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
        with mock.patch.dict(os.environ, settings), chdir(path.parent):
            pytest.main([*options, *here], plugins=[plugin, self])
        if self.errors or not self.checks:
            raise UserError("\n".join(self.errors) or f"{shown_path(path)} holds no check.")
        return self.checks

    def take(self, item: pytest.Function) -> None:
        """Called in place of the test."""
        exercise, points, edge = _marked(item)
        if self.exercises is not None and exercise not in self.exercises:
            raise ValueError(f"the lesson has no exercise {exercise!r}")
        test: Any = getattr(item.obj, "__func__", item.obj)
        wanted = inspect.signature(test).parameters
        fixtures = {name: item.funcargs[name] for name in wanted if name in item.funcargs}
        if item.instance:
            fixtures[next(iter(wanted))] = item.instance
        name = item.nodeid.split("::", 1)[1]
        examples = [wire.encode({})]
        if is_hypothesis_test(test):
            examples = self.examples.get(name) or draw(test, fixtures, f"{self.seed} {name}")
            test = test.hypothesis.inner_test
        described = inspect.getdoc(test) or name.removeprefix("test_").replace("_", " ")
        title = described.split("\n")[0]
        check = Check(name, title, exercise, points, edge, test, fixtures, examples)
        if self.solution:
            self.side.respondent = self.solution
            try:
                check.rehearse(self.side)
            finally:
                self.side.respondent = None
        self.checks.append(check)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.COLLECTOR] = self

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            self.errors.append(located(error.__cause__ or error, node.path))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, Any, Any]:
        """A skip is an error too: it would silently change what the assignment is worth."""
        if call.excinfo:
            error, line = call.excinfo.value, (item.location[1] or 0) + 1
            failed = isinstance(error, AssertionError)
            note = " (the reference solution fails this check)" if failed else ""
            self.errors.append(located(error, item.path, line) + note)
        return (yield)


def _marked(item: pytest.Function) -> tuple[str, float, bool]:
    mark = plugin.marker_of(item)
    if item.path.name == VISIBLE_CHECKS:
        usage = '@pytest.mark.visible("name")'
        if mark is None or mark.name != "visible":
            raise ValueError(f"a visible check earns no points, and is marked {usage}")
        points: Any = 0.0
    else:
        usage = '@pytest.mark.points(1, exercise="name")'
        points = mark.args[0] if mark and mark.name == "points" and mark.args else None
        if mark is None or not (isinstance(points, int | float) and 0 <= points < 1e6):
            raise ValueError(f"this check has no points: mark it {usage}")
    exercise = item.funcargs.get("exercise") or plugin.exercises_of(mark)
    if not isinstance(exercise, str):
        raise ValueError(f"name one exercise, as in {usage}, or take the `exercise` fixture")
    for option in mark.kwargs.keys() - {"exercise", "edge"}:
        raise ValueError(f"the marker has no option {option!r}")
    return exercise, float(points), bool(mark.kwargs.get("edge"))
