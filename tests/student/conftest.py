import linecache

import numpy as np
import pytest

from autograder import check


@pytest.fixture
def check_in(monkeypatch, capsys):
    """Run some code and then check() in a folder, as a script would. Gives what was printed."""

    def printed(folder, code, exercise):
        monkeypatch.chdir(folder)
        source = f"{code}\ncheck({exercise!r})"
        linecache.cache["<cell 1>"] = (len(source), None, source.splitlines(True), "<cell 1>")
        exec(compile(source, "<cell 1>", "exec"), {"np": np, "check": check})
        return " ".join("".join(capsys.readouterr()).split())

    return printed
