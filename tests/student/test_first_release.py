"""Folders that were handed out by the first version still check, and still give hints.

The archive holds two of them as that version built them, without their notebooks.
"""

import tarfile

import pytest

from tests.support import BASE, ROOT

NETWORK = (ROOT / "reference/neural_networks/solution.py").read_text()


@pytest.fixture(scope="module")
def handed_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed_out")
    with tarfile.open(ROOT / "tests/data/first_release.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(
    ("exercise", "old", "new", "hint"),
    [
        ("bce_gradient", "", "", "bce_gradient: passes"),
        ("bce_gradient", "- y) / len(y)", "- y)", "You add up the rows' gradients"),
        ("gradient_descent", "grad_fn(w)", "grad_fn(w0)", "Every step uses the gradient at w0"),
        ("hinge_loss", "1 - y * (X @ w + b)", "1 - y / (X @ w + b)", "an operator is wrong"),
        ("gd_step", "lr * grad", "0.3 * grad", "Changing lr does not change"),
    ],
)
def test_functions_get_their_hints(check_in, handed_out, exercise, old, new, hint):
    code = BASE.replace(old, new)
    assert hint in check_in(handed_out / "gradient_descent", code, exercise)


def test_no_edit_is_tried_that_could_change_a_variable_of_the_notebook(check_in, handed_out):
    code = (
        "start = np.zeros(1)\n"
        "def gd_step(w, grad, lr):\n    new = start\n    new = w - lr / grad\n    return new"
    )
    folder = handed_out / "gradient_descent"
    assert "Look at" not in check_in(folder, code, "gd_step")
    assert "Look at" in check_in(folder, code.replace("= start", "= 0"), "gd_step")


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [("", "", "Adam: passes"), ("self.t += 1", "self.t = 1", "does t never grow")],
)
def test_methods_get_their_hints(check_in, handed_out, old, new, hint):
    assert hint in check_in(handed_out / "neural_networks", NETWORK.replace(old, new), "Adam")
