"""Writes the zip's requirements.txt, so that it installs on any Python that we support.

Gradescope's default image is Ubuntu 22.04, whose newest Python is 3.11. The instructor's may be
newer, with libraries that 3.11 cannot install.
"""

from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from autograder.course.assignment import Assignment
from autograder.distribution import DISTRIBUTION

PYTHON_MINORS = range(11, 30)
NOT_NEEDED = {"nbgrader"}  # Gradescope keeps the grades


def requirements_for(assignment: Assignment) -> str:
    """List our own libraries at the versions in use here, and any that the assignment lists."""
    own_file = assignment.secret / "requirements.txt"
    own = own_file.read_text(encoding="utf-8-sig") if own_file.is_file() else ""
    ours = [
        each
        for each in map(Requirement, metadata.requires(DISTRIBUTION) or [])
        if canonicalize_name(each.name) not in NOT_NEEDED and "extra" not in str(each.marker)
    ]
    return "".join(f"{line}\n" for each in ours for line in _lines_for(each)) + own


def _lines_for(requirement: Requirement) -> Iterator[str]:
    """Pin a library wherever that version installs, and give its range for older Pythons."""
    name, allowed = requirement.name, requirement.specifier
    try:
        installed = metadata.distribution(name)
    except metadata.PackageNotFoundError:  # a library for Linux, and this is not Linux
        yield f"{name}{allowed}"
        return
    pin = f"{name}=={installed.version.partition('+')[0]}"  # indexes have no local builds
    pythons = SpecifierSet(",".join(installed.metadata.get_all("Requires-Python", [])))
    oldest = next(minor for minor in PYTHON_MINORS if f"3.{minor}.0" in pythons)
    if oldest == PYTHON_MINORS[0]:
        yield pin
    else:
        yield f'{pin}; python_version >= "3.{oldest}"'
        yield f'{name}{allowed}; python_version < "3.{oldest}"'
