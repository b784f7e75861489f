"""A stand-in for a result that shows whether a check decides anything by it.

No list of wrong answers could fail every sound check, such as `assert "id" not in table.columns`.
So a `Traced` value behaves as the real one, and so does all that is computed from it, except that
each gives the opposite truth value. A check that still passes asserts nothing about the result.
"""

import inspect
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import pytest

_APPROX = type(pytest.approx(0)).__mro__[-2]  # the base class of all its kinds


class Untraceable(Exception):
    """The check turns the value into a plain one, where it cannot be followed."""


class Traced:
    """`origin` says how the value was computed. Two with the same one are the same value."""

    def __init__(self, value: Any, origin: Hashable) -> None:
        self._value, self._origin = value, origin

    def __bool__(self) -> bool:
        return inspect.isroutine(self._value) or not self._value  # `assert x.all` is always true

    def __contains__(self, item: Any) -> bool:
        return _plain(item) not in self._value

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator[Any]:
        return (Traced(each, (self._origin, n)) for n, each in enumerate(self._value))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return Traced(getattr(self._value, name), (self._origin, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _applied(operator.call, self, *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._value, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return _applied(getattr(ufunc, method), *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _applied(function, *args, **kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return _applied(function, *args, **kwargs or {})

    def __repr__(self) -> str:
        return repr(self._value)

    def _escape(self) -> Any:
        raise Untraceable

    __hash__ = __float__ = __int__ = __index__ = _escape


def _applied(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function on the real values, and trace the result if it can tell anything of them."""
    values = _plain(args)
    result = function(*values, **{key: _plain(each) for key, each in kwargs.items()})
    origins = [_origin_of(each) for each in args]
    is_with_itself = len(args) > 1 and origins[0] == origins[1] and function in _COMPARISONS
    # What `pytest.approx` makes of a traced value is unknown, and any wrong number fails it.
    is_untraced = any(_is_empty(each) or isinstance(each, _APPROX) for each in values)
    return result if is_with_itself or is_untraced else Traced(result, (function, *origins))


def _is_empty(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.size


def _origin_of(value: Any) -> Hashable:
    if isinstance(value, Traced):
        return value._origin
    return repr(value) if isinstance(value, int | str | slice) else None


def _plain(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return value._value if isinstance(value, Traced) else value


def _add_operator(name: str, function: Callable[..., Any], *, reflected: bool = False) -> None:
    def method(*operands: Any) -> Any:
        return _applied(function, *(operands[::-1] if reflected else operands))

    setattr(Traced, f"__{name}__", method)


_COMPARISONS = (operator.eq, operator.le, operator.ge, operator.sub)
_COMPARISONS += (np.allclose, np.isclose, np.array_equal)  # type: ignore[assignment]
for _name in ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    _add_operator(_name, getattr(operator, f"__{_name}__"))
    _add_operator(f"r{_name}", getattr(operator, f"__{_name}__"), reflected=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "getitem"):
    _add_operator(_name, getattr(operator, _name))
