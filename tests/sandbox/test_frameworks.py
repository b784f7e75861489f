"""PyTorch and JAX work under confinement, and are imported once for all students."""

import pytest

from tests.engines.checks.workshop import graded, lesson_for, pool_for, write_course

pytestmark = pytest.mark.frameworks

HIDDEN = """
@points(1, exercise="slope")
def test_slope(student):
    assert_matches(student.slope, 6.0, at=(3.0,))
"""
TORCH = """
def slope(x):
    import torch
    x = torch.tensor(x, requires_grad=True)
    optimiser = torch.optim.SGD([x], 0.1)
    optimiser.zero_grad()
    (x * x).backward()
    return float(x.grad)
"""
JAX = """
def slope(x):
    import jax
    return float(jax.jit(jax.grad(lambda x: x * x))(x))
"""


@pytest.mark.parametrize(
    ("library", "setup", "solution"),
    [
        ("torch", "pass", TORCH),
        ("jax", "pass", JAX),
        ("jax", "import jax.numpy as jnp\nstarted = jnp.ones(3) @ jnp.ones(3)", JAX),
    ],
    ids=["torch", "jax", "jax that the set-up has started"],
)
def test_the_library_is_there_before_the_student_asks(tmp_path, library, setup, solution):
    assignment = write_course(tmp_path, solution, HIDDEN, lesson=lesson_for(solution, setup))
    with pool_for(assignment) as pool:
        pool.size = 2
        pool.warm(2)
        for _ in range(2):
            result = graded(pool, f"import sys\nassert {library!r} in sys.modules\n{solution}")
            assert (result.score, result.notes) == (1, ()), result
