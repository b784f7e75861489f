"""`autograder similar` as a TA uses it. Every student is simulated."""

import json
import shutil

import pytest

from autograder.source.new_notebooks import new_cell, new_notebook
from tests.engines.cells.courses import answer, cell, make_course, manual, tested, write_notebook
from tests.gradebook.term import snapshot
from tests.support import HW, RIGHT, configure, edit, exported, notebook, page_of, place, run
from tests.web.site import Client, serving

ODD = {
    "penalty": """def penalty(w, strength):
    piles = []  # one pile for every weight, like laundry <script>
    for spot in range(len(w) - 1, -1, -1):
        piles.append(abs(w[spot]) ** 2)
    return strength * sum(sorted(piles))""",
    "penalty_gradient": """def penalty_gradient(w, strength):
    slopes = np.empty(len(w))
    for spot, weight in enumerate(list(w)):
        slopes[spot] = (weight + weight) * strength
    return slopes""",
}
ESSAY = (
    "Think of each weight as tied to zero by a rubber band, which pulls harder the further it is "
    "stretched, so that only the weights which really help with the data can afford to stay big."
)
HONEST = ["It shrinks them.", "They get smaller.", "Large weights cost more.", "Toward zero."]


def similar(course, *options, assignment=HW):
    """The pairs that --json writes, and what is printed."""
    output = run(course, "similar", assignment, "--json", course.parent / "out.json", *options)
    document = json.loads((course.parent / "out.json").read_text())
    assert document["format_version"] == 1
    return document["pairs"], output


def names(course, *options, assignment=HW):
    return [each["students"] for each in similar(course, *options, assignment=assignment)[0]]


@pytest.fixture
def honest(course):
    for number in range(12):
        place(course, f"honest{number}", notebook(course, RIGHT, HONEST[number % 4]))
    place(course, "sample_a", notebook(course, ODD, ESSAY))
    return course


@pytest.fixture
def copied(honest):
    renamed = {name: source.replace("spot", "i") for name, source in ODD.items()}
    place(honest, "sample_b", notebook(honest, renamed, f"My answer. {ESSAY}"))
    return honest


def test_an_honest_class_gives_an_empty_list_and_says_so(honest):
    place(honest, "blank1", notebook(honest, {}))
    place(honest, "blank2", notebook(honest, {}))
    place(honest, "damaged", b"{")
    pairs, output = similar(honest)
    assert pairs == []
    assert "No pair shares more than chance explains." in output
    assert f"damaged: {HW}.ipynb is cut short" in output


def test_a_copy_is_listed_with_reasons_in_words_and_nothing_is_written(copied):
    before = snapshot(copied)
    (pair,), output = similar(copied)
    assert pair["students"] == ["sample_a", "sample_b"]
    assert "code of the same structure in `penalty`, which nobody else has" in pair["reasons"]
    for quoted in ("like laundry", "`piles`", "rubber band"):
        assert any(quoted in reason for reason in pair["reasons"])
    assert "1. sample_a and sample_b" in output
    assert "%" not in output
    assert snapshot(copied) == before


def test_the_page_marks_what_is_shared_and_names_nobody_else(copied, tmp_path):
    place(copied, "sample_c", notebook(copied, ODD, ESSAY))
    assert "Clusters:\n  - sample_a, sample_b, sample_c" in similar(copied)[1]
    run(copied, "similar", HW, "--pair", "sample_b", "sample_a", "--page", tmp_path / "pair.html")
    page = (tmp_path / "pair.html").read_text()
    assert "My answer. <mark>Think of each weight" in page
    assert "<mark>    for i in range(len(w) - 1, -1, -1):</mark>" in page
    assert "<script>" not in page
    assert "sample_c" not in page


def test_a_dismissal_lasts_until_the_work_changes_and_a_note_for_good(copied):
    pair = ("--pair", "sample_b", "sample_a")
    run(copied, "similar", HW, *pair, "--dismiss", "--note", "Same tutor.")
    pairs, output = similar(copied)
    assert pairs == []
    assert "Dismissed pairs: 1." in output
    run(copied, "similar", HW, *pair, "--note", "Asked both.")
    (kept,), _ = similar(copied, "--all")
    assert kept["dismissed"]
    place(copied, "sample_b", notebook(copied, ODD, ESSAY))
    (again,), _ = similar(copied)
    assert [note["text"] for note in again["notes"]] == ["Same tutor.", "Asked both."]
    run(copied, "similar", HW, *pair, "--dismiss")
    run(copied, "similar", HW, *pair, "--restore")
    assert names(copied) == [["sample_a", "sample_b"]]


@pytest.mark.slow
def test_a_dismissal_survives_a_merge(copied):
    place(copied, "another_id", notebook(copied, {}), time="2020-01-01 12:00")
    (copied / f"grading/submitted/sample_b/{HW}/timestamp.txt").write_text("2020-01-02 12:00 UTC")
    run(copied, "similar", HW, "--pair", "sample_a", "sample_b", "--dismiss")
    run(copied, "merge", "sample_b", "another_id")
    (pair,), _ = similar(copied, "--all")
    assert (pair["students"], pair["dismissed"]) == (["another_id", "sample_a"], True)


def test_members_of_one_group_are_no_pair(copied):
    configure(copied, f'assignments = {{"{HW}": {{"groups": {{"g": ["sample_a", "sample_b"]}}}}}}')
    assert names(copied) == []


def test_an_earlier_term_counts_but_not_a_students_own_work_in_it(copied, tmp_path):
    earlier = shutil.copytree(copied, tmp_path / "spring")
    shutil.rmtree(copied / "grading/submitted/sample_a")
    assert names(copied, "--with", earlier) == [["sample_b", "spring/sample_a"]]


def test_a_known_solution_counts(honest, tmp_path):
    (folder := tmp_path / "found").mkdir()
    (folder / "site.ipynb").write_bytes(notebook(honest, ODD, ESSAY))
    (folder / "textbook.py").write_text("\n".join(RIGHT.values()))
    assert names(honest, "--with", folder) == [["sample_a", "found/site.ipynb"]]


@pytest.mark.slow
def test_the_text_of_an_earlier_release_is_no_evidence(course):
    lesson = course / "assignments" / HW / "lesson.md"
    lesson.write_text(f"{ESSAY} {ESSAY[::-1]}\n\n{lesson.read_text()}")
    run(course, "build", HW)
    for student in ("early1", "early2"):
        place(course, student, notebook(course, RIGHT))
    edit(lesson, f"{ESSAY} {ESSAY[::-1]}", "")
    run(course, "build", HW)
    for number in range(10):
        place(course, f"later{number}", notebook(course, RIGHT))
    assert names(course) == []


@pytest.mark.slow
def test_odd_code_stops_nothing(copied):
    sources = ["x = " + "-" * 900 + "1", "y = " + "1+" * 2000 + "1", "def f(:\n  %%", "a=1;b=2"]
    sources += ["n = 0x" + "f" * 9000, "match x:\n case [1, *r] if r: pass", "#" * 400_000]
    sources += ["%time z = 1\n!ls\n@d\nclass A:\n def f(self): self.g = lambda k=1: {**k}"]
    sources += ["a;" * 20_000, "a=" * 5_000 + "[" + "b," * 5_000 + "]"]
    for student in ("odd1", "odd2"):
        cells = (new_cell("code", source) for source in sources)
        place(copied, student, new_notebook(cells, {}, minor=4))
    assert ["sample_a", "sample_b"] in names(copied)


def test_bad_requests_get_a_sentence(course, tmp_path):
    assert "Nothing is collected yet" in run(course, "similar", HW, code=1)
    place(course, "sample_a", notebook(course, RIGHT))
    (empty := tmp_path / "empty").mkdir()
    assert "holds no notebook" in run(course, "similar", HW, "--with", empty, code=1)
    assert "is this course" in run(course, "similar", HW, "--with", course, code=1)
    assert "need --pair" in run(course, "similar", HW, "--dismiss", code=2)
    assert "not listed" in run(course, "similar", HW, "--pair", "a", "b", "--dismiss", code=1)


@pytest.mark.slow
def test_it_changes_no_grade_and_no_students_page(copied):
    run(copied, "grade", HW)
    before = exported(copied, HW), page_of(copied, "sample_a").read_text()
    run(copied, "similar", HW, "--pair", "sample_a", "sample_b", "--note", "For the committee.")
    run(copied, "feedback", HW)
    assert (exported(copied, HW), page_of(copied, "sample_a").read_text()) == before


@pytest.mark.slow
def test_a_ta_reads_notes_and_dismisses_a_pair_on_the_grading_page(copied, page):
    with serving(copied) as server:
        page.goto(server.link)
        page.get_by_role("link", name=HW).first.click()
        page.get_by_role("link", name="Similar work").click(timeout=120_000)
        page.get_by_role("link", name="sample_a and sample_b").click()
        left, right = (each.bounding_box() for each in page.locator(".pair pre").all()[:2])
        assert left["y"] == right["y"] and left["x"] < right["x"]
        assert page.locator("pre mark", has_text="laundry <script").count() == 2
        page.get_by_label("Note").fill("Same <b>tutor</b>.")
        page.get_by_role("button", name="Dismiss").click()
        page.get_by_text("Same <b>tutor</b>.").wait_for()
        assert names(copied) == []

        client, home = Client(server.link).log_in(), f"assignments/{HW}"
        file = client.get(f"{home}/pair?a=sample_a&b=sample_b&download=1").text
        assert "<mark>Think of each weight" in file and "Same &lt;b&gt;tutor" in file
        assert "not listed" in client.get(f"{home}/pair?a=sample_a&b=honest1").text
        place(copied, "sample_c", notebook(copied, ODD, ESSAY))
        assert "A cluster: sample_a, sample_b, sample_c" in client.post(f"{home}/similar").text


STOCK = {"double": "2 * x", "square": "x * x", "half": "x / 2"}


def stock_class(root, own):
    """A course written for nbgrader alone. `own` has the bodies and text of the odd students."""

    def cells(bodies, text):
        made = [cell(f"# {ESSAY[::-1]}")]
        for name, body in bodies.items():
            made.append(answer(f"{name}_cell", f"def {name}(x):\n    {body}"))
            test = f"assert {name}(4) == (lambda x: {STOCK[name]})(4)"
            made.append(tested(f"{name}_test", test))
        return [*made, manual("why", text)]

    marked = "### BEGIN SOLUTION\n    return {}\n    ### END SOLUTION"
    course = make_course(root, {"p": cells({k: marked.format(v) for k, v in STOCK.items()}, "So.")})
    right = {name: f"return {body}" for name, body in STOCK.items()}
    work = {f"honest{number}": (right, HONEST[number % 4]) for number in range(10)} | own
    for student, (bodies, text) in work.items():
        write_notebook(course / "submitted" / student / "ps/p.ipynb", cells(right | bodies, text))
    return course


def test_a_course_written_for_nbgrader_is_compared_too(tmp_path):
    same = ({"double": "return sum([x, x][::-1])"}, ESSAY)
    course = stock_class(tmp_path / "course", {"sample_a": same, "sample_b": same})
    (pair,), _ = similar(course, assignment="ps")
    assert pair["items"] == ["why", "double"]


@pytest.mark.slow
def test_the_same_odd_results_count_though_the_code_differs_and_exceptions_do_not(tmp_path):
    def each(form):
        return {name: form.format(body) for name, body in STOCK.items()}, ""

    own = {"sample_a": each("return {} + 37"), "sample_b": each("return int(sum([40, {}, -3]))")}
    own |= {"typo1": each("return nump.abs({})"), "typo2": each("y = {}; return foo[y]")}
    own |= {"silent1": each("print({})"), "silent2": each("y = [{}]")}
    course = stock_class(tmp_path / "course", own)
    assert names(course, assignment="ps") == []
    run(course, "grade", "ps")
    (pair,), _ = similar(course, assignment="ps")
    assert pair["students"] == ["sample_a", "sample_b"]
    assert "the same wrong result on `square`, which nobody else has" in pair["reasons"]
