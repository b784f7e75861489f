"""Writes the zip: the two scripts, one assignment with its drawn inputs, and this package."""

import io
import sys
import zipfile
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path

import msgspec
from packaging.requirements import Requirement

import autograder
from autograder.course.assignment import Assignment, files_under
from autograder.course.settings import CONFIG_NAME, Course
from autograder.distribution import DISTRIBUTION
from autograder.grading.job import Job
from autograder.workers.batch import kept_inputs, settle_inputs
from autograder.workers.pool import Pool

MAY_RUN_UNCONFINED = "may-run-unconfined"


def write_bundle(course: Course, assignment: Assignment, output: Path, unconfined: bool) -> None:
    job = Job.of(course, assignment, unconfined=True)
    with closing(Pool(job, 1)) as pool:
        outline = settle_inputs(pool, course.work_dir)
    here, package = Path(__file__).parent, Path(autograder.__file__).parent
    files = {name: (here / name).read_bytes() for name in ("setup.sh", "run_autograder")}
    scripts = set(files)
    files |= {f"course/{name}": content for name, content in assignment.files().items()}
    files |= {
        f"course/{CONFIG_NAME}": course.portable_settings().encode(),
        kept_inputs(Path("course/grading"), job).as_posix(): msgspec.msgpack.encode(outline),
        "requirements.txt": _requirements(assignment).encode(),
        "python-version": b"%d.%d" % sys.version_info[:2],
    }
    for path in files_under(package):
        files[f"package/{path.relative_to(package.parent).as_posix()}"] = path.read_bytes()
    if unconfined:
        files[MAY_RUN_UNCONFINED] = b""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.touch(0o600)
    output.write_bytes(content.getvalue())


def _requirements(assignment: Assignment) -> str:
    """Our own libraries at the versions in use here, and any that the assignment lists."""
    lines = []
    for each in map(Requirement, metadata.requires(DISTRIBUTION) or []):
        if each.name != "nbgrader" and "extra" not in str(each.marker):
            version = str(each.specifier)
            with suppress(metadata.PackageNotFoundError):
                version = f"=={metadata.version(each.name)}"
            lines.append(f"{each.name}{version}\n")
    own = assignment.secret / "requirements.txt"
    return "".join(lines) + (own.read_text(encoding="utf-8-sig") if own.is_file() else "")
