"""A stock assignment whose test cells do what those of public courses were seen to do."""

from tests.engines.cells.courses import answer, cell, manual, read_only, task, tested

CONFIG = """
c.ClearSolutions.begin_solution_delimeter = "BEGIN SOLUTION (secret)"
c.ClearSolutions.code_stub = {"python": "raise NotImplementedError('yours')"}
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = "harmless"
"""
FILES = {
    "data/marks.csv": "name,mark\na,1\nb,3\n",
    "tests.py": "def same(a, b):\n    assert a == b, f'{a} is not {b}'\n",
}
SETUP = """
%matplotlib inline
import numpy as np
import matplotlib.pyplot as plt
from numpy.testing import assert_allclose
"""
FIRST = [
    cell("# Survey", kind="markdown"),
    read_only("setup", SETUP),
    answer(
        "functions",
        """
        def scale(x, k):
            ### BEGIN SOLUTION (secret)
            return np.asarray(x) * k
            ### END SOLUTION

        class Counter:
            def __init__(self):
                self.n = 0
            def add(self):
                self.n += 1
        """,
    ),
    cell("undefined_name\nnever_set = 1"),
    tested(
        "hidden",
        """
        assert scale([0], 0) == 0
        ### BEGIN HIDDEN TESTS
        assert_allclose(scale([1, 2], 3), [3, 6])
        ### END HIDDEN TESTS
        """,
        2.5,
    ),
    tested("sets_a_name", "import inspect\ncounter = Counter()\ncounter.add()"),
    tested("reads_it", "assert isinstance(counter, Counter) and counter.n == 1"),
    tested("stops_at_error", "assert 'never_set' not in locals()"),
    tested("getsource", "assert 'for ' not in inspect.getsource(scale)"),
    tested(
        "threads",
        """
        from multiprocessing.dummy import Pool
        with Pool(2) as pool:
            assert pool.map(lambda k: int(scale(2, k)), [1, 3]) == [2, 6]
        """,
    ),
    tested("partial", "float(min(scale(0.5, 4), 2)) if scale(3, 2) == 6 else 0.5", 2),
    tested("deletes", "kept = scale\ndel scale\nmap = None\nassert kept(2, 2) == 4"),
    answer(
        "table",
        """
        import csv
        rows = list(csv.DictReader(open("data/marks.csv")))
        total = sum(int(row["mark"]) for row in rows) + 1
        open("data/marks.csv", "a").write("c,5\\n")
        with open("total.txt", "w") as file:
            file.write(str(total))
        """,
    ),
    tested("helper", "from tests import same\nsame(total, 5)"),
    tested("written", "assert open('total.txt').read() == '5'"),
    answer("figure", "fig, ax = plt.subplots(figsize=(1, 1), dpi=20)\nax.plot([0, 1 + 1]);"),
    tested("axes", "assert list(ax.lines[0].get_ydata()) == [0, 2]"),
    tested("forgotten", "assert plt.get_fignums() == []", 0),
    manual("why", "Because."),
    manual("by_hand", "print(1 + 1)", "code"),
    task(
        "style", "Write neatly.\n=== BEGIN MARK SCHEME ===\nAll or none.\n=== END MARK SCHEME ==="
    ),
]

# What a cell can do to nbgrader's rule. Each runs where the student sets `odd`.
ODDITIES = {
    "exits": "sys.exit(0)",
    "asks": "input()",
    "unknown_magic": "%no_such_magic",
    "warns": "warnings.warn('careful')",
    "divides": "np.float64(1) / 0;",
    "logs": "logging.warning('careful')",
    "ignored": "warnings.warn('harmless')",
    "cleared": "print('!', file=sys.stderr, flush=True); clear_output()",
    "late_warning": "print('x\\n' * 2000, flush=True); print('!', file=sys.stderr)",
    "shell": "!false",
    "runs_a_loop": "asyncio.run(asyncio.sleep(0))",
    "displays": "display(0.5)",
}
LAST_VALUES = ["0.5", "0", "np.float64(0.5)", "False", "'0.5'", "-1", "float('nan')", "[0.5]"]
SECOND = [
    read_only(
        "imports",
        """
        import asyncio, logging, os, sys, warnings
        import numpy as np
        from IPython.display import clear_output
        """,
    ),
    answer("switch", "odd = 0 * 1"),
    *(tested(name, f"if odd:\n    {line}") for name, line in ODDITIES.items()),
    *(tested(f"value_{n}", f"{text} if odd else 1") for n, text in enumerate(LAST_VALUES)),
    tested("silenced", "0.5;"),
    tested("awaits", "await asyncio.sleep(0)\nassert odd == 0"),
    tested("indented", "x = 1") | {"source": "    x = 1\n    assert x"},
    tested("underscore", "assert Out and _ is not None"),
    tested("environment", "assert os.environ['NBGRADER_EXECUTION'] == 'autograde'"),
    tested("timed", "%timeit -n1 -r1 1 / (1 - odd)"),
]
NOTEBOOKS = {"first": FIRST, "second": SECOND}
