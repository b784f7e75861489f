"""A student's `torch.nn.Module` is built, given weights and called, all in their own process."""

import pytest

from autograder.checks import assert_matches
from tests.engines.checks.workshop import cell, graded, lesson_for, pool_for, write_course

pytestmark = pytest.mark.frameworks

SETUP = "import torch\nfrom torch import nn"
FORWARD = "return self.out(torch.sin(self.layers(x)))"
SOLUTION = f"""{SETUP}


class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Dropout(0.5))
        self.out = nn.Linear(width, 1)

    def forward(self, x):
        {FORWARD}


def train_step(net, x, y, rate):
    loss = ((net(x) - y) ** 2).mean()
    net.zero_grad()
    loss.backward()
    with torch.no_grad():
        for parameter in net.parameters():
            parameter -= rate * parameter.grad
    return loss.item()
"""
HIDDEN = """
import torch

x, y = torch.linspace(-2, 2, 24).reshape(8, 3), torch.linspace(0, 1, 8)[:, None]


def twins(student, reference):
    theirs, ours = student.Net(16), reference.Net(16)
    theirs.load_state_dict(ours.state_dict())
    return theirs.eval(), ours.eval()


@points(1, exercise="Net")
def test_output(student, reference):
    assert_matches(*twins(student, reference), at=(x,))


@points(2, exercise="Net")
def test_parts(student):
    net = student.Net(5)
    assert sum(each.numel() for each in net.parameters()) == 26
    assert len(net.layers) == 3 and net.layers[0].weight.shape == (5, 3)
    net.out.load_state_dict({"weight": torch.zeros(1, 5), "bias": torch.ones(1)})
    assert_matches(net, torch.ones(8, 1), at=(x,))


@points(1, exercise="train_step")
def test_step(student, reference):
    theirs, ours = twins(student, reference)
    student.train_step(theirs, x, y, 0.1)
    reference.train_step(ours, x, y, 0.1)
    assert_matches(theirs.out.weight, ours.out.weight)
    assert_matches(theirs.layers[0].weight, ours.layers[0].weight)
"""


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    lesson = lesson_for(SOLUTION, SETUP)
    assignment = write_course(tmp_path_factory.mktemp("networks"), SOLUTION, HIDDEN, lesson=lesson)
    with pool_for(assignment) as pool:
        yield lambda old, new, code=SOLUTION: graded(pool, code.replace(old, new)).exercises


def test_a_right_network_earns_everything(changed):
    results = changed("torch.sin(self.layers(x))", "self.layers(x).sin()")
    assert [each.message for each in results.values()] == ["All checks pass."] * 2


def test_another_activation_is_caught(changed):
    assert changed("nn.ReLU()", "nn.Tanh()")["Net"].score == 2


def test_a_step_uphill_is_caught(changed):
    results = changed("parameter -=", "parameter +=")
    assert (results["Net"].passed, results["train_step"].passed) == (True, False)


@pytest.mark.parametrize(("step", "is_right"), [("parameter -=", True), ("parameter +=", False)])
def test_a_step_on_a_wrong_network_is_judged_on_the_solutions(changed, step, is_right):
    results = changed("parameter -=", step, SOLUTION.replace("nn.ReLU()", "nn.Tanh()"))
    assert (results["Net"].passed, results["train_step"].passed) == (False, is_right)


def test_a_wrong_forward_method_is_replaced_with_its_graph(tmp_path):
    stub = SOLUTION.partition("\n\n\ndef ")[0].replace(FORWARD, "raise NotImplementedError()")
    lesson = cell(stub) + cell('check("Net-forward")')
    lesson += cell("def train_step():\n    raise NotImplementedError()") + cell(
        'check("train_step")'
    )
    hidden = HIDDEN.replace('exercise="Net"', 'exercise="Net-forward"')
    with pool_for(write_course(tmp_path, SOLUTION, hidden, lesson=lesson)) as pool:
        result = graded(pool, SOLUTION.replace("torch.sin", "torch.cos"))
    assert [each.passed for each in result.exercises.values()] == [False, True]
    assert not result.doubts


def test_a_network_of_the_checks_own_class_cannot_be_sent():
    import torch

    class Own(torch.nn.Linear):
        pass

    with pytest.raises(TypeError, match="the student's process has no Own"):
        assert_matches(print, print, at=(Own(1, 1),), in_place=0)
