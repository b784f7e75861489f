"""Writes the zip's requirements.txt, so that it installs on any Python that we support.

Gradescope's default image is Ubuntu 22.04, whose newest Python is 3.11. The instructor's may be
newer, with libraries that 3.11 cannot install.
"""

import re
from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from autograder.course.assignment import Assignment
from autograder.course.imports import libraries_for_grading
from autograder.distribution import DISTRIBUTION

PYTHON_MINORS = range(11, 30)
NOT_NEEDED = {"nbgrader"}  # Gradescope keeps the grades


def requirements_for(assignment: Assignment) -> str:
    """List our libraries and the assignment's, at the versions in use here.

    The author's own requirements.txt is added, and a library that it names is left to it.
    """
    own_file = assignment.secret / "requirements.txt"
    own = own_file.read_text(encoding="utf-8-sig") if own_file.is_file() else ""
    listed = NOT_NEEDED.union(map(canonicalize_name, re.findall(r"(?m)^\s*(\w[\w.-]*)", own)))
    lines: list[str] = []
    for requirement in (*_our_requirements(), *_imported_by(assignment)):
        if (name := canonicalize_name(requirement.name)) not in listed:
            listed.add(name)
            lines += _lines_for(requirement)
    return "".join(f"{line}\n" for line in lines) + own


def _our_requirements() -> list[Requirement]:
    declared = map(Requirement, metadata.requires(DISTRIBUTION) or [])
    return [each for each in declared if "extra" not in str(each.marker)]


def _imported_by(assignment: Assignment) -> list[Requirement]:
    providers = metadata.packages_distributions()
    modules = libraries_for_grading(assignment)
    return [Requirement(name) for module in modules for name in providers.get(module, ())]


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
