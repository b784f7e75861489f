"""Which files get their names back."""

import pytest

from autograder.submission.scan import NeededFiles

CODE = "import mine\nread('data.csv', 'lab-2.txt', 'a.tar.gz', 'given.csv', 'log.txt', 'log-1.txt')"
NEEDED = NeededFiles(CODE, asked_for=["shapes.py"], provided=["given.csv"])


@pytest.mark.parametrize(
    ("name", "original"),
    [
        ("shapes-1.py", "shapes.py"),
        ("shapes (12).py", "shapes.py"),
        ("shapes(1).py", "shapes.py"),
        ("shapes 2.py", "shapes.py"),
        ("shapes-Copy1.py", "shapes.py"),
        ("shapes (1)-2.py", "shapes.py"),
        ("work-1/shapes-1.py", "work-1/shapes.py"),
        ("mine-1.py", "mine.py"),
        ("data (1).csv", "data.csv"),
        ("lab-2-1.txt", "lab-2.txt"),
        ("a (1).tar.gz", "a.tar.gz"),
        ("a.tar-1.gz", "a.tar.gz"),
    ],
)
def test_a_needed_file_is_found_under_its_new_name(name, original):
    assert NEEDED.renamed_among([name]) == ({original: name}, [])


@pytest.mark.parametrize(
    "names",
    [
        ["day-1.csv", "day-2.csv"],
        ["data-2024.csv"],
        ["data.csv", "data-1.csv"],
        ["given-1.csv"],
        ["log-1.txt"],
        ["min-1.py"],
    ],
)
def test_other_numbers_belong_to_the_name(names):
    assert NEEDED.renamed_among(names) == ({}, [])


def test_the_highest_number_counts():
    renamed, unread = NEEDED.renamed_among(["shapes-10.py", "shapes-9.py"])
    assert renamed == {"shapes.py": "shapes-10.py"}
    assert unread == ["Graded shapes-10.py, and not shapes-9.py."]
