"""PyTorch's and JAX's values, with the real libraries."""

import numpy as np
import pytest
from scipy.stats import norm

from autograder.checks import assert_distribution, assert_gradient, assert_matches
from autograder.values import wire
from autograder.values.compare import agrees, conform, flatten, perturbed
from autograder.values.printing import imports_for, literal, shown

pytestmark = pytest.mark.frameworks

A = np.array([[1.5, -2.0, 0.5], [3.0, 0.25, -1.0]])
DTYPES = [
    "bool",
    "uint8",
    "int32",
    "int64",
    "bfloat16",
    "float16",
    "float32",
    "float64",
    "complex64",
]


@pytest.fixture(params=["torch", "jax"])
def library(request):
    """The library's array functions, and a way to make one of its tensors."""
    if request.param == "torch":
        import torch

        return torch, lambda array, dtype: torch.tensor(array).to(getattr(torch, dtype))
    import jax

    def make(array, dtype):
        return jax.numpy.array(array, dtype)

    return jax.numpy, make


@pytest.fixture
def wide_floats():
    import jax

    with jax.enable_x64(True):
        yield


def crossed(value):
    return wire.decode(wire.encode(value))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tensor_crosses_compares_and_prints(library, dtype, wide_floats):
    for numbers in (abs(A), np.array(2.0), np.zeros((0, 3))):
        tensor = library[1](numbers, dtype)
        (arrived,) = crossed([tensor])
        assert (type(arrived), arrived.dtype, arrived.shape) == (
            type(tensor),
            tensor.dtype,
            tensor.shape,
        )
        assert agrees(arrived, tensor, 0, 0, exact_shape=True)
        assert agrees(perturbed(tensor), tensor, 1e-5, 1e-6) == (numbers.size == 0)
        names = {"np": np}
        exec("\n".join(imports_for(tensor)), names)
        assert agrees(eval(literal(tensor), names), tensor, 0, 0, exact_shape=True)


def test_only_the_numbers_count_unless_the_shape_must_be_exact(library):
    tensor = library[1](A, "float32")
    assert shown(tensor) == "[[1.5, -2, 0.5], [3, 0.25, -1]]"
    assert agrees(tensor, A, 0, 0)
    assert type(conform(A.tolist(), tensor)) is type(tensor)
    for other in (A, library[1](A, "float16"), tensor[None]):
        assert_matches(other, tensor)
        with pytest.raises(AssertionError, match="in place of"):
            assert_matches(other, tensor, exact_shape=True)
    assert not agrees([2.5], library[1](np.array([2]), "int32"), 1e-5, 1e-6)
    assert_matches(-tensor, tensor, up_to="row signs")


def test_float32_sums_in_another_order_agree_and_a_small_error_does_not(library):
    rng = np.random.default_rng(0)
    X, W = (library[1](3 * rng.normal(size=shape), "float32") for shape in ((20, 50), (50, 20)))
    by_terms = sum(X[:, k, None] * W[k][None] for k in reversed(range(50)))
    assert_matches(by_terms, X @ W)
    with pytest.raises(AssertionError):
        assert_matches(by_terms * 1.0001, X @ W)


@pytest.mark.parametrize(("dtype", "error"), [("float64", 1.001), ("float32", 1.05)])
def test_a_hand_written_backward_pass(library, dtype, error, wide_floats):
    functions, make = library
    at = make(A.T / 4, dtype), make(A, dtype)

    def loss(W, X):
        return functions.tanh(X @ W).sum()

    def backward(W, X):
        return X.T @ (1 - functions.tanh(X @ W) ** 2)

    assert_gradient(backward, of=loss, at=at)
    with pytest.raises(AssertionError):
        assert_gradient(lambda *at: error * backward(*at), of=loss, at=at)


def test_requires_grad_and_grad_cross():
    import torch

    weight = torch.nn.Parameter(torch.tensor(A))
    loss = (weight**2).sum()
    loss.backward()
    arrived, arrived_loss, sparse = crossed((weight, loss, torch.eye(2).to_sparse()))
    assert arrived.requires_grad and arrived_loss.requires_grad
    assert torch.equal(arrived.grad, 2 * weight)
    assert torch.equal(sparse, torch.eye(2))
    with pytest.raises(AssertionError, match="requires_grad=False in place of"):
        assert_matches(loss.detach(), loss, exact_shape=True)
    with pytest.raises(wire.WireError):
        wire.encode(torch.zeros(1).expand(10**6, 10**6))


def test_an_initialisation_is_judged_by_its_distribution():
    import torch

    torch.manual_seed(0)
    assert_distribution(lambda: torch.randn(100, 100) / 10, norm(0, 0.1), at=())
    with pytest.raises(AssertionError, match=r"standard deviation of 0\.14"):
        assert_distribution(lambda: torch.randn(100, 100) / 50**0.5, norm(0, 0.1), at=())


def test_a_jax_key_draws_the_same_numbers_after_crossing():
    import jax

    for key in (jax.random.key(3), jax.random.PRNGKey(3)):
        assert (jax.random.normal(crossed(key), 4) == jax.random.normal(key, 4)).all()
        assert agrees(eval(literal(key)), key, 0, 0)
        assert not agrees(perturbed(key), key, 1e-5, 1e-6)
        assert flatten(key).tolist() == [0, 3]
    assert_distribution(lambda key: jax.random.normal(key, 2000), norm(), at=(jax.random.key(3),))
