"""An author's objects stay alive between calls, although plain numbers are not kept."""

from autograder.runtime.calls import Call, Respondent
from autograder.values import wire

SOURCE = """
import numpy as np

made = []

class Box:
    def serial(self):
        return made.index(self)

def make(as_number):
    if as_number:
        return 1.0
    made.append(Box())
    return made[-1]
"""


def test_an_object_is_made_once_by_a_function_that_also_gives_numbers():
    exec(SOURCE, namespace := {})
    solution = Respondent.of(namespace)
    solution.ask(Call().then("make", [False], {}, None, case=1))
    solution.ask(Call().then("make", [True], {}, None, case=2))
    making = Call().then("make", [False], {}, None, case=3)
    solution.ask(making)
    assert wire.decode(solution.ask(making.then("serial", [], {}, 0, case=3)).value) == 1


def test_the_first_object_after_numbers_alone_is_made_again_when_it_is_used():
    exec(SOURCE, namespace := {})
    solution = Respondent.of(namespace)
    solution.ask(Call().then("make", [True], {}, None, case=1))
    making = Call().then("make", [False], {}, None, case=2)
    solution.ask(making)
    outcome = solution.ask(making.then("serial", [], {}, 0, case=2))
    assert wire.decode(outcome.value) == len(namespace["made"]) - 1
