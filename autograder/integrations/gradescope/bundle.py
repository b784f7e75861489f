"""Writes the zip: the two scripts, one assignment with its drawn examples, and this package.

Its requirements.txt must install on any Python that we support. Gradescope's default image is
Ubuntu 22.04, whose newest Python is 3.11. The instructor's may be newer, with libraries that 3.11
cannot install.
"""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import autograder
from autograder.assignment.lesson import Lesson
from autograder.assignment.model import files_under
from autograder.assignment.releases import encode_releases
from autograder.distribution import DISTRIBUTION
from autograder.engines.job import Job
from autograder.gradebook.workspace import write_output
from autograder.integrations.gradescope.layout import COURSE, MAY_RUN_UNCONFINED, OUTLINE, TIMEOUT
from autograder.settings.course import CONFIG_NAME, Course
from autograder.workers.batch import load_inputs
from autograder.workers.pool import Pool

PYTHON_MINORS = range(11, 30)
NOT_NEEDED = {"nbgrader"}  # Gradescope keeps the grades


def requirements_for(assignment: Lesson) -> str:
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


def _imported_by(assignment: Lesson) -> list[Requirement]:
    providers = metadata.packages_distributions()
    modules = assignment.libraries()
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


SCRIPTS = ("setup.sh", "run_autograder")


def write_bundle(
    course: Course, assignment: Lesson, output: Path, unconfined: bool, minutes: int
) -> None:
    """Write the zip, readable by its owner alone, because it holds the solution."""
    with closing(Pool(Job.of(course, assignment, unconfined=True), 1)) as pool:
        inputs = load_inputs(pool, course.private_dir)
    files = {name: Path(__file__).with_name(name).read_bytes() for name in SCRIPTS}
    files |= {f"{COURSE}/{name}": content for name, content in assignment.files().items()}
    files |= {
        f"{COURSE}/{CONFIG_NAME}": course.portable_settings(assignment.id).encode(),
        f"{COURSE}/grading/releases/{assignment.id}.json": encode_releases(assignment.releases),
        OUTLINE: msgspec.msgpack.encode(inputs),
        TIMEOUT: b"%d" % minutes,
        "requirements.txt": requirements_for(assignment).encode(),
        "python-version": b"%d.%d" % sys.version_info[:2],
    }
    files |= _package_files()
    if unconfined:
        files[MAY_RUN_UNCONFINED] = b""
    output.parent.mkdir(parents=True, exist_ok=True)
    write_output(output, _zipped(files), private=True)


def _package_files() -> dict[str, bytes]:
    package = Path(autograder.__file__).parent
    return {
        f"package/{path.relative_to(package.parent).as_posix()}": path.read_bytes()
        for path in files_under(package)
    }


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            mode = 0o100755 if name in SCRIPTS else 0o100644
            entry.external_attr = mode << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()
