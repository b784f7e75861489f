"""A simulated class, and the files that each LMS would hand out for it."""

import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from autograder.lms import collect_download
from tests.gradebook.term import opened

# id: first name, last name. One has a leading zero, one an underscore; the last submits nothing.
CLASS = {
    "zsample": ("Zoë", "O'Sample"),
    "007": ("Bo", "Mock"),
    "c_dummy": ("Cy", "de Dummy"),
    "absent": ("Di", "Placeholder"),
}


@dataclass(frozen=True)
class Sample:
    lms: str
    column: str
    template: str  # the sheet, out of 10 points, with a %s for each student's grade
    entry: Callable[[str, int], str]  # a student's id and place -> their notebook's path in the zip
    extras: tuple[str, ...] = ()

    def sheet(self, grades: Mapping[str, str] | None = None) -> str:
        """The grade sheet, which is the roster too."""
        return self.template % tuple((grades or {}).get(student, "") for student in CLASS)

    def write_sheet(self, path: Path) -> Path:
        path.write_bytes(self.sheet().encode())
        return path

    def write_download(self, path: Path, work: Mapping[str, str | bytes]) -> Path:
        """A zip in which each student of `work` handed in that content as hw1.ipynb."""
        files = {self.entry(each, list(CLASS).index(each)): work[each] for each in work}
        return write_zip(path, files | dict.fromkeys(self.extras, "simulated"))


def notebook(code: str) -> str:
    cell = {"cell_type": "code", "source": code, "metadata": {}, "outputs": []}
    cells = [cell | {"execution_count": None}]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def write_zip(path: Path, files: Mapping[str, str | bytes]) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def _full_name(student: str) -> str:
    return " ".join(CLASS[student])


def _canvas_entry(student: str, place: int) -> str:
    first, last = CLASS[student]
    name = "".join(filter(str.isalpha, last + first)).lower()
    late = "_LATE" if student == "007" else ""
    return f"{name}{late}_{40321 + place}_{9876540 + place}_hw1.ipynb"


CANVAS = Sample(
    "Canvas",
    "HW1",
    "Student,ID,SIS User ID,SIS Login ID,Section,HW1 (55012),HW2 (55013),Current Score\n"
    ",,,,,Manual Posting,,\n"
    "    Points Possible,,,,,10.00,5.00,(read only)\n"
    '"O\'Sample, Zoë",40321,S0012,zsample,ML-01,%s,4.50,90.00\n'
    '"Mock, Bo",40322,S0013,007,ML-01,%s,EX,\n'
    '"de Dummy, Cy",40323,S0014,c_dummy,ML-01,%s,,\n'
    '"Placeholder, Di",40324,S0015,absent,ML-01,%s,,\n'
    '"Student, Test",40999,,0a1b2c,ML-01,,,\n',
    _canvas_entry,
)
MOODLE = Sample(
    "Moodle",
    "Grade",
    '\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade",'
    '"Grade can be changed","Last modified (submission)","Last modified (grade)",'
    '"Feedback comments"\n'
    '"Participant 73105","Zoë O\'Sample",zsample@example.edu,Submitted,%s,10.00,Yes,-,-,'
    '"Two\nlines, ""quoted"""\n'
    '"Participant 73106","Bo Mock",007@example.edu,Submitted,%s,10.00,Yes,-,-,\n'
    '"Participant 73107","Cy de Dummy",c_dummy@example.edu,Submitted,%s,10.00,Yes,-,-,\n'
    '"Participant 73108","Di Placeholder",absent@example.edu,"No submission",%s,10.00,Yes,-,-,\n',
    lambda student, place: f"{_full_name(student)}_{73105 + place}_assignsubmission_file/hw1.ipynb",
)
BLACKBOARD = Sample(
    "Blackboard",
    "HW_1",
    '"Last Name","First Name","Username","Student ID","Last Access","Availability",'
    '"HW_1 [Total Pts: 10 Score] |123456"\r\n'
    '"O\'Sample","Zoë","zsample","S0012","2026-02-03 23:41:07","Yes","%s"\r\n'
    '"Mock","Bo","007","S0013","2026-02-03 23:41:07","Yes","%s"\r\n'
    '"de Dummy","Cy","c_dummy","S0014","2026-02-03 23:41:07","Yes","%s"\r\n'
    '"Placeholder","Di","absent","S0015","","Yes","%s"\r\n',
    lambda student, place: f"HW_1_{student}_attempt_2026-02-03-23-41-0{place}_hw1.ipynb",
    extras=("HW_1_zsample_attempt_2026-02-03-23-41-00.txt",),
)
BRIGHTSPACE = Sample(
    "Brightspace",
    "HW1",
    "OrgDefinedId,Username,Last Name,First Name,HW1 Points Grade <Numeric MaxPoints:10>,"
    "End-of-Line Indicator\r\n"
    "#S0012,#zsample,O'Sample,Zoë,%s,#\r\n"
    "#S0013,#007,Mock,Bo,%s,#\r\n"
    "#S0014,#c_dummy,de Dummy,Cy,%s,#\r\n"
    "#S0015,#absent,Placeholder,Di,%s,#\r\n",
    lambda student, place: (
        f"{10432 + place}-88211 - {_full_name(student)} - Feb 3, 2026 12{place} PM/hw1.ipynb"
    ),
    extras=("index.html",),
)
SAMPLES = (CANVAS, MOODLE, BLACKBOARD, BRIGHTSPACE)


def collect_into(course, source, students, **options):
    """Collect a download of the assignment hw1."""
    with opened(course) as book:
        return collect_download(source, book, "hw1", students, **options)
