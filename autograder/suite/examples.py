"""The inputs of a `@given` check, drawn once and replayed for everyone."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, settings
from hypothesis import strategies as st

from autograder.values import wire
from autograder.values.compare import handles_in
from autograder.values.snapshot import is_local

DEFAULT_EXAMPLES = 16
Examples = dict[str, list[bytes]]  # by check; each is the encoded arguments, by name


@contextmanager
def stated_settings() -> Iterator[None]:
    """Apply our Hypothesis settings to the checks that are defined in the block.

    Every setting is stated, because Hypothesis changes its defaults when it sees a CI variable.
    """
    previous = settings.get_current_profile_name()
    settings.register_profile(
        "autograder",
        max_examples=DEFAULT_EXAMPLES,
        phases=(Phase.explicit, Phase.generate),
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        print_blob=False,
        backend="hypothesis",
    )
    settings.load_profile("autograder")
    try:
        yield
    finally:
        settings.load_profile(previous)


def draw(test: Any, fixtures: dict[str, Any], seed: str) -> list[bytes]:
    """Draw the examples of a Hypothesis test, without running its body.

    They are returned encoded, so that no run of the check can spoil them for the next.
    """
    body = test.hypothesis.inner_test
    signature = inspect.signature(body)
    drawn: list[dict[str, Any]] = []

    def record(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs).arguments
        drawn.append({name: value for name, value in given.items() if name not in fixtures})

    _hide_literals(len(sys.modules))
    test.hypothesis.inner_test = record
    try:
        hypothesis.seed(seed)(test)(**fixtures)
    finally:
        test.hypothesis.inner_test = body
    return list(dict.fromkeys(map(_encoded, drawn)))


@lru_cache(maxsize=1)
def _hide_literals(module_count: int) -> None:
    """Keep the literals in the modules that are loaded now out of Hypothesis's draws.

    Even with a seed, Hypothesis mixes in constants from the source of every local module. The
    hidden inputs would then depend on how the grader was installed, and the visible ones could
    show a number from the solution. It reads each module once, at its first draw after the import,
    and has no setting to stop that. So we make a first draw while none of them names its file.
    """

    with stated_settings():

        @hypothesis.seed(0)
        @hypothesis.given(st.lists(st.floats(), min_size=8, max_size=8))
        def first_draw(numbers: list[float]) -> None:
            pass

    namespaces = [vars(each) for each in list(sys.modules.values()) if isinstance(each, ModuleType)]
    files = [(each, each.pop("__file__")) for each in namespaces if is_local(each.get("__file__"))]
    try:
        first_draw()
    finally:
        for namespace, file in files:
            namespace["__file__"] = file


def _encoded(example: dict[str, Any]) -> bytes:
    data = wire.encode(example)
    if objects := handles_in(wire.decode(data)):
        raise TypeError(
            f"a strategy drew a {objects[0].type_name}. Draw the kinds of value that docs/api.md "
            "lists, and build any other object in the check"
        )
    return data
