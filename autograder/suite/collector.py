"""Turns each test that pytest is about to run into a `Check`, which needs pytest no more."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from hypothesis import is_hypothesis_test

from autograder.assignment.model import VISIBLE_CHECKS
from autograder.runtime.calls import Respondent
from autograder.suite.check import Check
from autograder.suite.examples import Examples, draw
from autograder.suite.markers import marking_of
from autograder.suite.proxy import Module, is_instance, repr_of
from autograder.suite.reference import load_reference
from autograder.suite.state import FixtureState
from autograder.values import wire

VISIBLE_SEED = "visible"


@dataclass(eq=False)
class Collector:
    """Gathers the checks of one file, and holds their `student` and `reference` fixtures.

    With a `solution`, each check can have a dry run on it. A student's machine has none.
    """

    solution: Respondent | None
    seed: str
    examples: Examples = field(default_factory=dict)  # those that are already drawn
    exercises: list[str] | None = None  # where the lesson is at hand
    definitions: dict[str, Any] = field(default_factory=dict)  # the solution's namespace
    variables: Collection[str] = ()  # besides the solution's names that cannot be called
    only: Collection[str] | None = None  # the exercises whose checks are kept, if not all
    checks: list[Check] = field(default_factory=list)

    def __post_init__(self) -> None:
        definitions = self.definitions.items()
        variables = {*self.variables, *(name for name, each in definitions if not callable(each))}
        exceptions = {name: each for name, each in definitions if _is_exception_type(each)}
        reference = FixtureState(self.solution, is_solution=True, variables=variables)
        self.side = FixtureState(solution=self.solution, variables=variables, reference=reference)
        self.student = Module(self.side)
        self.reference = Module(reference, exceptions)

    @classmethod
    def standalone(cls, path: Path) -> "Collector":
        """Make the collector for a file of checks that an author runs with plain pytest."""
        reference = load_reference(path.parents[2] / "reference" / path.parent.name)
        seed = VISIBLE_SEED if path.name == VISIBLE_CHECKS else reference.seed
        return cls(Respondent.of(reference.namespace), seed, definitions=reference.namespace)

    def take(self, item: pytest.Function) -> Check | None:
        """Keep a test as a check. This is called in place of the test, once its fixtures exist."""
        exercise, points, edge = marking_of(item, visible=item.path.name == VISIBLE_CHECKS)
        if self.exercises is not None and exercise not in self.exercises:
            raise ValueError(f"the lesson has no exercise {exercise!r}")
        if self.only is not None and exercise not in self.only:
            return None
        name = item.nodeid.split("::", 1)[1]
        body: Any = getattr(item.obj, "__func__", item.obj)
        fixtures = _fixtures_of(body, item)
        examples = [wire.encode({})]
        if is_hypothesis_test(body):
            examples = self.examples.get(name) or draw(body, fixtures, f"{self.seed} {name}")
            body = body.hypothesis.inner_test
        inspect.unwrap(body).__globals__.setdefault("isinstance", is_instance)
        inspect.unwrap(body).__globals__.setdefault("repr", repr_of)
        title = _title_of(body, name.removesuffix(f"[{exercise}]"))
        check = Check(name, title, exercise, points, edge, body, fixtures, examples)
        self.checks.append(check)
        return check

    def take_snapshot(self, checks: list[Check]) -> None:
        """Note all the state that these checks and the solution can reach."""
        bodies = {check.id: check.body for check in checks}
        fixtures = [check.fixtures for check in checks]
        self.side.take_snapshot([self.definitions, bodies, *fixtures])

    def dry_run(self, check: Check) -> None:
        self.side.respondent = self.solution
        try:
            check.dry_run(self.side)
        finally:
            self.side.respondent = None


def _is_exception_type(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def _fixtures_of(test: Any, item: pytest.Function) -> dict[str, Any]:
    """Return the arguments that pytest would pass to a test, with `self` for a method."""
    parameters = list(inspect.signature(test).parameters)
    fixtures = {name: item.funcargs[name] for name in parameters if name in item.funcargs}
    if item.instance:
        fixtures[parameters[0]] = item.instance
    return fixtures


def _title_of(test: Any, name: str) -> str:
    """Return what students read: the first line of the docstring, or else the test's name."""
    description = inspect.getdoc(test) or name.removeprefix("test_").replace("_", " ")
    return description.split("\n")[0]
