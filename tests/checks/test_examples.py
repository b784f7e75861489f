"""Every public name has an example in its docstring, and the example runs."""

import doctest
import sys

import pytest

from autograder import checks
from autograder.checks import strategies

PUBLIC = [getattr(checks, name) for name in checks.__all__ if name != "strategies"]
PUBLIC += [getattr(strategies, name) for name in strategies.__all__]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__name__)
def test_the_example_runs(function):
    names = dict(vars(sys.modules[function.__module__]))
    (example,) = doctest.DocTestFinder().find(function, globs=names)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
