import json
import os
import pickle

import msgspec
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from autograder.assignment.lesson import load_lesson
from autograder.settings.course import load_course
from autograder.source import notebooks
from autograder.source.notebooks import Unreadable
from autograder.submission import model as reader
from autograder.submission.loading import read_folder
from autograder.submission.model import parse, read_file
from autograder.workflow.simulated import filled_in
from tests.sandbox.classroom import BASE, LESSON, RIGHT, STUBS, cells, code, notebook, saved
from tests.support import HW
from tests.support import RIGHT as ANSWERS

quick = settings(max_examples=150, deadline=None, database=None, suppress_health_check=["too_slow"])
text = st.text(st.characters() | st.sampled_from("\ud800\r\n\0"), max_size=8)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner) | st.dictionaries(st.just("nbgrader") | text, inner),
    max_leaves=3,
)
any_cell = st.fixed_dictionaries(
    {"cell_type": st.just("code") | anything, "source": text | st.lists(text) | anything},
    optional=dict.fromkeys(["id", "metadata", "attachments"], anything),
)
SMALL = saved([code("x = 1")])
UNTOUCHED = notebook(**STUBS)
PARTLY = notebook(sigmoid=STUBS["sigmoid"])


def assert_usable_or_refused(content, filename):
    try:
        submission = parse(content, filename, "ada")
    except Unreadable as problem:
        assert filename in str(problem)
        return
    assert pickle.loads(pickle.dumps(submission)).student == "ada"
    for cell in submission.cells:
        assert cell.kind in ("code", "markdown")
        assert b"\r" not in cell.source.encode()


@seed(1)
@quick
@given(st.binary(), st.integers(0, len(SMALL)), st.sampled_from(["a.ipynb", "a.py"]))
def test_any_bytes_are_read_or_refused(data, at, filename):
    for content in (data, SMALL[:at] + data, SMALL[:at] + data + SMALL[at:]):
        assert_usable_or_refused(content, filename)


@seed(2)
@quick
@given(anything | st.fixed_dictionaries({"cells": st.lists(any_cell | anything, max_size=3)}))
def test_any_json_is_read_or_refused(value):
    assert_usable_or_refused(json.dumps(value).encode(), "a.ipynb")


@seed(3)
@settings(quick, max_examples=50)
@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_code_is_read_as_it_was_saved(source, encoding):
    source = source.replace("\r", "")
    cell = {"cell_type": "code", "source": source.splitlines(keepends=True)}
    content = json.dumps({"cells": [cell]}, ensure_ascii=False).encode(encoding)
    assert [cell.source for cell in parse(content, "a.ipynb", "ada").code] == [source]


def deep(depth):
    return b'{"cells": [], "metadata": %b%b}' % (b"[" * (depth - 1), b"]" * (depth - 1))


@pytest.mark.parametrize(
    ("make", "limit", "reason"),
    [
        (deep, notebooks.MAX_JSON_DEPTH, "nested more than 100 deep"),
        (lambda n: saved([{}] * n), notebooks.MAX_CELLS, "2,000 cells"),
        (lambda n: saved([code("#" * n)]), reader.MAX_CODE_CHARACTERS, "1,000,000 characters"),
        (
            lambda n: b'{"cells": [], "a": [%b0]}' % (b"0," * (n - 4)),
            notebooks.MAX_JSON_ITEMS,
            "items",
        ),
        (SMALL.ljust, notebooks.MAX_FILE_MB * 2**20, "limit of 50 MB"),
    ],
    ids=["depth", "cells", "code", "items", "size"],
)
def test_the_limits_of_a_notebook(make, limit, reason):
    assert parse(make(limit), "a.ipynb", "ada").student == "ada"
    with pytest.raises(Unreadable, match=reason):
        parse(make(limit + 1), "a.ipynb", "ada")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b" \n", "is empty"),
        (SMALL[:-9], "cut short"),
        (b"PK\3\4\0\0\0\0", "not a text file"),
        (b"<!DOCTYPE html>", "no notebook"),
        (b'{"worksheets": []}', "no list of cells"),
        (b'{"cells": [{"source": [1]}]}', "Cell 1 of a.ipynb is damaged"),
        (b"[" * 10**6, "nested more than"),
        (b"1" * 10**6, "no notebook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_has_its_reason(content, reason):
    with pytest.raises(Unreadable, match=reason):
        parse(content, "a.ipynb", "ada")


def sparse(path, size):
    path.touch()
    os.truncate(path, size)


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.ipynb", lambda path: sparse(path, 2**36), "larger than the limit"),
        ("a.ipynb", os.mkfifo, "not an ordinary file"),
        ("a.pdf", lambda path: path.write_bytes(SMALL), "neither a notebook"),
    ],
)
def test_some_files_are_refused_unread(tmp_path, name, make, reason):
    make(tmp_path / name)
    with pytest.raises(Unreadable, match=reason):
        read_file(tmp_path / name, "ada")


def left_over(submission):
    return (*submission.ta_notes, *submission.unread, *submission.rivals)


@pytest.fixture
def hand_in(tmp_path):
    def read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return read_folder(tmp_path, "ada", LESSON)

    return read


@pytest.mark.parametrize(
    "others",
    [
        {"gradient_descent.ipynb": UNTOUCHED},
        {"lab2.ipynb": saved([code("def kmeans(X): pass")])},
        {"z copy.ipynb": notebook()},
        {".ipynb_checkpoints/mine-checkpoint.ipynb": PARTLY, "__MACOSX/mine.ipynb": b"\0"},
        {"test_visible.py": BASE.encode(), "__init__.py": b"", "notes.pdf": b"%PDF"},
    ],
    ids=["release", "another assignment", "copy", "hidden files", "other files"],
)
def test_the_notebook_that_answers_is_taken(hand_in, others):
    submission = hand_in({"mine.ipynb": notebook(), **others})
    assert (submission.filename, left_over(submission)) == ("mine.ipynb", ())


def test_the_ta_is_told_of_a_second_answer(hand_in):
    submission = hand_in({"old/a.ipynb": PARTLY, "b.ipynb": notebook()})
    assert (submission.filename, list(submission.rivals)) == ("b.ipynb", ["old/a.ipynb"])


def test_the_ta_is_told_of_a_damaged_second_notebook(hand_in):
    (doubt,) = hand_in({"a.ipynb": PARTLY, "final.ipynb": notebook()[:99]}).unread
    assert doubt.startswith("Graded a.ipynb. final.ipynb is cut short")


def test_the_untouched_release_does_not_stand_in_for_a_damaged_answer(hand_in):
    with pytest.raises(Unreadable, match=r"mine\.ipynb is cut short"):
        hand_in({"gradient_descent.ipynb": UNTOUCHED, "mine.ipynb": notebook()[:99]})


def test_a_stub_below_the_answer_does_not_hide_it(hand_in):
    both = saved([*cells(), *map(code, STUBS.values())])
    assert hand_in({"gradient_descent.ipynb": UNTOUCHED, "b.ipynb": both}).filename == "b.ipynb"


def test_answers_imported_from_a_python_file_count_for_the_notebook(hand_in):
    module = "\n".join(list(RIGHT.values())[1:])
    content = saved([code("from mine import *"), code(RIGHT["sigmoid"])])
    submission = hand_in({"a.ipynb": content, "mine.py": module.encode()})
    assert (submission.filename, left_over(submission)) == ("a.ipynb", ())
    assert submission.modules == {"mine.py": module}


def test_file_names_need_not_be_utf8(hand_in):
    files = {"a\udce9.ipynb": notebook(), "b\udce9.ipynb": PARTLY, "\udce9.py": b"x = 1"}
    submission = hand_in(files)
    assert (submission.filename, list(submission.rivals)) == ("a?.ipynb", ["b?.ipynb"])
    assert b"?.py" in msgspec.json.encode(submission.modules)


def test_links_are_not_followed(tmp_path):
    (tmp_path / "bob.ipynb").write_bytes(notebook())
    (folder := tmp_path / "ada").mkdir()
    (folder / "a.ipynb").symlink_to(tmp_path / "bob.ipynb")
    (folder / "up").symlink_to(tmp_path)
    with pytest.raises(Unreadable, match="No notebook or Python file"):
        read_folder(folder, "ada", LESSON)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({f"{n}.py": b"pass" for n in range(51)}, "more than 50"),
        ({"a.ipynb": notebook(), "b.py": b"#" * 999_999}, "Python files beside it, is past"),
    ],
    ids=["files", "code"],
)
def test_the_limits_of_a_folder(hand_in, files, reason):
    with pytest.raises(Unreadable, match=reason):
        hand_in(files)


def test_a_folder_that_is_too_large_or_gone_is_unreadable(tmp_path):
    for number in range(5):
        sparse(tmp_path / f"{number}.ipynb", 45 * 2**20)
    with pytest.raises(Unreadable, match="limit of 200 MB"):
        read_folder(tmp_path, "ada", LESSON)
    with pytest.raises(Unreadable, match="folder cannot be read"):
        read_folder(tmp_path / "gone", "ada", LESSON)


def test_the_released_notebook_is_no_attempt(released_course, tmp_path):
    released = (released_course / f"grading/release/{HW}/{HW}.ipynb").read_bytes()
    assert b"# YOUR CODE HERE" in released
    (tmp_path / f"{HW}.ipynb").write_bytes(released)
    (tmp_path / "work").mkdir()
    one_answer = filled_in(released, {"penalty": ANSWERS["penalty"]})
    (tmp_path / f"work/{HW}-Copy1.ipynb").write_bytes(one_answer)
    submission = read_folder(tmp_path, "ada", load_lesson(load_course(released_course), HW))
    assert (submission.filename, left_over(submission)) == (f"work/{HW}-Copy1.ipynb", ())


def test_an_answer_is_shown_rather_than_the_stub_below_it():
    content = saved([code(RIGHT["sigmoid"]), code(STUBS["sigmoid"]), code(STUBS["gd_step"])])
    submission = parse(content, "a.ipynb", "ada")
    assert [submission.defining(name).number for name in ("sigmoid", "gd_step")] == [1, 3]


@pytest.mark.parametrize(
    "output",
    [
        {"output_type": "stream", "text": "[0.5, 0.25, 1.0]\n" * 3_200_000},
        {"output_type": "display_data", "data": {"application/json": json.loads(deep(300))}},
    ],
    ids=["55 MB of printed arrays", "deeply nested"],
)
def test_saved_outputs_count_toward_no_limit(output):
    content = json.dumps({"cells": [code("x = 1", outputs=[output])]}).encode()
    assert [cell.source for cell in parse(content, "a.ipynb", "ada").code] == ["x = 1"]


def test_a_picture_among_saved_outputs_is_kept():
    output = {"output_type": "display_data", "data": {"image/png": "iVBO", "text/plain": "a"}}
    (cell,) = parse(saved([code("show()", outputs=[output])]), "a.ipynb", "ada").cells
    assert cell.attachments == {"output-0": {"image/png": "iVBO"}}


@pytest.mark.parametrize("environment", ["venv", "my-env"])
def test_a_python_environment_is_left_out(hand_in, environment):
    files = {f"{environment}/pyvenv.cfg": b"", "a.ipynb": notebook()}
    files |= {f"{environment}/bin/tool{n}.py": b"pass" for n in range(60)}
    submission = hand_in(files)
    assert (submission.filename, submission.modules) == ("a.ipynb", {})


def test_a_package_beside_the_notebook_comes_with_it(hand_in):
    content = saved([code("from mine.answers import *")])
    submission = hand_in({"a.ipynb": content, "mine/answers.py": BASE.encode()})
    assert (submission.filename, submission.modules) == ("a.ipynb", {"mine/answers.py": BASE})


def test_only_an_answer_saved_as_text_becomes_code():
    prose = code("likelihood = the product", cell_type="markdown", id="likelihood")
    answer = code(RIGHT["sigmoid"], cell_type="raw", id="sigmoid")
    submission = parse(saved([prose, answer]), "a.ipynb", "ada")
    assert [cell.kind for cell in submission.cells] == ["markdown", "code"]
    (note,) = submission.notes
    assert note.startswith("Cell 2 holds an answer, but was saved as a raw cell")
