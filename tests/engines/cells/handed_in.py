"""An assignment whose work is more than one notebook, and the ways in which it gets handed in."""

from typing import NamedTuple

from tests.engines.cells.courses import (
    answer,
    cell,
    changed,
    make_course,
    task,
    tested,
    write_notebook,
)

CONFIG = 'c.Autograde.exclude_overwriting = {"ps": ["shapes.py"]}'
RIGHT, WRONG = "def area(s):\n    return s * s\n", "def area(s):\n    return s + s\n"
OWN_NOTEBOOK = """
import json
cells = json.load(open("b_use.ipynb"))["cells"]
assert "by me" in str(cells[1]["source"])
"""
LIBRARY = [answer("f", "def f(x):\n    return 2 * x"), tested("test_f", "assert f(2) == 4")]
USE = [
    cell("%run a_lib.ipynb"),
    answer("g", "def g(x):  # by me\n    return f(x) + 1"),
    tested("test_g", "assert g(2) == 5"),
    tested("test_module", "from shapes import area\nassert area(3) == 9"),
    tested("test_notebook", OWN_NOTEBOOK),
    task("style", "Be neat.\n=== BEGIN MARK SCHEME ===\nSECRET\n=== END MARK SCHEME ==="),
]
TESTS = ("test_f", "test_g", "test_module", "test_notebook")


def with_g(source):
    return changed(USE, g=f"{source}  # by me", style="Be neat.")


class Work(NamedTuple):
    """A student's files, their score in each of TESTS, and what the TA must be told."""

    files: dict
    scores: tuple = (1, 1, 1, 1)
    doubts: tuple = ()
    meant: dict | None = None  # the files under the names that stock nbgrader needs, if others


NOTEBOOKS = {"a_lib.ipynb": LIBRARY, "b_use.ipynb": changed(USE, style="Be neat.")}
SOLVED = NOTEBOOKS | {"shapes.py": RIGHT}


def renamed(files, scores=(1, 1, 1, 1), **new_names):
    """Work in which the files with these stems were given new names on the way."""
    names = {name: new_names.get(name.partition(".")[0], name) for name in files}
    doubts = tuple(f"Graded {new} as {old}." for old, new in names.items() if new != old)
    return Work({names[name]: files[name] for name in files}, scores, doubts, files)


READING = {
    "b_use.ipynb": with_g("g = lambda x: x * int(open('two.txt').read()) + 1"),
    "two.txt": "2",
}
IMPORTING = {"b_use.ipynb": with_g("from mine import g"), "mine.py": "g = lambda x: 2 * x + 1"}
SERIES = "g = lambda x: 1 + x * sum(int(open(f'day-{n}.txt').read()) for n in (1, 2))"
CLASS = {
    "right": Work(SOLVED),
    "module_missing": Work(NOTEBOOKS, (1, 1, 0, 1), ("shapes.py was not handed in.",)),
    "wrong_module_renamed": renamed(
        SOLVED | {"shapes.py": WRONG}, (1, 1, 0, 1), shapes="shapes (1).py"
    ),
    "all_renamed": renamed(
        SOLVED | IMPORTING,
        a_lib="a_lib-1.ipynb",
        b_use="b_use-1.ipynb",
        shapes="shapes-1.py",
        mine="mine-1.py",
    ),
    "data_renamed": renamed(SOLVED | READING, two="two (1).txt"),
    "own_late_txt": Work(
        SOLVED
        | {
            "b_use.ipynb": with_g("g = lambda x: x * int(open('late.txt').read()) + 1"),
            "late.txt": "2",
        }
    ),
    "numbered_data": Work(
        SOLVED | {"b_use.ipynb": with_g(SERIES), "day-1.txt": "1", "day-2.txt": "1"}
    ),
    "wrong_library": Work(
        SOLVED | {"a_lib.ipynb": changed(LIBRARY, f="f = abs")}, scores=(0, 0, 1, 1)
    ),
    "library_missing": Work(
        {name: SOLVED[name] for name in ("b_use.ipynb", "shapes.py")},
        (0, 0, 1, 1),
        ("a_lib.ipynb was not handed in. It scores 0.",),
    ),
    "own_notebook_differs": Work(
        SOLVED | {"b_use.ipynb": changed(USE, g="g = lambda x: 2 * x + 1")}, (1, 1, 1, 0)
    ),
    "in_a_folder": Work(
        {f"ps/{name}": content for name, content in SOLVED.items()},
        doubts=tuple(f"Graded ps/{name} as {name}." for name in NOTEBOOKS),
        meant=SOLVED,
    ),
}


def course_with(root, work):
    """Make the course, and hand in each student's files."""
    make_course(root, {"a_lib": LIBRARY, "b_use": USE}, {"shapes.py": RIGHT}, CONFIG)
    for student, files in work.items():
        for name, content in files.items():
            path = root / "submitted" / student / "ps" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content)
            else:
                write_notebook(path, content)
    return root
