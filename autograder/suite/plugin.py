"""The pytest plugin: the markers and fixtures that checks use.

pytest loads it in every project where autograder is installed, so it imports little until used.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from autograder.suite.markers import exercises_of, marker_of

if TYPE_CHECKING:
    from autograder.suite.collector import Collector

COLLECTOR: "pytest.StashKey[Collector]" = pytest.StashKey()
_CHECK_FILES = ("test_hidden.py", "test_visible.py")


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "points(points, *, exercise, edge=False): a hidden check, and what it earns",
        "visible(exercise, *, edge=False): a check that students run",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """Import a file of checks with our Hypothesis settings, and its assignment's modules."""
    if not (isinstance(collector, pytest.Module) and collector.path.name in _CHECK_FILES):
        return (yield)
    from autograder.suite.examples import stated_settings
    from autograder.suite.reference import importable

    with stated_settings(), importable(collector.path.parent):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, Any]:
    """Run a check and its fixtures in the folder that holds the data files."""
    if item.path.name not in _CHECK_FILES:
        return (yield)
    from autograder.suite.reference import running_beside

    with running_beside(item.path.parent):
        return (yield)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run a check that names several exercises once for each, and tell it which."""
    if (mark := marker_of(metafunc.definition)) and "exercise" in metafunc.fixturenames:
        names = exercises_of(mark)
        metafunc.parametrize("exercise", [names] if isinstance(names, str) else names or [])


@pytest.fixture(scope="module")
def autograder_collector(request: pytest.FixtureRequest) -> "Collector":
    """The grader's collector, or under plain pytest one that runs the checks on the solution."""
    from autograder.suite.collector import Collector

    return request.config.stash.get(COLLECTOR, None) or Collector.standalone(request.path)


@pytest.fixture(scope="module")
def student(autograder_collector: "Collector") -> Any:
    """The student's functions, classes and variables, by name."""
    return autograder_collector.student


@pytest.fixture(scope="module")
def reference(autograder_collector: "Collector", request: pytest.FixtureRequest) -> Any:
    """The functions, classes and variables of solution.py, by name."""
    if request.path.name == "test_visible.py":
        pytest.fail("students have no reference, so a visible check cannot use it", pytrace=False)
    return autograder_collector.reference


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Hand a check to the collector, in place of running it. Other tests are left to pytest."""
    ours = pyfuncitem.config.stash.get(COLLECTOR, None)
    collector: Any = ours or pyfuncitem.funcargs.get("autograder_collector")
    if not collector:
        return None
    check = collector.take(pyfuncitem)
    if check and not ours:
        collector.take_snapshot([check])
        collector.dry_run(check)
    return True
