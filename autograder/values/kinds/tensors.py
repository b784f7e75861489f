"""PyTorch's tensors and JAX's arrays. Each library is imported only when one of its values is met.

A tensor is compared as the array of its numbers. Its dtype and `requires_grad` cross with it, and
count only with `exact_shape`.
"""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograder.values.kind import Array, Kind, Misshapen, Tolerance, Vector
from autograder.values.tokens import MAX_BYTES, Reader, Writer, too_large

_WHOLE_DTYPES = ("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64")
_EPSILONS = {
    "bfloat16": 2.0**-7,
    "float16": 2.0**-10,
    "float32": 2.0**-23,
    "float64": 2.0**-52,
    "complex64": 2.0**-23,
    "complex128": 2.0**-52,
}
# Two right ways to sum differ by this many roundings of the largest entry. Half precision gets
# fewer, because its sums are kept in single precision.
_ROUNDINGS, _HALF_ROUNDINGS = 32, 2


class _Tensors(Kind):
    """What the two libraries share."""

    noun: str

    def _array(self, value: Any) -> Array:
        """Return the numbers. A dtype that NumPy lacks becomes float32."""
        raise NotImplementedError

    def _tensor(self, array: Array, dtype: str, like: Any = None) -> Any:
        """Make a tensor, with whatever else `like` has beside numbers and a dtype."""
        raise NotImplementedError

    def _dtype(self, value: Any) -> str:
        """Name the dtype. One that we do not carry, such as float8, counts as float32."""
        name = str(value.dtype).removeprefix("torch.")
        return name if name in _EPSILONS or name in _WHOLE_DTYPES else "float32"

    def _write(self, value: Any, out: Writer) -> None:
        out.add(self._dtype(value).encode())
        out.write(self._array(value))

    def _read(self, source: Reader) -> Any:
        dtype, array = source.take(bytes).decode(), source.read(np.ndarray)
        is_known = dtype in _EPSILONS or dtype in _WHOLE_DTYPES
        if not is_known or array.dtype.name != dtype.replace("bfloat16", "float32"):
            raise ValueError("a tensor's numbers do not fit its dtype")
        return self._tensor(array, dtype)

    def _details(self, value: Any) -> str:
        return f"dtype {self._dtype(value)}"

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        try:
            numbers = np.asarray(self.table.conform(got, self._array(expected), exact_shape))
        except Misshapen:
            raise self.misshapen(got, expected) from None
        if not self.recognises(got):
            if exact_shape or numbers.dtype.kind == "O":
                raise self.misshapen(got, expected)
            dtype = self._dtype(expected)
            return self._tensor(numbers, dtype if dtype in _EPSILONS else numbers.dtype.name)
        if exact_shape and self._details(got) != self._details(expected):
            raise Misshapen(f"{self._details(got)} in place of {self._details(expected)}")
        return got if got.shape == expected.shape else got.reshape(expected.shape)

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        """Raise `atol` with the largest entry, or short floats could not meet it in a sum."""
        ours, epsilon = self._array(expected), self.precision(expected)
        if tolerance.atol and ours.dtype.kind in "fc":
            largest = float(np.abs(ours[np.isfinite(ours)]).max(initial=0))
            roundings = _ROUNDINGS if epsilon <= _EPSILONS["float32"] else _HALF_ROUNDINGS
            tolerance = tolerance._replace(atol=max(tolerance.atol, roundings * epsilon * largest))
        return self.table.agrees(self._array(got), ours, tolerance)

    def describe(self, value: Any) -> str:
        return f"{self.noun} of shape {tuple(value.shape)}"

    def show(self, value: Any) -> str:
        return self.table.show(self._array(value))

    def perturb(self, value: Any) -> Any:
        return self._tensor(self.table.perturb(self._array(value)), self._dtype(value), value)

    def precision(self, value: Any) -> float:
        return _EPSILONS.get(self._dtype(value), _EPSILONS["float64"])

    def as_array(self, value: Any) -> Array:
        return self._array(value)

    def numbers(self, value: Any) -> Vector:
        return self.table.numbers(self._array(value))

    def refill(self, like: Any, numbers: Vector) -> Any:
        array, dtype = np.asarray(self.table.refill(self._array(like), numbers)), self._dtype(like)
        return self._tensor(array, dtype if dtype in _EPSILONS else "float64", like)


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class TorchTensors(_Tensors):
    """`torch.Tensor`. It arrives dense, on the CPU and with its `.grad`, but without its graph."""

    tags = (b"torch",)
    noun = "a tensor"

    def recognises(self, value: Any) -> bool:
        return is_tensor(value)

    def _array(self, value: Any) -> Array:
        if value.numel() > MAX_BYTES:  # a sparse or an expanded tensor may be larger than memory
            raise too_large()
        dense = value.detach().to_dense()
        dtype = self._dtype(value).replace("bfloat16", "float32")
        return np.array(dense.to(getattr(sys.modules["torch"], dtype)).numpy(force=True))

    def _tensor(self, array: Array, dtype: str, like: Any = None) -> Any:
        import torch

        tensor = torch.from_numpy(np.array(array)).to(getattr(torch, dtype))
        return tensor.requires_grad_(like is not None and like.requires_grad)

    def _details(self, value: Any) -> str:
        return f"{super()._details(value)} with requires_grad={value.requires_grad}"

    def encode(self, value: Any, out: Writer) -> None:
        out.add(b"torch")
        self._write(value, out)
        out.write(value.requires_grad, value.grad if value.is_leaf else None)

    def decode(self, tag: bytes, source: Reader) -> Any:
        tensor = self._read(source).requires_grad_(source.read(bool))
        tensor.grad = source.read()
        return tensor

    def literal(self, value: Any, indent: int) -> str:
        array = self._array(value)
        numbers = self.table.literal(array.tolist() if array.size else array)
        tracked = ", requires_grad=True" if value.requires_grad else ""
        return f"torch.tensor({numbers}, dtype=torch.{self._dtype(value)}{tracked})"

    def imports_for(self, value: Any) -> Iterable[str]:
        return ["import torch"]


def is_jax_key(value: Any) -> bool:
    is_array = isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))
    return is_array and str(value.dtype).startswith("key<")


class JaxArrays(_Tensors):
    """`jax.Array`, and the keys of `jax.random`, which are compared by their integers."""

    tags = (b"jax", b"jax key")
    noun = "a JAX array"

    def recognises(self, value: Any) -> bool:
        return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))

    def _dtype(self, value: Any) -> str:
        return "uint32" if is_jax_key(value) else super()._dtype(value)

    def _array(self, value: Any) -> Array:
        plain = sys.modules["jax"].random.key_data(value) if is_jax_key(value) else value
        return np.array(plain).astype(self._dtype(value).replace("bfloat16", "float32"))

    def _tensor(self, array: Array, dtype: str, like: Any = None) -> Any:
        import jax

        # JAX cuts 64 bits down to 32 unless it is told not to.
        with jax.enable_x64(True):
            tensor = jax.device_put(np.array(array).astype(getattr(jax.numpy, dtype)))
        if is_jax_key(like):
            return jax.random.wrap_key_data(tensor, impl=jax.random.key_impl(like))
        return tensor

    def encode(self, value: Any, out: Writer) -> None:
        if is_jax_key(value):
            out.add(b"jax key", str(sys.modules["jax"].random.key_impl(value)).encode())
        else:
            out.add(b"jax")
        self._write(value, out)

    def decode(self, tag: bytes, source: Reader) -> Any:
        if tag == b"jax":
            return self._read(source)
        import jax

        generator = source.take(bytes).decode()
        return jax.random.wrap_key_data(self._read(source), impl=generator)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if is_jax_key(got) != is_jax_key(expected):
            raise self.misshapen(got, expected)
        return super().conform(got, expected, exact_shape)

    def describe(self, value: Any) -> str:
        return "a JAX random key" if is_jax_key(value) else super().describe(value)

    def literal(self, value: Any, indent: int) -> str:
        array = self._array(value)
        numbers = self.table.literal(array.tolist() if array.size else array)
        text = f"jax.numpy.array({numbers}, dtype='{self._dtype(value)}')"
        if is_jax_key(value):
            generator = str(sys.modules["jax"].random.key_impl(value))
            return f"jax.random.wrap_key_data({text}, impl={generator!r})"
        return text

    def imports_for(self, value: Any) -> Iterable[str]:
        return ["import jax"]
