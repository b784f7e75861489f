"""Packs feedback pages for an LMS: as Moodle's zip of feedback files, or as one folder."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from autograder.errors import UserError
from autograder.gradebook.workspace import write_output
from autograder.lms.export import ExportSummary
from autograder.lms.names import safe_id
from autograder.lms.pairing import pair
from autograder.lms.systems import moodle, read_sheet
from autograder.submission.students import Student

MAX_NAME_CHARACTERS = 40

Pages = Mapping[Student, Path | None]  # of everyone on the roster


def write_folder(output: Path, pages: Pages) -> ExportSummary:
    """Copy each page to a name such as `Lee, Zoë (zlee).html`, which sorts as an LMS's list does.

    A page that an earlier run put there is replaced, or removed if its student has none now.
    """
    if output.suffix == ".zip":
        raise UserError(
            "A zip is for Moodle, and needs --worksheet. For other LMSs, name a folder."
        )
    output.mkdir(mode=0o700, parents=True, exist_ok=True)
    ids = {safe_id(student.id) for student in pages}
    for old in output.glob("*.html"):
        if (found := re.fullmatch(r".*\((.+)\)", old.stem)) and found[1] in ids:
            old.unlink()
    export = ExportSummary()
    for student, page in pages.items():
        if page:
            name = ", ".join(filter(None, map(_plain, (student.last_name, student.first_name))))
            id = safe_id(student.id)
            write_output(output / f"{name or id} ({id}).html", page.read_bytes(), private=True)
            export.filled.append(student.id)
    return export


def write_moodle_zip(
    output: Path, pages: Pages, worksheet: Path, aliases: Mapping[str, str], assignment_id: str
) -> ExportSummary:
    """Write the zip for "Upload multiple feedback files", with the worksheet's participants."""
    sheet = read_sheet(worksheet)
    if not isinstance(sheet, moodle.Worksheet):
        raise UserError(f"{worksheet.name} is not Moodle's grading worksheet of an assignment.")
    if output.is_file() and not _is_earlier_zip(output):
        raise UserError(f"{output} exists, and is no earlier zip of feedback. Choose another name.")
    people = {
        student: person for person, student in pair(sheet.people()[0], [*pages], aliases).items()
    }
    export, content = ExportSummary(), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for student, page in pages.items():
            if page and (person := people.get(student)):
                # Moodle takes what follows the first underscore for the number.
                name = _plain(f"{person.first_name} {person.last_name}") or moodle.ANONYMOUS
                folder = f"{name}_{person.participant}_assignsubmission_file"
                archive.writestr(f"{folder}/{assignment_id}-feedback.html", page.read_bytes())
                export.filled.append(student.id)
            elif page:
                reason = f"has no row in {worksheet.name} that is clearly theirs"
                export.held_back.append((student.id, reason))
    write_output(output, content.getvalue(), private=True)
    return export


def _is_earlier_zip(path: Path) -> bool:
    """Tell our own zip from any other file, such as the download of the students' work."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith("-feedback.html") for name in archive.namelist())


def _plain(name: str) -> str:
    """Keep a name's letters, digits, hyphens and apostrophes, which any file's name can hold."""
    return " ".join(re.findall(r"(?:[^\W_]|['-])+", name))[:MAX_NAME_CHARACTERS].strip()
