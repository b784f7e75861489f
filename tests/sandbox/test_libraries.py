"""What ordinary code does, and confinement must not break."""

from contextlib import closing
from dataclasses import replace

import pytest

from autograder.settings.course import Limits
from autograder.workers.pool import Pool
from tests.sandbox.classroom import ROOT, function, grade, job_for, notebook

pytestmark = pytest.mark.slow

ORDINARY = {
    "scikit-learn": """
        from sklearn.cluster import KMeans
        from sklearn.mixture import GaussianMixture
        from sklearn.model_selection import cross_val_score
        from sklearn.neighbors import KNeighborsClassifier
        points = np.r_[np.zeros((10, 2)), np.ones((10, 2))] + np.linspace(0, 0.1, 20)[:, None]
        labels = np.repeat([0, 1], 10)
        assert len(set(KMeans(2, n_init=1).fit_predict(points))) == 2
        assert len(set(GaussianMixture(2).fit_predict(points))) == 2
        assert cross_val_score(KNeighborsClassifier(3), points, labels, n_jobs=2).min() == 1
        """,
    "a pool of threads": """
        from multiprocessing.pool import ThreadPool
        with ThreadPool(3) as threads:
            assert threads.map(abs, [-1, -2, 3]) == [1, 2, 3]
        """,
    "locks, events and queues": """
        import multiprocessing, threading
        lock, again = multiprocessing.Lock(), multiprocessing.RLock()
        with lock, again, again:
            assert not lock.acquire(False) and not lock.acquire(timeout=0.01)
        assert lock.acquire(False)
        event, queue = multiprocessing.Event(), multiprocessing.Queue()
        threading.Thread(target=lambda: (event.wait(), queue.put(7))).start()
        event.set()
        assert queue.get() == 7
        """,
    "copies of files": """
        import os, pathlib, shutil
        os.mkdir('a'), pathlib.Path('a/one').write_text('1')
        shutil.copy('a/one', 'a/two'), shutil.copy2('a/two', 'a/three'), shutil.copytree('a', 'b')
        shutil.move('b/three', 'four'), shutil.rmtree('a'), pathlib.Path('four').touch()
        assert open('four').read() == '1' and sorted(os.listdir('b')) == ['one', 'two']
        """,
    "SQLite": """
        import sqlite3
        for journal in ('delete', 'wal'):
            with sqlite3.connect(journal) as database:
                database.execute(f'pragma journal_mode={journal}')
                database.execute('create table t (x)'), database.execute('insert into t values (1)')
            assert sqlite3.connect(journal).execute('select x from t').fetchall() == [(1,)]
        """,
    "questions about the machine": """
        import getpass, mimetypes, os, platform, psutil
        assert getpass.getuser() and platform.system() and os.cpu_count()
        assert mimetypes.guess_type('a.csv')[0] == 'text/csv'
        assert psutil.Process().memory_info().rss < psutil.virtual_memory().total
        """,
    "numba": """
        import numba
        assert numba.njit(lambda x: x + 1)(1) == 2
        """,
}
STILL_REFUSED = {
    "the warm parent's memory map": "open(f'/proc/{os.getppid()}/maps')",
    "the list of processes": "os.listdir('/proc')",
    "the mounts": "open('/proc/self/mountinfo')",
    "shared memory": "os.listdir('/dev/shm')",
}


@pytest.fixture(scope="module")
def pool():
    limits = Limits(cpu_seconds=60, wall_seconds=60)
    with closing(Pool(replace(job_for(ROOT), limits=limits), 1)) as pool:
        yield pool


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_code_works(pool, name):
    result = grade(pool, notebook(ORDINARY[name]))
    assert (result.score, result.notes) == (28, ())


@pytest.mark.parametrize("name", STILL_REFUSED)
def test_nothing_else_became_readable(pool, name):
    (note,) = grade(pool, notebook("import os", STILL_REFUSED[name])).notes
    assert "PermissionError" in note


def test_student_and_ta_are_told_when_a_refusal_cost_points(pool):
    wrapped = """
        import subprocess
        try:
            subprocess.run(['true'])
        except OSError as error:
            raise RuntimeError('no helper') from error
        """
    result = grade(pool, notebook(gd_step=function("gd_step", wrapped)))
    assert result.score == 24
    for (text,) in (result.notes, result.for_staff):
        assert "gd_step lost points because the sandbox refused" in text


def test_a_refused_statement_is_named_as_a_possible_cause(pool):
    setting = "import socket\nscale = socket.socket() and 1"
    result = grade(
        pool, notebook(setting, gd_step=function("gd_step", "return w - scale * lr * grad"))
    )
    assert "That may be why gd_step lost points" in result.for_staff[0]


def test_an_import_inside_a_function_is_not_charged_to_the_call():
    """The modules take 1.6 s together: twice what a call may use, and half what its batch may."""
    writes = """
        slow = 'import time\\nend = time.process_time() + 0.02\\nwhile time.process_time() < end: 0'
        for number in range(80):
            open(f'part{number}.py', 'w').write(slow)
        open('library.py', 'w').write('\\n'.join(f'import part{n}' for n in range(80)))
        import importlib; importlib.invalidate_caches()
        """
    answer = function("gd_step", "import library\nreturn w - lr * grad")
    with closing(Pool(replace(job_for(ROOT), limits=Limits(cpu_seconds=0.8)), 1)) as pool:
        result = grade(pool, notebook(writes, gd_step=answer))
    assert (result.exercises["gd_step"].message, result.notes) == ("All checks pass.", ())
