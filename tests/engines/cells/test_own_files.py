"""A student's data file counts as it does under stock nbgrader, whatever it is called."""

import shutil

import pytest

from tests.engines.cells.courses import answer, make_course, tested, write_notebook
from tests.engines.cells.differential import grades_of_stock, run_stock
from tests.support import run

pytestmark = pytest.mark.slow

FILES = {"late.txt": "", "exchange_timestamp.txt": "2020-01-01 10:00:00 UTC"}
STAMP = "2027-02-03 10:00:00.000000 UTC"


def cells(code):
    return [
        answer("read", code),
        *(
            tested(name.removesuffix(".txt"), f"assert read({name!r}) == {text!r}")
            for name, text in FILES.items()
        ),
    ]


@pytest.mark.parametrize("way", ["exchange", "folder"])
def test_files_with_the_names_of_our_old_marks(tmp_path, way):
    exchange = tmp_path / "exchange"
    config = f"c.CourseDirectory.course_id = 'c'\nc.Exchange.root = {str(exchange)!r}"
    solution = cells(f"### BEGIN SOLUTION\nread = {FILES!r}.get\n### END SOLUTION")
    stock = make_course(tmp_path / "stock", {"p": solution}, config=config)
    run_stock(stock, "generate_assignment", "ps")
    ours = shutil.copytree(stock, tmp_path / "ours")

    work = exchange / "c/inbound" / f"ann+ps+{STAMP}+abcdefghijkl"
    write_notebook(work / "p.ipynb", cells("def read(name): return open(name).read()"))
    for name, text in FILES.items():
        (work / name).write_text(text)
    shutil.copytree(work, tmp_path / "mail/ann")
    (work / "timestamp.txt").write_text(STAMP)

    run_stock(stock, "collect", "ps")
    run_stock(stock, "autograde", "ps")
    run(ours, "collect", "ps", *["--from", tmp_path / "mail"] * (way == "folder"))
    run(ours, "grade", "ps")
    grades = grades_of_stock(stock, "ps")
    assert grades["ann", "p", "late"][0] == grades["ann", "p", "exchange_timestamp"][0] == 1
    assert grades_of_stock(ours, "ps") == grades
    assert (ours / "autograded/ann/ps/late.txt").exists()
