"""None, text and bytes: values that either are equal or are not."""

from typing import Any

import numpy as np

from autograder.values.kind import Kind, Tolerance
from autograder.values.tokens import Reader, Writer

_EASY_TO_READ = 40  # characters; in longer text, a difference has to be pointed out


class Nothing(Kind):
    """None."""

    def recognises(self, value: Any) -> bool:
        return value is None

    def encode(self, value: None, out: Writer) -> None:
        out.add(None)

    def describe(self, value: None) -> str:
        return "None"


class Text(Kind):
    """str."""

    tags = (b"str",)

    def recognises(self, value: Any) -> bool:
        return isinstance(value, str)

    def encode(self, value: str, out: Writer) -> None:
        out.reserve(len(value))
        out.add(b"str", value.encode(errors="replace"))

    def decode(self, tag: bytes, source: Reader) -> Any:
        return source.take(bytes).decode()

    def conform(self, got: Any, expected: str, exact_shape: bool) -> Any:
        """An array of one text will do, as `np.where` gives for one number."""
        is_one = type(got) is np.ndarray and got.size == 1 and not (exact_shape and got.ndim)
        if is_one and self.recognises(got.item()):
            return got.item()
        return super().conform(got, expected, exact_shape)

    def contrast(self, got: str, expected: str, tolerance: Tolerance) -> str:
        if got.split() == expected.split():
            return "Only its spaces or line breaks differ."
        if got.casefold() == expected.casefold():
            return "Only its capital letters differ."
        if len(expected) <= _EASY_TO_READ:
            return ""
        differing = (
            i for i, pair in enumerate(zip(got, expected, strict=False)) if len(set(pair)) > 1
        )
        start = next(differing, min(len(got), len(expected)))
        theirs, ours = got[start : start + 20], expected[start : start + 20]
        return f"From index {start} on it has {theirs!r} in place of {ours!r}."

    def describe(self, value: str) -> str:
        return "text"

    def perturb(self, value: str) -> str:
        return ("y" if value.startswith("x") else "x") + value[1:]


class Bytes(Kind):
    """bytes."""

    tags = (b"bytes",)

    def recognises(self, value: Any) -> bool:
        return isinstance(value, bytes)

    def encode(self, value: bytes, out: Writer) -> None:
        out.reserve(len(value))
        out.add(b"bytes", value)

    def decode(self, tag: bytes, source: Reader) -> Any:
        return source.take(bytes)

    def describe(self, value: bytes) -> str:
        return "bytes"

    def perturb(self, value: bytes) -> bytes:
        return (b"y" if value.startswith(b"x") else b"x") + value[1:]
