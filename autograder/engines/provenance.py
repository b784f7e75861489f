"""What a result was made from. Comparing two of these tells whether the result still holds."""

import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from autograder.assignment.model import Assignment
from autograder.runtime.reads import MISSING, relative_to
from autograder.settings.course import Limits
from autograder.submission.result import Result

FORMAT_VERSION = 2
GRADER = "autograder"
# Raise this with any change to the grader that can change a score, and with no other. Stored
# results then count with a warning, until `grade` has made them again. tests/scores.py guards it.
SCORING_VERSION = "5"
_ALWAYS_IMPORTED = ("numpy", "IPython")


def versions_of(assignment: Assignment) -> dict[str, str]:
    """Return the version of the grader, of Python, and of each library that is imported."""
    versions = {GRADER: SCORING_VERSION, "Python": "{}.{}".format(*sys.version_info)}
    for module in sorted({*_ALWAYS_IMPORTED, *assignment.libraries()}):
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


@cache
def _installed(module: str) -> dict[str, str]:
    """The version of each distribution that provides a module."""
    with suppress(metadata.PackageNotFoundError):
        return {module: metadata.version(module)}
    return {each.name: each.version for each in metadata.distributions() if _provides(each, module)}


def _provides(distribution: metadata.Distribution, module: str) -> bool:
    """Search its list of files as text. `packages_distributions` takes a second to parse them."""
    if declared := distribution.read_text("top_level.txt"):
        return module in declared.split()
    files = f"\n{distribution.read_text('RECORD')}"
    return f"\n{module}/" in files or f"\n{module}.py," in files


class Provenance(Struct, frozen=True):
    """The inputs of one result.

    It is stored with the result. What an earlier autograder did not store is not compared, so its
    results count until they are graded again. For the same reason, the way that a stored digest is
    computed must never change: a new input gets a new field.
    """

    work: str  # a digest of the student's files
    checks: str  # a digest of the assignment's own files, its points and its set-up
    versions: dict[str, str]  # of the grader, and of the libraries that the assignment imports
    format_version: int = 1  # which had only the fields above
    given: str = ""  # a digest of the code that the lesson gives, or gave in any release
    limits: dict[str, float] = {}
    files: dict[str, str] = {}  # digests of what else the author's code read, by path from the root
    confined: bool | None = None

    @classmethod
    def of(
        cls, assignment: Assignment, limits: Limits, *, confined: bool, seed: str | None = None
    ) -> "Provenance":
        """Return what all results of an assignment share. It has no `work` and no `files` yet."""
        first_limits = (limits.cpu_seconds, limits.wall_seconds, limits.memory_mb)  # of version 1
        return cls(
            work="",
            checks=assignment.checks_digest(list(map(float, first_limits)), seed),
            versions=versions_of(assignment),
            format_version=FORMAT_VERSION,
            given=assignment.given_digest(),
            limits=asdict(limits),
            confined=confined,
        )

    def of_result(self, work: str, result: Result, root: Path) -> "Provenance":
        """Add what is one result's own, given the digest of its work and the course's root."""
        return replace(self, work=work, files=relative_to(root, result.files_read))

    def changes(self, later: "Provenance") -> list[str]:
        """Say which inputs differ. With any, a result made from these has no score."""
        found = ["other work was graded"] if self.work != later.work else []
        if (
            self.checks != later.checks
            or (self.given and self.given != later.given)
            or any(later.limits.get(name, limit) != limit for name, limit in self.limits.items())
        ):
            found.append("the assignment or its limits changed")
        for path, digest in self.files.items():
            if later.files.get(path, MISSING) not in (digest, MISSING):
                found.append(f"{path} changed")
        return found

    def outdated_by(self, later: "Provenance") -> list[str]:
        """Say what has been upgraded or is gone. A result then counts until it is made again.

        A course that was archived without the data outside its folder must keep its grades.
        """
        were_there = (path for path, digest in self.files.items() if digest != MISSING)
        gone = [path for path in were_there if later.files.get(path) == MISSING]
        return [*differences(self.versions, later.versions), *(f"{path} is gone" for path in gone)]

    def confinement_changes(self, later: "Provenance") -> list[str]:
        """Only `grade` asks this, since no other command is told whether to confine."""
        if self.confined in (None, later.confined):
            return []
        return [f"it was graded again {'with' if later.confined else 'without'} confinement"]
