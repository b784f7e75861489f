"""The inputs of a `@given` check, drawn once and replayed for everyone."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from autograder.values import wire
from autograder.values.compare import leaves

DEFAULT_EXAMPLES = 16


@contextmanager
def stated_settings() -> Iterator[None]:
    """The settings for checks defined inside. All are stated: a CI variable changes defaults."""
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
    """Each example's arguments by name, encoded, so that no run can spoil them for the next."""
    inner = test.hypothesis.inner_test
    signature = inspect.signature(inner)
    drawn: list[dict[str, Any]] = []

    def record(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs).arguments
        drawn.append({name: value for name, value in given.items() if name not in fixtures})

    test.hypothesis.inner_test = record
    # Hypothesis mixes in literals from whatever local modules are imported, even with a seed.
    with mock.patch.object(providers, "_get_local_constants", Constants):
        providers.CONSTANTS_CACHE.cache.clear()
        try:
            hypothesis.seed(seed)(test)(**fixtures)
        finally:
            test.hypothesis.inner_test = inner
            providers.CONSTANTS_CACHE.cache.clear()
    return list(dict.fromkeys(map(_encoded, drawn)))


def _encoded(example: dict[str, Any]) -> bytes:
    data = wire.encode(example)
    strange = [
        leaf.type_name for leaf in leaves(wire.decode(data)) if isinstance(leaf, wire.Opaque)
    ]
    if strange:
        raise TypeError(
            f"a strategy drew a {strange[0]}. Draw numbers, arrays, text, and lists, tuples and "
            "dicts of them, and build anything else in the check"
        )
    return data
