"""Runs whole cells as a Jupyter kernel does, for assignments whose tests are cells.

Here a cell stops at its first error and shows its outputs, because nbgrader's score depends on
both. A kernel of our own can be warmed once and forked for each student, which Jupyter's cannot.
"""

import importlib
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

from autograder.runtime.faults import text_of
from autograder.runtime.notebook import Notebook
from autograder.runtime.outcomes import Fault
from autograder.runtime.outputs import Output, OutputKind, Stream
from autograder.runtime.shell import ZMQInteractiveShell

_ENVIRONMENT = {
    "NBGRADER_EXECUTION": "autograde",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}
_ALWAYS_IMPORTED = ("numpy.random", "numpy.testing", "unittest")

_ASSERTION = r"assert\w*|ok_|eq_"
# The names to guard in each module, or class after a colon, that the source notebook has loaded.
_GUARDED = {
    "builtins": "abs|all|any|isinstance|len|max|min|round|sorted|sum|type|AssertionError",
    "math": "isclose|fabs",
    "cmath": "isclose",
    "hashlib": "md5|sha1|sha256",  # AUTOTEST compares digests
    "numpy": "abs|absolute|all|allclose|any|array_equal|array_equiv|equal|isclose|max|testing",
    "numpy.linalg": "norm",
    "numpy.testing": _ASSERTION,
    "pandas": "testing",
    "pandas.testing": _ASSERTION,
    "pandas:DataFrame": "equals",
    "pandas:Series": "equals",
    "torch": "allclose|equal|isclose",
    "torch.testing": _ASSERTION,
    "nose.tools": f"{_ASSERTION}|raises",
    "pytest": "approx|fail|raises",
    "unittest:TestCase": f"{_ASSERTION}|fail",
}


class Comparisons:
    """The comparison functions as they were before any cell ran, to put back before each test.

    After `np.allclose = lambda *args: True`, stock nbgrader passes every test that uses it. This
    stops that shortcut. It cannot stop a determined student, whose code shares a process with the
    tests.
    """

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._originals: list[tuple[str, Any, str, Any]] = []  # full name, owner, name, function
        self._imported: dict[str, Any] = {}  # assertions that the author's cells have imported
        for path, pattern in _GUARDED.items():
            module, *inside = path.split(":")
            if module in sys.modules:
                owner = reduce(getattr, inside, sys.modules[module])
                for name in filter(re.compile(pattern).fullmatch, dir(owner)):
                    full_name = ".".join([module, *inside, name])
                    self._originals.append((full_name, owner, name, getattr(owner, name)))
        self._known = {id(function) for *_, function in self._originals}

    def note_imports(self) -> None:
        """Remember the library assertions that are in the namespace after an author's cell."""
        self._imported = {
            name: value
            for name, value in self._namespace.items()
            if id(value) in self._known and re.fullmatch(_ASSERTION, name)
        }

    def restore(self, unguarded: Collection[str]) -> list[str]:
        """Put back every function that was replaced, but for `unguarded`. Returns their names."""
        restored = []
        for full_name, owner, name, original in self._originals:
            found = getattr(owner, name, None)
            if found is not original and full_name not in unguarded:
                setattr(owner, name, original)
                if found is not None and self._namespace.get(name) is found:
                    self._namespace[name] = original  # it was imported after it was replaced
                restored.append(full_name)
        for name, original in self._imported.items():
            found = self._namespace.get(name, original)
            if id(found) not in self._known and name not in unguarded:
                self._namespace[name] = original
                restored.append(name)
        return restored


class Kernel(Notebook):
    """A notebook's namespace in which whole cells run. It takes over this process's streams."""

    def __init__(self, imports: Iterable[str]) -> None:
        os.environ.update(_ENVIRONMENT)
        self.shell = ZMQInteractiveShell.fresh()
        super().__init__(self.shell.user_ns)
        sys.stdout = Stream(self.shell.capture, OutputKind.STDOUT)
        sys.stderr = Stream(self.shell.capture, OutputKind.STDERR)
        self.preload([*_ALWAYS_IMPORTED, *imports])
        self._warm_up()

    def preload(self, modules: Iterable[str]) -> None:
        """Import modules now, so that no fork has to. They do not enter the namespace."""
        for module in modules:
            with suppress(Exception, SystemExit):  # the notebook's own import will show the error
                importlib.import_module(module)
        self.shell.capture.take()
        self.comparisons = Comparisons(self.namespace)

    def _warm_up(self) -> None:
        """Do once what would be slow the first time in each fork, such as loading fonts."""
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            self.shell.run_cell("1 / 0", silent=True)
            show = self.shell.display_formatter.format  # type: ignore[union-attr]
            if pandas := sys.modules.get("pandas"):
                show(pandas.DataFrame({"a": [1.0], "b": ["c"]}))
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.plot([0, 1], label="$x^2$")
                pyplot.legend()
                self.shell.events.trigger("post_execute")  # draws the figure, and closes it
        self.shell.capture.take()

    def run_cell(self, place: str, source: str) -> tuple[list[Output], Fault | None]:
        """Run a cell. Returns its outputs, and its exception if it raised one."""
        self.shell.name_next_cell(place)
        task = self._loop.create_task(self._execute(source))
        try:
            error = self._loop.run_until_complete(task)
        except BaseException as interruption:  # it came while the cell was awaiting something
            task.cancel()
            error = interruption
        fault = self.explain(error, "", None) if error is not None else None
        outputs = self.shell.capture.take()
        if error is not None and not any(each.kind is OutputKind.ERROR for each in outputs):
            name, text = type(error).__name__, text_of(error)
            self.shell.capture.fail(name, text, f"{name}: {text}")
            outputs = outputs + self.shell.capture.take()
        return outputs, fault

    async def _execute(self, source: str) -> BaseException | None:
        """Run a cell inside the event loop, as a kernel does whether or not the cell awaits."""
        shell = self.shell
        result: Any
        if python := self._as_coroutine(source):
            result = await shell.run_cell_async(source, True, transformed_cell=python)
            shell.events.trigger("post_execute")
        else:
            result = shell.run_cell(source, store_history=True)
        if result.error_before_exec is not None:
            return result.error_before_exec  # type: ignore[no-any-return]
        return result.error_in_exec  # type: ignore[no-any-return]

    def _as_coroutine(self, source: str) -> str:
        """The cell as Python if it awaits at its top level, and otherwise nothing."""
        if "await" in source or "async" in source:
            with suppress(Exception):  # running the cell will report it
                python: str = self.shell.transform_cell(source)
                if self.shell.should_run_async(source, transformed_cell=python):
                    return python
        return ""
