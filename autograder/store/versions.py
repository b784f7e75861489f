"""The versions of what a score depends on besides the course: the grader, Python and libraries."""

import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

GRADER = "autograder"
# The grader is known by a digest of these folders, since its version number misses a mend that
# was installed from a checkout. The other folders only store or show results.
_DECIDING_FOLDERS = (
    "values",
    "checks",
    "course",
    "execution",
    "sandbox",
    "suite",
    "diagnosis",
    "grading",
)
_ALWAYS_IMPORTED = ("numpy", "IPython")
# No parser, because a notebook's cells may hold magics, and its stubs may be incomplete.
_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+(.+))", re.M
)


def versions_for(sources: Iterable[str], own_modules: Iterable[str] = ()) -> dict[str, str]:
    """Return the version of the grader, of Python, and of each library that the sources import."""
    modules = {module for source in sources for module in _imported_by(source)}
    libraries = modules - sys.stdlib_module_names - {GRADER, *own_modules}
    versions = {GRADER: _grader_digest(), "Python": "{}.{}".format(*sys.version_info)}
    for module in sorted(libraries.union(_ALWAYS_IMPORTED)):
        versions |= _installed(module)
    return versions


def differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """Say what has been upgraded, installed or removed."""
    found = []
    for name in sorted(before.keys() | now.keys()):
        old, new = before.get(name, "none"), now.get(name, "none")
        if old != new:
            found.append(
                f"{name} changed" if name == GRADER else f"{name} went from {old} to {new}"
            )
    return found


def _imported_by(source: str) -> list[str]:
    modules = []
    for package, listed in _IMPORT.findall(source):
        modules += [package] if package else re.findall(r"(?:^|,)\s*(\w+)", listed)
    return modules


@cache
def _installed(module: str) -> dict[str, str]:
    """The version of each distribution that provides a module."""
    with suppress(metadata.PackageNotFoundError):
        return {module: metadata.version(module)}
    return {name: metadata.version(name) for name in _distributions().get(module, [])}


# This reads every installed package's list of files, so it is only for names such as sklearn.
_distributions = cache(metadata.packages_distributions)


@cache
def _grader_digest() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for folder in _DECIDING_FOLDERS:
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
