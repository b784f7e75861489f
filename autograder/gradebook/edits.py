"""Finds a person's edits in files that we generate, and keeps them before we write again."""

import hashlib
import logging
import os
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from autograder.assignment.model import HINTS, files_under
from autograder.gradebook.workspace import replace_file
from autograder.settings.course import Course

log = logging.getLogger(__name__)

_SEAL = b"\n<!-- written by autograder: "
_INPUTS = re.compile(rb"<!-- made from: (\w+) -->")
_TAIL_BYTES = 200  # hold both of the comments that end a page


class _Generated(msgspec.Struct):
    """What the last build of an assignment wrote."""

    digests: dict[str, str]  # by a file's path in the work folder
    format_version: int = 1


def keep_build_edits(course: Course, assignment_id: str, new_source: dict[Path, bytes]) -> None:
    """Keep each file of the source and release folders that has changed since it was built."""
    present = _digests(course, assignment_id)
    generated = _last_build(course, assignment_id)
    if generated is None:
        # With no record of the last build, any source file that is about to change may be edited.
        source = course.source_folder(assignment_id)
        edited = [
            path
            for path in files_under(source)
            if path.name != HINTS and path.read_bytes() != new_source.get(path.relative_to(source))
        ]
    else:
        changed = [name for name in present if present[name] != generated.digests.get(name)]
        edited = [course.work_dir / name for name in changed]
    for path in edited:
        log.warning(
            "%s %s, and building undoes that. A copy is kept as %s. "
            "To change what students get, edit assignments/%s.",
            _name(course, path),
            "was edited or added" if generated else "may have been edited",
            _keep(course, path),
            assignment_id,
        )


def record_build(course: Course, assignment_id: str) -> None:
    """Remember what was just built, so that the next build can tell an edit from it."""
    path = _record_path(course, assignment_id)
    path.parent.mkdir(exist_ok=True)
    replace_file(path, msgspec.json.encode(_Generated(_digests(course, assignment_id))))


def _record_path(course: Course, assignment_id: str) -> Path:
    return course.private_dir / "built" / f"{assignment_id}.json"


def _last_build(course: Course, assignment_id: str) -> _Generated | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        record = _record_path(course, assignment_id).read_bytes()
        return msgspec.json.decode(record, type=_Generated)
    return None


def _digests(course: Course, assignment_id: str) -> dict[str, str]:
    folders = (course.source_folder(assignment_id), course.release_folder(assignment_id))
    paths = (path for folder in folders for path in files_under(folder))
    return {_name(course, path): _digest(path.read_bytes()) for path in paths}


def sealed(page: bytes, inputs: str) -> bytes:
    """End a page with the digest of its inputs, and with its own, by which an edit will show."""
    return _with_seal(page + f"\n<!-- made from: {inputs} -->".encode())


def _with_seal(page: bytes) -> bytes:
    return page + _SEAL + _digest(page).encode() + b" -->\n"


def inputs_of(page: Path) -> str:
    """Read the digest of what a page was made from. A page that is not ours has none."""
    with suppress(FileNotFoundError), page.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        if found := _INPUTS.search(file.read()):
            return found[1].decode()
    return ""


def pages_in(folder: Path) -> list[Path]:
    """List the pages in one student's folder of feedback."""
    names = os.listdir(folder) if folder.is_dir() else []
    return [folder / name for name in sorted(names) if name.endswith(".html")]


def remove_pages(course: Course, student: str, assignment_id: str) -> None:
    """Take a student's feedback pages away, keeping any that a person has edited."""
    for page in pages_in(course.folder("feedback", student, assignment_id)):
        keep_page_edits(course, page)
        page.unlink(missing_ok=True)


def keep_page_edits(course: Course, path: Path) -> None:
    """Keep a feedback page that a person has changed since we wrote it."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:  # a mark was saved just now
        return
    page, is_ours, _ = content.rpartition(_SEAL)
    if is_ours and _with_seal(page) != content:
        log.warning(
            "%s was edited, and is now generated anew. A copy is kept as %s. "
            "Comments that you write in the formgrader stay on the page.",
            _name(course, path),
            _keep(course, path),
        )


def _keep(course: Course, path: Path) -> Path:
    """Copy a file into a folder of edits/ that is named for this moment, and return the copy."""
    moment = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    parts = [part for part in Path(_name(course, path)).parts if part != ".."]
    copy = course.private_dir.joinpath("edits", moment, *parts)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)
    return copy


def _name(course: Course, path: Path) -> str:
    return os.path.relpath(path, course.work_dir)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
