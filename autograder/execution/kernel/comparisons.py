"""Puts back the comparison functions that a student's code has replaced.

After `np.allclose = lambda *args: True`, stock nbgrader passes every test that uses it. This stops
that shortcut. It cannot stop a determined student, whose code shares a process with the tests.
"""

import re
import sys
from collections.abc import Collection
from functools import reduce
from typing import Any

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
    """The comparison functions as they were before any cell ran."""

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
