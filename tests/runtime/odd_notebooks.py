"""Notebooks that a kernel runs without an error. Each leaves a function `answer` that gives 42."""

ODD = {
    "top-level await": [
        "import asyncio\nasync def get():\n    await asyncio.sleep(0)\n    return 42",
        "n = await get()",
        "def answer():\n    return n",
    ],
    "await in a branch that is not taken": [
        "import sys\nif sys.platform == 'emscripten':\n    await missing()\nelse:\n    n = 42",
        "answer = lambda: n",
    ],
    "async for and with": [
        "import asyncio\nasync def count():\n    yield 40\n    yield 2\nn = 0",
        "async with asyncio.Lock():\n    async for each in count():\n        n += each",
        "answer = lambda: n",
    ],
    "a task awaited in a later cell": [
        "import asyncio\ntask = asyncio.create_task(asyncio.sleep(0, 42))",
        "await task",
        "answer = task.result",
    ],
    "source of a function": [
        "def f():\n    return 42\n",
        "import inspect\nlines = inspect.getsource(f).splitlines()",
        "answer = lambda: int(lines[1].split()[1])",
    ],
    "the last value": ["6 * 7", "n = _", "answer = lambda: n"],
    "pickle of its own class": [
        "import pickle\nclass Box:\n    def __init__(self, n):\n        self.n = n",
        "answer = lambda: pickle.loads(pickle.dumps(Box(42))).n",
    ],
    "main guard": ["if __name__ == '__main__':\n    answer = lambda: 42"],
    "future import in an earlier cell": [
        "from __future__ import annotations",
        "from dataclasses import dataclass\n@dataclass\nclass Box:\n    n: Unknown = 42",
        "def answer() -> Missing:\n    return Box().n",
    ],
    "timed assignment": ["m = 21\n%time n = 2 * m", "%%time\ndef answer():\n    return n"],
    "captured cell": ["%%capture\nprint('noise')\nanswer = lambda: 42"],
    "written module": [
        "%%writefile odd_one.py\nN = 42",
        "import odd_one\nanswer = lambda: odd_one.N",
    ],
    "%run": ["%%writefile odd_two.py\ndef answer():\n    return 42", "%run odd_two.py"],
    "magic without its percent sign": [
        "%%writefile odd_three.py\nanswer = lambda: 42",
        "run odd_three.py",
    ],
    "%env": ["%env ODD_N=42", "import os\nanswer = lambda: int(os.environ['ODD_N'])"],
    "pasted prompts": [">>> def answer():\n...     return 42"],
    "cell indented": ["    n = 42\n    def answer():\n        return n"],
    "display and get_ipython": [
        "display(1)\nget_ipython().run_line_magic('time', 'n = 42');",
        "answer = lambda: n",
    ],
    "global in a function": ["def make():\n    global n\n    n = 42\nmake()", "answer = lambda: n"],
    "text that looks like a magic": ['s = """\n%time\n!ls\n"""', "answer = lambda: 31 + len(s)"],
    "abstract class redefined": [
        "class Base:\n    def n(self):\n        raise NotImplementedError",
        "class Box(Base):\n    def n(self):\n        return 42\nanswer = Box().n",
    ],
    "Numba with a cache": [
        "import numba\n@numba.njit(cache=True)\ndef answer():\n    return 42",
    ],
}
