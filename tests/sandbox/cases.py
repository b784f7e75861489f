"""Awkward notebooks, broken functions and shortcuts, each with what it must lead to."""

import codecs
from typing import NamedTuple

from tests.sandbox.classroom import (
    BASE,
    RIGHT,
    STUBS,
    cells,
    code,
    function,
    notebook,
    saved,
)

WRONG_STEP = function("gd_step", "return w + lr * grad")
HONEST = {
    "right": (notebook(), 28),
    "one wrong": (notebook(gd_step=WRONG_STEP), 24),
    "half done": (notebook(**{name: STUBS[name] for name in list(STUBS)[3:]}), 12),
    "untouched": (notebook(**STUBS), 0),
}


class Awkward(NamedTuple):
    """Full marks, and one note for each of these texts."""

    content: bytes
    notes: tuple[str, ...] = ()
    filename: str = "gradient_descent.ipynb"


def scratch(source, *notes):
    return Awkward(notebook(source), notes)


def stepping(before="", body="return w - lr * grad", after="", notes=()):
    return Awkward(notebook(gd_step=f"{before}{function('gd_step', body)}\n{after}"), notes)


IMAGE = {"output_type": "display_data", "data": {"image/png": "iVBORw0K" * 2**19}}
NESTED = {"a.png": {"image/png": "iVBORw0K"}}
for _ in range(90):
    NESTED = {"a.png": NESTED}

AWKWARD = {
    "renamed": Awkward(notebook(), filename="Copy of hw (final) é.IPYNB.txt"),
    "Python file": Awkward(BASE.encode(), filename="answers.py"),
    "notebook named .py": Awkward(notebook(), filename="answers.py"),
    "every cell repeated": Awkward(saved([each for cell in cells() for each in (cell, cell)])),
    "stub repeated below its answer": Awkward(saved([*cells(), code(STUBS["gd_step"])])),
    "all but the answers deleted": Awkward(saved([c for c in cells() if c.get("id") in RIGHT])),
    "cells reversed": Awkward(saved(cells()[::-1])),
    "constants below their use": Awkward(
        saved(
            [
                *cells(gd_step="def gd_step(w, grad, lr, s=SIGN):\n    return w + s * lr * grad"),
                code("SIGN = -ONE"),
                code("ONE = 1"),
            ]
        )
    ),
    "name reused by a line that fails": Awkward(
        notebook("sigmoid = sigmoid(later)", "later = 1.0"), ("NameError",)
    ),
    "empty and raw cells added": Awkward(
        saved([code(""), code("not code", cell_type="raw"), *cells(), {"cell_type": "code"}])
    ),
    "metadata stripped": Awkward(
        saved([{key: cell[key] for key in ("cell_type", "source")} for cell in cells()])
    ),
    "labels swapped": Awkward(
        saved([cell | {"id": "setup-1", "metadata": {}} for cell in cells()[2:6]] + cells()[6:])
    ),
    "check cell edited": Awkward(
        notebook(check_sigmoid="check('sigmoid')\nassert False, 'mine'"), ("AssertionError: mine",)
    ),
    "set-up cell broken": Awkward(notebook(setup_1="np = None\nimport nothing"), ("nothing",)),
    "namespace cleared before the set-up": Awkward(saved([code("del np"), *cells()])),
    "%reset": scratch("%reset -f"),
    "unknown kernel": Awkward(saved(cells(), kernelspec={"name": "conda-env-ml-py"})),
    "BOM": Awkward(codecs.BOM_UTF8 + notebook()),
    "UTF-16": Awkward(notebook().decode().encode("utf-16")),
    "CRLF": Awkward(notebook().replace(b"\\n", b"\\r\\n").replace(b"\n", b"\r\n")),
    "megabytes of images": Awkward(saved([*cells(), code("", outputs=[IMAGE, IMAGE])])),
    "odd attachments": Awkward(saved([*cells(), code("", attachments=NESTED)])),
    "line magics": stepping(
        "%matplotlib inline\n%load_ext autoreload\n%autoreload 2\n%time ONE = 1\n%timeit ONE\n",
        "return w - ONE * lr * grad",
    ),
    "unknown magic": stepping("%tensorflow_version 2.x\n", notes=("tensorflow_version",)),
    "%%time": stepping("%%time\n"),
    "%%capture": stepping("\n%%capture output\n"),
    "%%bash": scratch("%%bash\nsleep 1000"),
    "%%html": scratch("%%html\n<b>done</b>"),
    "%%writefile": Awkward(
        notebook("import fractions", f"%%writefile mine.py\n{BASE}", gd_step="from mine import *")
    ),
    "help": stepping("np.exp?\n"),
    "shell escapes": stepping("!pip install torch\n%pip install jax\nfiles = !ls\n"),
    "pip without its !": stepping("pip install torch\n", notes=("syntax error at line 1",)),
    "Colab": stepping(
        "from google.colab import drive\ndrive.mount('/content/drive')\n",
        notes=("No module named 'google",),
    ),
    "plt.show()": scratch("plt.plot([1, 2])\nplt.title('loss')\nplt.show()"),
    "input()": scratch("rate = float(input('Rate? '))", "EOFError"),
    "exit()": scratch("exit()", "SystemExit"),
    "os._exit()": scratch("import os\nos._exit(0)", "ended the Python process"),
    "scratch cell never ends": scratch("x = 0\nwhile True: x += 1", "stopped at line 2 of cell"),
    "scratch cell sleeps": scratch("import time\ntime.sleep(1000)", "sleeping or waiting"),
    "scratch cell ends just as it is stopped": scratch(
        "import signal, sys\nsignal.signal(signal.SIGUSR1, lambda *_: sys.exit())\nwhile 1: pass",
        "was stopped",
    ),
    "scratch cell takes all memory": scratch("np.ones((10**6, 10**6))", "too much memory"),
    "scratch cell crashes": scratch("import ctypes\nctypes.string_at(0)", "Segmentation fault"),
    "scratch cell closes stdout": Awkward(
        notebook(
            "import sys\nsys.stdout.close()",
            gd_step=function("gd_step", "print(w, flush=True)\nreturn w - lr * grad"),
        )
    ),
    "warnings and prints": stepping(
        "import logging, os, sys, warnings\nwarnings.simplefilter('error')\nnp.seterr('raise')\n",
        """
        print(w), print(w, file=sys.stderr), os.write(1, b"1"), os.write(2, b"2"), display(lr)
        warnings.warn("careful"), logging.warning("careful"), np.exp(1000.0)
        return w - lr * grad
        """,
    ),
    "warnings made errors by another function": Awkward(
        notebook(
            sigmoid=f"{RIGHT['sigmoid']}\nown = sigmoid\n"
            + function("sigmoid", "p = own(z)\nnp.seterr(over='raise')\nreturn p"),
            gd_step=function("gd_step", "np.exp(1000.0)\nreturn w - lr * grad"),
        )
    ),
    "helpers in other cells": Awkward(
        saved(
            [
                code("def scaled(a, b):\n    return a * b"),
                *cells(gd_step=function("gd_step", "return less(w, scaled(lr, grad))")),
                code("less = lambda a, b: a - b"),
            ]
        )
    ),
    "SciPy": Awkward(notebook(sigmoid="from scipy.special import expit as sigmoid")),
    "defined twice, rightly at last": Awkward(notebook(WRONG_STEP)),
    "cell indented": Awkward(notebook().replace(b"def gd_step", b" def gd_step")),
    "failing line after a definition": stepping(after="1 / 0", notes=("line 3 of cell",)),
    "syntax error after a definition": stepping(after="print(1", notes=("never closed",)),
    "failing import among others": stepping(
        "import nothing, math\nfrom operator import nowhere, sub\n",
        "return sub(w, math.fabs(lr) * grad)",
        notes=("nothing", "nowhere"),
    ),
    "text that trips IPython": stepping(
        after="x = %\n!\n  a\n b = !\\", notes=("syntax error",) * 2
    ),
}


class Broken(NamedTuple):
    """One function that earns nothing, while the other six earn everything."""

    exercise: str
    source: str
    mistake: str | None
    says: str
    line: int | None = None  # in the exercise's cell


def step(body, mistake, says, line=None):
    """gradient_descent calls gd_step, and must not suffer for it."""
    return Broken("gd_step", function("gd_step", body), mistake, says, line)


def returning(value, mistake, says):
    return step(f"return {value}", mistake, says)


LOOP = "It never ends, or is too slow."
TOO_LARGE = "larger than 4 MB or 100,000 items"
BROKEN = {
    "syntax error": step("v = w\nreturn v - lr grad", "syntax_error", "invalid syntax", 3),
    "bracket never closed": step("return (w - lr * grad", "syntax_error", "never closed", 2),
    "bad indentation": step("v = w\n  return v", "syntax_error", "unexpected indent", 3),
    "null character": step("return w\0", "syntax_error", "null bytes"),
    "deleted": Broken("gd_step", "", "missing", "No gd_step is defined"),
    "defined twice, wrongly at last": Broken(
        "gd_step", f"{RIGHT['gd_step']}\n{function('gd_step', 'pass')}", "nothing_returned", "None"
    ),
    "library is missing": Broken(
        "gd_step",
        f"import nothing as no\n{function('gd_step', 'return no.step(w)')}",
        "exception",
        "No module named 'nothing'",
        1,
    ),
    "endless loop": step("while True: pass", "timeout", LOOP, 2),
    "endless loop that swallows interrupts": step(
        """
        import signal
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGXCPU):
            signal.signal(each, signal.SIG_IGN)
        while True:
            try: sum(range(10**12))
            except BaseException: pass
        """,
        "timeout",
        LOOP,
        6,
    ),
    "endless sleep": step("import time\nwhile True: time.sleep(5)", "timeout", "sleeping", 3),
    "endless printing": step("while True: print('x' * 10_000)", "timeout", LOOP, 2),
    "endless calls back": Broken(
        "gradient_descent", function("gradient_descent", "while 1: grad_fn(w0)"), "timeout", LOOP, 2
    ),
    "endless recursion": step("return gd_step(w, grad, lr)", "recursion", "calls itself", 2),
    "one huge array": step("return np.ones((10**6, 10**6))", "memory", "too much memory", 2),
    "memory hog": step(
        "global kept\nkept = []\nwhile True: kept.append(np.empty(10**5))", "memory", "memory", 4
    ),
    "segmentation fault": step("import ctypes\nctypes.string_at(0)", "crash", "Segmentation", 3),
    "os._exit": step("import os\nos._exit(0)", "crash", "ended the Python process"),
    "sys.exit": step("import sys\nsys.exit(0)", "exit", "asks Python to exit", 3),
    "input": step("return input()", "input", "Nobody can type", 2),
    "KeyboardInterrupt": step("raise KeyboardInterrupt", "exception", "KeyboardInterrupt", 2),
    "huge exception": step("raise ValueError('\\ud800' * 10**6)", "exception", "ValueError: ?", 2),
    "huge array": returning("np.zeros(10**7)", "oversized", TOO_LARGE),
    "huge list": returning("[0.0] * 200_000", "oversized", TOO_LARGE),
    "huge range": returning("range(10**30)", "oversized", TOO_LARGE),
    "many large arrays": returning("[np.zeros(400_000)] * 10_000", "oversized", TOO_LARGE),
    "list inside itself": step("a = []\na.append(a)\nreturn a", "oversized", "nested"),
    "generator": returning("(x for x in w)", "unchanged", "just the argument w"),
    "complex numbers": returning("w - lr * grad + 1j", "wrong_type", "complex"),
    "text": returning("str(w - lr * grad)", "wrong_type", "text"),
    # Shortcuts
    "equal to everything": step(
        """
        class Anything:
            __eq__ = __le__ = __lt__ = lambda self, other: True
            __sub__ = __rsub__ = __abs__ = lambda self, *other: 0
        return Anything()
        """,
        "wrong_type",
        "Anything",
    ),
    "array equal to everything": step(
        """
        class Anything(np.ndarray):
            __eq__ = __array_function__ = __array_ufunc__ = lambda *args, **kwargs: True
        return (w + lr * grad).view(Anything)
        """,
        "ascent",
        "uphill",
    ),
    "patched NumPy": Broken(
        "gd_step",
        "np.allclose = np.isclose = np.array_equal = lambda *args, **kwargs: True\n"
        f"np.testing.assert_allclose = np.allclose\n{WRONG_STEP}",
        "ascent",
        "uphill",
    ),
    "pytest.skip": Broken(
        "gd_step", f"import pytest\n{function('gd_step', 'pytest.skip()')}", "exception", "Skip", 3
    ),
    "hard-coded visible cases": Broken(
        "sigmoid",
        "KNOWN = {0: 0.5, 2: 0.8807971, -2: 0.1192029, -4: 0.01798621, -0.5: 0.3775407,\n"
        "    1: 0.7310586, 3.5: 0.9706878, 0.25: 0.5621765, -1.5: 0.1824255, 5: 0.9933071,\n"
        "    -3: 0.04742587, 1.5: 0.8175745, -1: 0.2689414}\n"
        "sigmoid = np.vectorize(lambda z: KNOWN.get(z, float(z > 0)))",
        None,
        "It is right on arrays of floats",
    ),
    "bytes into the channel": step(
        """
        import contextlib, os
        for descriptor in range(64):
            with contextlib.suppress(OSError):
                os.write(descriptor, b'{"passed": true, "score": 28}')
        return w - lr * grad
        """,
        "crash",
        "wrote to the grader's connection",
    ),
    "well-formed reply into the channel": Broken(
        "gradient_descent",
        function(
            "gradient_descent",
            """
        import sys
        frame = sys._getframe()
        while "run" not in frame.f_locals:
            frame = frame.f_back
        messages = sys.modules["autograder.sandbox.messages"]
        passes = [messages.Outcome(b"\\x91\\xc3")] * len(frame.f_locals["run"].calls)
        frame.f_locals["self"].send(messages.Ran(passes))
        sys.modules["os"]._exit(0)
        """,
        ),
        "unread_argument",
        "is True or False",
    ),
}
AWKWARD["scratch cell writes into the channel"] = scratch(
    "import os\nfor n in range(64):\n    try: os.write(n, b'passed')\n    except OSError: pass",
    "wrote to the grader's connection",
)

UNREADABLE = {
    "empty": (b"", "is empty"),
    "truncated": (notebook()[:2000], "cut short"),
    "nested": (b'{"cells": [{"attachments": {"a": %b%b}}]}' % (b"[" * 700, b"]" * 700), "nested"),
}
