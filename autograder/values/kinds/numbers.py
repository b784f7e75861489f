"""Numbers and arrays of numbers. Integers, fractions and decimals are exact; floats are not.

All are handled as arrays. A number that no dtype can hold, such as a Fraction or a huge integer,
sits in an array of objects.
"""

import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograder.values.kind import MAX_SHOWN_ITEMS, Array, Kind, Tolerance, Vector
from autograder.values.plain import DTYPE_TAGS, DTYPES, array_tokens, read_array
from autograder.values.tokens import Reader, WireError, Writer

_EXACT_TYPES = (int, Fraction, Decimal, np.integer, np.bool_)
_PYTHON_NUMBERS = (bool, int, float, complex, Fraction, Decimal)

LARGEST_EXACT_FLOAT = 2**53  # past this, floats skip integers
MAX_FRACTION_BITS = 2**18  # reducing a fraction takes time in the square of its length
_LONGEST_PRINTED_BITS = 10_000  # Python refuses to print much longer integers
_IMAGINARY_ROUNDING = 1e-9


class Numbers(Kind):
    """bool, int, float, complex, Fraction, Decimal, and NumPy's scalars and arrays of numbers."""

    tags = (*DTYPES, b"int", b"complex", b"fraction", b"decimal")

    def recognises(self, value: Any) -> bool:
        if type(value) is np.ndarray or isinstance(value, np.generic):
            return value.dtype in DTYPE_TAGS
        return type(value) in _PYTHON_NUMBERS

    def encode(self, value: Any, out: Writer) -> None:
        kind = type(value)
        if kind is np.ndarray:
            out.reserve(value.nbytes)
            out.add(*array_tokens(value))
        elif kind is float or kind is bool or (kind is int and abs(value) < 2**63):
            out.add(value)
        elif kind is int:
            size = value.bit_length() // 8 + 1
            out.reserve(size)
            out.add(b"int", value.to_bytes(size, signed=True))
        elif kind is complex:
            out.add(b"complex", value.real, value.imag)
        elif kind is Fraction:
            out.add(b"fraction")
            out.write(*_short_enough(value.numerator, value.denominator))
        elif kind is Decimal:
            out.add(b"decimal")
            out.write(str(value))
        else:
            out.add(*array_tokens(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        if tag in DTYPES:
            return read_array(tag, source)
        if tag == b"int":
            return int.from_bytes(source.take(bytes), signed=True)
        if tag == b"complex":
            return complex(source.take(float), source.take(float))
        if tag == b"fraction":
            return Fraction(*_short_enough(source.read(int), source.read(int)))
        number = Decimal(source.read(str))
        return Decimal("NaN") if number.is_snan() else number  # a signalling nan raises on ==

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if _both_plain_floats(got, expected):
            return np.asarray(got)[()]
        wanted = self.table.as_array(expected)
        array = self.table.as_array(got)
        assert wanted is not None
        if array is None or not shapes_fit(array.shape, wanted.shape, exact_shape):
            raise self.misshapen(got, expected)
        if array.shape != wanted.shape and not self._nested_alike(got, expected):
            raise self.misshapen(got, expected)
        if array.dtype.kind == "O" and wanted.dtype.kind in "fc" and not _exact(expected).any():
            array = approximate(array)
        if array.dtype.kind == "c" and not _has_complex(wanted):
            # np.linalg.eig and np.fft give complex arrays, even where the answer is real.
            if (np.abs(array.imag) > _IMAGINARY_ROUNDING * (1 + np.abs(array.real))).any():
                raise self.misshapen(got, expected)
            array = array.real
        if wanted.dtype.kind in "fc" and array.dtype.kind != "O" and _fits_a_float(array):
            array = array.astype(complex if wanted.dtype.kind == "c" else float, copy=False)
        return array.reshape(wanted.shape)[()]

    def _nested_alike(self, got: Any, expected: Any) -> bool:
        """Say whether lists are nested alike. Only an array has axes of length 1 to spare."""
        if isinstance(got, Iterator):  # a generator is nested as a list is
            kind, got = self.table.kind_of(got)
            got = list(kind.children(got))
        others = [each for each in (got, expected) if not isinstance(each, list | tuple)]
        if others:
            return len(others) == 2 or getattr(self.table.as_array(others[0]), "ndim", 0) > 0
        return len(got) == len(expected) and all(map(self._nested_alike, got, expected))

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        if _both_plain_floats(got, expected):
            close = near(got, expected, tolerance.rtol, tolerance.atol)
            return bool(np.count_nonzero(close) == close.size)
        ours = self.table.as_array(expected)
        assert ours is not None
        theirs, exact = np.asarray(got), _exact(expected)
        if ours.dtype.kind in "fc" and exact.any():
            # [0.5, 1, 0] is how people write an array of floats, so rounding is allowed for. A
            # whole number is no product of rounding, and has to be the right one.
            exact &= approximate(theirs) == np.round(approximate(theirs))
        if exact.any():
            if not _equal(theirs[exact], ours[exact]):
                return False
            theirs, ours = theirs[~exact], ours[~exact]
        close = near(approximate(theirs), approximate(ours), tolerance.rtol, tolerance.atol)
        return bool(close.all())

    def describe(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            return f"a complex array of shape {array.shape}" if array.ndim else "a complex number"
        if array.ndim:
            return f"an array of shape {array.shape}"
        return "True or False" if array.dtype.kind == "b" else "a single number"

    def show(self, value: Any) -> str:
        if type(value) in (int, bool, Fraction, Decimal):
            return _shown_exactly(value)
        array = np.asarray(value)
        if array.size > MAX_SHOWN_ITEMS and (array.ndim > 2 or array.size > 10_000):
            return self.describe(array)
        digits: Any = dict.fromkeys(("float_kind", "complex_kind"), "{:.7g}".format)
        text = np.array2string(
            array, 10**6, separator=", ", threshold=MAX_SHOWN_ITEMS, formatter=digits
        )
        return re.sub(r"\s+", " ", text).replace("[ ", "[")

    def literal(self, value: Any, indent: int) -> str:
        if isinstance(value, np.ndarray):
            return self._array_literal(value, indent)
        if isinstance(value, np.generic):
            return f"np.{value.dtype}({self.literal(value.item(), 0)})"
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, complex) and not np.isfinite(value):
            return f"complex('{value}')"
        if isinstance(value, Fraction):
            numerator, denominator = (self.literal(each, 0) for each in value.as_integer_ratio())
            return f"Fraction({numerator}, {denominator})"
        if isinstance(value, int) and value.bit_length() > _LONGEST_PRINTED_BITS:
            return hex(value)
        return repr(value)

    def _array_literal(self, array: Array, indent: int) -> str:
        if not array.size:
            return f"np.zeros({array.shape}, dtype='{array.dtype}')"
        rows = self.table.literal(array.tolist())
        if array.ndim == 2 and indent:
            rows = rows.replace("], [", f"],\n{' ' * (indent + len('np.array(['))}[")
        if array.dtype in (np.float64, np.int64, np.bool_, np.complex128):
            return f"np.array({rows})"
        return f"np.array({rows}, dtype=np.{array.dtype})"

    def imports_for(self, value: Any) -> Iterable[str]:
        if isinstance(value, Fraction):
            yield "from fractions import Fraction"
        if isinstance(value, Decimal):
            yield "from decimal import Decimal"

    def perturb(self, value: Any) -> Any:
        if type(value) in (int, Fraction):
            return value + 1
        if isinstance(value, Decimal):
            return value.copy_negate() if value.is_finite() and value else Decimal(1)
        array = np.asarray(value)
        if array.dtype.kind in "biu":
            changed = array ^ np.ones_like(array)
        else:
            # Each entry moves by 1 or more, and by a quarter of itself or more. None overflows.
            finite = np.where(np.isfinite(array), array, 0)
            changed = np.where(np.abs(finite) < 4, finite + 1, finite * 0.75).astype(array.dtype)
        if isinstance(value, np.ndarray):
            return np.asarray(changed)
        return changed[()] if isinstance(value, np.generic) else changed.item()

    def as_array(self, value: Any) -> Array:
        return np.asarray(value)

    def numbers(self, value: Any) -> Vector:
        return real_vector(np.asarray(value))

    def refill(self, like: Any, numbers: Vector) -> Any:
        array = self.table.as_array(like)
        assert array is not None
        filled = numbers.copy().view(complex) if _has_complex(array) else numbers.copy()
        return filled.reshape(array.shape) if array.ndim else filled.item()


@np.errstate(invalid="ignore", over="ignore")
def near(got: Any, expected: Any, rtol: float, atol: Any) -> NDArray[np.bool_]:
    """Compare floats entry by entry. The tolerance follows the expected value alone.

    Only nan matches nan, and only an infinity of the same sign matches an infinity.
    """
    close = np.abs(got - expected) <= atol + rtol * np.abs(expected)
    finite = np.isfinite(expected)
    if np.count_nonzero(finite) == finite.size:  # quicker than `all`, for so few numbers
        return np.asarray(close)
    both_nan = np.isnan(got) & np.isnan(expected)
    return np.asarray((close & finite) | (got == expected) | both_nan)


def shapes_fit(got: tuple[int, ...], expected: tuple[int, ...], exact_shape: bool) -> bool:
    """Say whether two shapes are the same. Axes of length 1 count only with `exact_shape`."""
    if got == expected or exact_shape:
        return got == expected
    if (0,) in (got, expected) and got[:1] == expected[:1]:
        return True  # a list of no rows cannot tell their length
    return [n for n in got if n != 1] == [n for n in expected if n != 1]


def approximate(array: Array) -> Array:
    """Return an array of any numbers as floats, or as complex numbers if it holds one."""
    if array.dtype.kind != "O":
        return array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    floats = [_nearest_float(number) for number in array.flat]
    return np.array(floats).reshape(array.shape)


def real_vector(array: Array) -> Vector:
    """Return an array's numbers in one row, each complex one as its real and imaginary part."""
    return approximate(array).ravel().view(float)


def stacked(arrays: list[Array]) -> Array | None:
    """Stack arrays of numbers without rounding any, or return None if their shapes differ."""
    if len({array.shape for array in arrays}) > 1:
        return None
    together = np.array(arrays) if all(array.dtype.kind != "O" for array in arrays) else None
    if together is None or (together.dtype.kind in "fc" and not all(map(_fits_a_float, arrays))):
        return np.stack([array.astype(object) for array in arrays])
    return together


def _both_plain_floats(got: Any, expected: Any) -> bool:
    """Recognise the usual case, which needs no conversion: doubles in the same shape."""
    if type(got) is type(expected) is np.ndarray:
        return bool(got.dtype == expected.dtype == np.float64 and got.shape == expected.shape)
    return isinstance(got, float) and isinstance(expected, float)


def _nearest_float(number: Any) -> float | complex:
    if isinstance(number, complex | np.complexfloating):
        return complex(number)
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _has_complex(array: Array) -> bool:
    if array.dtype.kind == "O":
        return any(isinstance(number, complex | np.complexfloating) for number in array.flat)
    return array.dtype.kind == "c"


def _fits_a_float(array: Array) -> bool:
    if array.dtype.kind not in "iu" or not array.size:
        return True
    return max(int(array.max()), -int(array.min())) <= LARGEST_EXACT_FLOAT


def _exact(expected: Any) -> NDArray[np.bool_]:
    """Mark the entries that must match exactly. A list may mix such entries with floats."""
    if isinstance(expected, list | tuple):
        if all(type(each) in _PYTHON_NUMBERS for each in expected):
            return np.array([isinstance(each, _EXACT_TYPES) for each in expected], bool)
        return np.array([_exact(each) for each in expected], bool)
    if isinstance(expected, np.ndarray):
        return np.full(expected.shape, expected.dtype.kind in "biu")
    return np.asarray(isinstance(expected, _EXACT_TYPES))


def _equal(got: Array, expected: Array) -> bool:
    """Compare two rows of numbers exactly. NumPy alone would round large integers to floats."""
    if "O" not in (got.dtype.kind, expected.dtype.kind) and _fits_a_float(expected):
        return bool((got == expected).all())
    # Floats first: an exact comparison with a number of a million digits can take minutes.
    if not near(approximate(got), approximate(expected), 1e-9, 0).all():
        return False
    pairs = zip(got.tolist(), expected.tolist(), strict=True)
    return all(theirs == ours or ours != ours for theirs, ours in pairs)  # != finds Decimal's nan


def _short_enough(*integers: int) -> tuple[int, ...]:
    if any(each.bit_length() > MAX_FRACTION_BITS for each in integers):
        raise WireError(f"it is a fraction of more than {MAX_FRACTION_BITS:,} bits")
    return integers


def _shown_exactly(number: Any) -> str:
    if isinstance(number, Decimal | bool):
        return str(number)
    if max(each.bit_length() for each in number.as_integer_ratio()) <= _LONGEST_PRINTED_BITS:
        return str(number)
    if isinstance(number, Fraction):
        return f"a fraction near {_nearest_float(number):.7g}"
    digits, last_digits = int(math.log10(abs(number))) + 1, abs(number) % 10**9
    return f"an integer of about {digits:,} digits that ends in {last_digits:09}"
