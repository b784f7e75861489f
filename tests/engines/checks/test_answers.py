"""Labelled answers to gradient_descent, each graded as a student's submission."""

import json
import random
import tomllib

import pytest

from tests.scores import assert_as_recorded
from tests.support import BASE, ROOT, run

ID = "gradient_descent"
DATA = ROOT / "tests/data"
CASES = {
    f"{name}-{number}": case
    for name in ("cases", "further_cases", "more_cases")
    for number, case in enumerate(tomllib.loads((DATA / f"{name}.toml").read_text())["case"], 1)
}
CAUSES = tomllib.loads((DATA / "causes.toml").read_text())
BROKEN_SIGMOID = "def sigmoid(z):\n    return 1 / (1 + np.exp(z))\n"
DEPENDENT = {
    "broken_helper": BROKEN_SIGMOID,
    "own_convention": BROKEN_SIGMOID
    + "def bce_gradient(w, X, y):\n    return X.T @ (sigmoid(-X @ w) - y) / len(y)",
    "two_mistakes": BROKEN_SIGMOID
    + "def bce_gradient(w, X, y):\n    return X.T @ (sigmoid(X @ w) - y)",
}


def score(paths, output, jobs):
    run(ROOT, "score", ID, *paths, "--jobs", jobs, "--json", output)
    document = json.loads(output.read_text())
    assert document["assignment"] == ID
    return {each["student"]: each for each in document["submissions"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    for name, code in ({name: case["code"] for name, case in CASES.items()} | DEPENDENT).items():
        (folder / f"{name}.py").write_text(f"{BASE}\n{code}")
    return folder


@pytest.fixture(scope="module")
def scored(folder):
    return score([folder], folder / "all.json", jobs=2)


@pytest.mark.parametrize("name", CASES)
def test_each_answer_earns_what_its_label_says_and_is_told_why(scored, name):
    case, entry = CASES[name], scored[name]
    own = entry["exercises"][case["exercise"]]
    share = own["score"] / own["max_score"]
    assert ("full" if share == 1 else "partial" if share > 0.5 else "wrong") == case["label"]
    assert entry["max_score"] - entry["score"] == own["max_score"] - own["score"]
    assert (own["mistake"] or "") == ("" if share == 1 else CAUSES[name])
    assert own["try_it"] or share == 1
    assert not any(each["mistake"] for each in entry["exercises"].values() if each is not own)


def test_scores_change_only_with_the_scoring_version(scored):
    scores = {
        student: [each["score"] for each in entry["exercises"].values()]
        for student, entry in scored.items()
    }
    assert_as_recorded("labelled_answers", scores)


def test_results_depend_on_neither_order_nor_the_number_of_jobs(folder, scored):
    paths = random.Random(0).sample(sorted(folder.glob("*.py")), 60)
    again = score(paths, folder / "again.json", jobs=1)
    assert again == {path.stem: scored[path.stem] for path in paths}


def test_one_mistake_costs_once(scored):
    helped, own, both = (scored[name]["exercises"]["bce_gradient"] for name in DEPENDENT)
    assert (helped["score"], own["score"]) == (4, 4)
    assert "working sigmoid" in helped["message"]
    assert "working sigmoid" not in own["message"]
    assert both["mistake"] == "gradient_summed"
