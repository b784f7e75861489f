"""Writes the zip: the two scripts, one assignment with its drawn examples, and this package."""

import io
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import msgspec

import autograder
from autograder.course.assignment import Assignment, files_under
from autograder.course.releases import encode_releases
from autograder.course.settings import CONFIG_NAME, Course
from autograder.grading.job import Job
from autograder.hooks.gradescope.layout import COURSE, MAY_RUN_UNCONFINED, OUTLINE, TIMEOUT
from autograder.hooks.gradescope.requirements import requirements_for
from autograder.lms.export import write_whole
from autograder.workers.batch import settle_inputs
from autograder.workers.pool import Pool

SCRIPTS = ("setup.sh", "run_autograder")


def write_bundle(
    course: Course, assignment: Assignment, output: Path, unconfined: bool, minutes: int
) -> None:
    """Write the zip, readable by its owner alone, because it holds the solution."""
    with closing(Pool(Job.of(course, assignment, unconfined=True), 1)) as pool:
        outline = settle_inputs(pool, course.private_dir)
    files = {name: Path(__file__).with_name(name).read_bytes() for name in SCRIPTS}
    files |= {f"{COURSE}/{name}": content for name, content in assignment.files().items()}
    files |= {
        f"{COURSE}/{CONFIG_NAME}": course.portable_settings().encode(),
        f"{COURSE}/grading/releases/{assignment.id}.json": encode_releases(assignment.releases),
        OUTLINE: msgspec.msgpack.encode(outline),
        TIMEOUT: b"%d" % minutes,
        "requirements.txt": requirements_for(assignment).encode(),
        "python-version": b"%d.%d" % sys.version_info[:2],
    }
    files |= _package_files()
    if unconfined:
        files[MAY_RUN_UNCONFINED] = b""
    output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(output, _zipped(files))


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
