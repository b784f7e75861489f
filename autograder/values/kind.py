"""What a kind of value must be able to do, and the table that picks the kind for a value."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograder.errors import UserError
from autograder.values.tokens import Reader, Writer

Vector = NDArray[np.float64]
Array = NDArray[Any]
MAX_SHOWN_ITEMS = 40


class Misshapen(ValueError):
    """A value of another type or shape than the one expected."""


class Incomparable(UserError):
    """A check asked to compare what cannot be compared. It is the author's error, never a grade."""


class Tolerance(NamedTuple):
    """How closely a value must match. Only floats and complex numbers get `rtol` and `atol`."""

    rtol: float
    atol: float
    exact_shape: bool = False


LABEL_TOLERANCE = Tolerance(rtol=1e-12, atol=0, exact_shape=True)  # for keys and a table's labels


class Kind:
    """One kind of value: how to recognise, encode, decode, compare, print and perturb it.

    The defaults suit a value that has no parts and is compared with `==`. A kind whose values
    hold other values hands those to `self.table`.
    """

    tags: tuple[bytes, ...] = ()  # what its encodings start with. Stored, so never changed

    def __init__(self, table: "Table") -> None:
        self.table = table

    def recognises(self, value: Any) -> bool:
        """Say whether a value is of this kind, from its type and an array's dtype alone."""
        raise NotImplementedError

    def encode(self, value: Any, out: Writer) -> None:
        """Write one of `tags`, and then the contents."""
        raise NotImplementedError

    def decode(self, tag: bytes, source: Reader) -> Any:
        """Read back what `encode` wrote after `tag`. Trust nothing, and run nothing."""
        raise NotImplementedError

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        """Return `got`, of any kind, in the form of `expected`. Raise Misshapen if it has none."""
        if not self.recognises(got):
            raise self.misshapen(got, expected)
        return got

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        """Say whether `got`, which has been conformed, has the contents of `expected`."""
        return bool(got == expected)

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        """Say in a sentence where two values disagree, if that is hard to see in print."""
        return ""

    def describe(self, value: Any) -> str:
        """Name the form of a value, in a student's words: "an array of shape (3,)"."""
        raise NotImplementedError

    def show(self, value: Any) -> str:
        """Print a value for reading: rounded, and cut short if it is long."""
        return self.literal(value, 0)

    def literal(self, value: Any, indent: int) -> str:
        """Write Python for exactly this value. Further lines start at column `indent` or later."""
        return repr(value)

    def imports_for(self, value: Any) -> Iterable[str]:
        """Return the import statements that `literal` relies on, NumPy's aside."""
        return ()

    def perturb(self, value: Any) -> Any:
        """Return a value of the same type and shape with other contents, if there is one."""
        return value

    def children(self, value: Any) -> Iterable[Any]:
        """Return the values of other kinds that this one holds."""
        return ()

    def parts(self, value: Any) -> dict[Any, Any] | None:
        """Return the parts, by index or key, that can each be right or wrong on their own."""
        return None

    def as_array(self, value: Any) -> Array | None:
        """Return the numbers that a value counts as where a plain array is expected, if any."""
        return None

    def numbers(self, value: Any) -> Vector:
        """Return a value's numbers as one real vector, in which the diagnosis seeks patterns."""
        return np.empty(0)

    def precision(self, value: Any) -> float:
        """Return the machine epsilon of the floats that `refill` makes."""
        return sys.float_info.epsilon

    def refill(self, like: Any, numbers: Vector) -> Any:
        """Return a value like this one with other numbers: the inverse of `numbers`."""
        if numbers.size:
            raise Incomparable(f"{self.describe(like)} cannot serve as parameters of a gradient")
        return like

    def misshapen(self, got: Any, expected: Any) -> Misshapen:
        return Misshapen(f"{self.table.describe(got)} in place of {self.table.describe(expected)}")


Conversion = Callable[[Any], Any]


class Table:
    """Finds the kind of a value, and passes each question on to that kind.

    `conversion_for` gives the function that turns a near relative of a kind into that kind, such
    as a range into a list, or None. Otherwise a value is of the first kind that recognises it.
    """

    def __init__(
        self, kinds: Iterable[type[Kind]], conversion_for: Callable[[Any], Conversion | None]
    ) -> None:
        self.kinds = [kind(self) for kind in kinds]
        self._by_tag = {tag: kind for kind in self.kinds for tag in kind.tags}
        if len(self._by_tag) < sum(len(kind.tags) for kind in self.kinds):
            raise ValueError("two kinds of value have the same tag")
        self._conversion_for = conversion_for
        self._by_type: dict[Any, Kind] = {}

    def kind_of(self, value: Any) -> tuple[Kind, Any]:
        """Return the kind of a value, and the value as that kind takes it."""
        key = type(value)
        key = value.dtype if key is np.ndarray else key
        if kind := self._by_type.get(key):
            return kind, value
        convert = self._conversion_for(value)
        if convert and (converted := convert(value)) is not value:
            return self.kind_of(converted)
        kind = next(each for each in self.kinds if each.recognises(value))
        if not convert:
            self._by_type[key] = kind
        return kind, value

    def encode(self, value: Any, out: Writer) -> None:
        kind, value = self.kind_of(value)
        kind.encode(value, out)

    def decode(self, tag: bytes, source: Reader) -> Any:
        return self._by_tag[tag].decode(tag, source)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        kind, expected = self.kind_of(expected)
        return kind.conform(self.kind_of(got)[1], expected, exact_shape)

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        """Say whether `got` has both the form and the contents of `expected`."""
        kind, expected = self.kind_of(expected)
        try:
            got = kind.conform(self.kind_of(got)[1], expected, tolerance.exact_shape)
        except Misshapen:
            return False
        return kind.agrees(got, expected, tolerance)

    def contrast(self, got: Any, expected: Any, tolerance: Tolerance) -> str:
        kind, expected = self.kind_of(expected)
        try:
            got = kind.conform(self.kind_of(got)[1], expected, tolerance.exact_shape)
        except Misshapen as problem:
            return f"It has {problem}."
        return kind.contrast(got, expected, tolerance)

    def describe(self, value: Any) -> str:
        kind, value = self.kind_of(value)
        return kind.describe(value)

    def show(self, value: Any) -> str:
        kind, value = self.kind_of(value)
        return kind.show(value)

    def show_some(self, values: Iterable[Any], most: int = MAX_SHOWN_ITEMS) -> str:
        """Print the first few of many values, with commas between them."""
        texts: list[str] = []
        for value in values:
            if len(texts) == most:
                return ", ".join([*texts, "..."])
            texts.append(self.show(value))
        return ", ".join(texts)

    def literal(self, value: Any, indent: int = 0) -> str:
        kind, value = self.kind_of(value)
        return kind.literal(value, indent)

    def perturb(self, value: Any) -> Any:
        kind, value = self.kind_of(value)
        return kind.perturb(value)

    def parts(self, value: Any) -> dict[Any, Any] | None:
        kind, value = self.kind_of(value)
        return kind.parts(value)

    def as_array(self, value: Any) -> Array | None:
        kind, value = self.kind_of(value)
        return kind.as_array(value)

    def numbers(self, value: Any) -> Vector:
        kind, value = self.kind_of(value)
        return kind.numbers(value)

    def numbers_of_all(self, values: Iterable[Any]) -> Vector:
        return np.concatenate([np.empty(0), *map(self.numbers, values)])

    def refill(self, like: Any, numbers: Vector) -> Any:
        kind, like = self.kind_of(like)
        return kind.refill(like, numbers)

    def refill_all(self, likes: Iterable[Any], numbers: Vector) -> list[Any]:
        """The inverse of `numbers_of_all`."""
        filled, used = [], 0
        for like in likes:
            size = self.numbers(like).size
            filled.append(self.refill(like, numbers[used : used + size]))
            used += size
        return filled

    def walk(self, value: Any) -> Iterator[tuple[Kind, Any]]:
        """Yield a value and all that it holds, at any depth, each with its kind."""
        kind, value = self.kind_of(value)
        yield kind, value
        for child in kind.children(value):
            yield from self.walk(child)
