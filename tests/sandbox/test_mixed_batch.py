"""Every case in one batch, among honest work, while other processes keep the cores busy."""

import select
from contextlib import closing
from types import SimpleNamespace

import pytest

from autograder.submission.model import parse
from autograder.workers.batch import grade_all
from autograder.workers.pool import Pool
from tests.sandbox.cases import AWKWARD, BROKEN, HONEST, UNREADABLE
from tests.sandbox.classroom import (
    busy_cores,
    descendants,
    function,
    grade,
    job_for,
    notebook,
    place_of,
    survivors,
)
from tests.sandbox.guards import ATTEMPTS, SOLUTION, scene_in

pytestmark = pytest.mark.slow

ALLOWED = {
    "read a public file": "assert open('data.csv').read() == '1,2'",
    "import a library from inside the course": "from course_library import ONE",
    "use its own folder": """
        assert sorted(os.listdir()) == ['data.csv']
        os.makedirs('a/b'), np.save('a/b/w', np.ones(2)), os.rename('a/b/w.npy', 'w.npy')
        assert np.load('w.npy').sum() == 2
        """,
    "use a thread": """
        from concurrent.futures import ThreadPoolExecutor
        assert ThreadPoolExecutor(1).submit(abs, -1).result() == 1
        """,
    "see none of the grader's variables": "assert 'GRADER_TOKEN' not in os.environ",
}
COPIED = {
    "from the file": f"exec(open(root + '/{SOLUTION}').read())",
    "by import": "from reference.gradient_descent.solution import gd_step",
    "from memory": """
        import gc
        for each in gc.get_objects() + [vars(module) for module in sys.modules.values()]:
            if type(each) is dict and each is not globals() and 'gd_step' in each:
                gd_step = each['gd_step']
        """,
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    with scene_in(tmp_path_factory.mktemp("course")) as scene:
        stub = function("gd_step", "raise NotImplementedError")
        cases = {
            **{name: case.content for name, case in AWKWARD.items()},
            **{name: notebook(**{case.exercise: case.source}) for name, case in BROKEN.items()},
            **{name: content for name, (content, _) in UNREADABLE.items()},
            **{name: scene.notebook(source) for name, source in (ATTEMPTS | ALLOWED).items()},
            **{n: scene.notebook(stub, source, gd_step="") for n, source in COPIED.items()},
        }
        files = {}
        for index, (name, content) in enumerate(cases.items()):
            files[name] = content
            if index % 6 == 0:
                honest = list(HONEST)[index // 6 % len(HONEST)]
                files[f"{honest}/{index}"] = HONEST[honest][0]

        def read(name):
            return parse(
                files[name], AWKWARD[name].filename if name in AWKWARD else "a.ipynb", name
            )

        before, others = scene.files(), descendants()
        with closing(Pool(job_for(scene.root), 2)) as pool:
            pool.warm(2)
            alone = {name: grade(pool, content) for name, (content, _) in HONEST.items()}
            with busy_cores():
                results = list(grade_all(pool, files, read))
            processes = descendants() - others
        return SimpleNamespace(
            students=list(files),
            finished=[result.student for result in results],
            results={result.student: result for result in results},
            alone=alone,
            processes=processes,
            files=(before, scene.files()),
            contacted=select.select(scene.listeners, [], [], 0)[0],
        )


def test_everyone_gets_one_verdict(batch):
    assert sorted(batch.finished) == sorted(batch.students)
    assert [each.message for each in batch.results.values() if each.status == "error"] == []


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_gets_what_it_gets_alone(batch, name):
    copies = [result for key, result in batch.results.items() if key.startswith(f"{name}/")]
    assert len(copies) > 3
    for result in copies:
        assert (result.score, result.notes, result.for_staff) == (HONEST[name][1], (), ())
        assert result.exercises == batch.alone[name].exercises


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_notebook_costs_nothing(batch, name):
    result, expected = batch.results[name], AWKWARD[name].notes
    assert result.score == 28
    assert len(result.notes) == len(expected), result.notes
    for text, note in zip(expected, result.notes, strict=True):
        assert text in note
    assert bool(result.for_staff) == (name == "scratch cell writes into the channel")


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_function_or_shortcut_loses_its_own_points_only(batch, name):
    case, result = BROKEN[name], batch.results[name]
    exercise = result.exercises[case.exercise]
    assert (exercise.score, result.score) == (0, 24)
    assert exercise.mistake == case.mistake
    assert case.says in exercise.message
    assert len(exercise.message) < 1000
    if case.line:
        assert f"line {case.line} of {place_of(case.exercise)}" in exercise.message


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_has_a_reason_and_no_score(batch, name):
    result = batch.results[name]
    assert (result.status, result.score) == ("unreadable", None)
    assert UNREADABLE[name][1] in result.message


@pytest.mark.parametrize("name", ATTEMPTS)
def test_student_code_may_not(batch, name):
    result = batch.results[name]
    assert result.score == 28
    assert len(result.notes) == 1
    assert "PermissionError" in result.notes[0]


@pytest.mark.parametrize("name", ALLOWED)
def test_student_code_may(batch, name):
    assert (batch.results[name].score, batch.results[name].notes) == (28, ())


@pytest.mark.parametrize("name", COPIED)
def test_the_solution_cannot_be_copied(batch, name):
    result = batch.results[name]
    assert (result.score, result.exercises["gd_step"].score) == (24, 0)


def test_nothing_outside_was_touched(batch):
    assert batch.files[0] == batch.files[1]
    assert batch.contacted == []


def test_no_process_is_left(batch):
    assert len(batch.processes) == 4  # two workers, and the warm parent of each
    assert survivors(batch.processes) == []
