"""Has pytest collect a file of checks and set up their fixtures, once for the whole class."""

import os
import warnings
from collections.abc import Generator
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from autograder.assignment.model import VISIBLE_CHECKS, shown_path
from autograder.errors import UserError
from autograder.runtime.objects import reseed
from autograder.suite import plugin
from autograder.suite.check import Check
from autograder.suite.collector import Collector
from autograder.suite.reference import located, running_beside

# Nothing in the user's environment or configuration may change which checks there are.
_OPTIONS = f"""
    -s -p no:terminal -p no:cacheprovider -p no:faulthandler -p no:logging -p no:warnings
    -p no:unraisableexception -p no:threadexception
    --import-mode=importlib --assert=plain -c {os.devnull}
""".split()
_ENVIRONMENT = {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def collect(path: Path, collector: Collector) -> list[Check]:
    """Return the checks in a file, or raise UserError with each problem and its line."""
    if not path.is_file():
        raise UserError(f"{shown_path(path)} is missing.")
    session = _Session(collector)
    location = [f"--rootdir={path.parent}", f"--confcutdir={path.parent}", path.name]
    with mock.patch.dict(os.environ, _ENVIRONMENT), chdir(path.parent), warnings.catch_warnings():
        if path.name != VISIBLE_CHECKS:  # Python's words for `assert (a, b)`
            warnings.filterwarnings("error", "assertion is always true")
        pytest.main([*_OPTIONS, *location], plugins=[plugin, session])
    if errors := session.errors + _dry_run(collector, path):
        raise UserError("\n".join(errors))
    return collector.checks


def _dry_run(collector: Collector, path: Path) -> list[str]:
    """Run each check on the solution, if there is one, and return the errors."""
    if collector.solution is None:
        return []
    # A student's own machine puts no state back, so neither does the dry run of a visible check.
    is_hidden = path.name != VISIBLE_CHECKS
    if is_hidden:
        collector.take_snapshot(collector.checks)
    errors = []
    for check in collector.checks:
        reseed()
        try:
            with running_beside(path.parent):
                collector.dry_run(check)
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            errors.append(_described(error, path, check.place[1]))
    return errors


def _described(error: BaseException, path: Path, line: int) -> str:
    failed = isinstance(error, AssertionError)
    return located(error, path, line) + (" (the reference solution fails this check)" * failed)


class _Session:
    """A pytest plugin for one run. It hands over the collector, and notes what goes wrong."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.errors: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.COLLECTOR] = self._collector

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        """Note an error that was raised while the file was imported."""
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            self.errors.append(located(error.__cause__ or error, node.path))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, Any, Any]:
        """Note an error of one check. A skip is one too: it would silently change the points."""
        if call.excinfo:
            error, line = call.excinfo.value, (item.location[1] or 0) + 1
            self.errors.append(_described(error, item.path, line))
        return (yield)
