"""How the assertions call a function, whether it is a plain one or lives in a sandbox.

An assertion makes several calls with the same arguments, so no call may spoil them for the next.
"""

import copy
import pickle
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from autograder.values import wire
from autograder.values.consumables import fresh, is_consumable
from autograder.values.conversions import replayable
from autograder.values.handles import StandIn, handle_of
from autograder.values.readings import is_network, pickled_networks, take_reading

T = TypeVar("T")
Arguments = tuple[Any, ...]

# For the example that is running, by id. Each value is held too, so that its id is not reused.
_originals: dict[int, tuple[Any, Callable[[], Any]]] = {}


class Watched:
    """A function of `student` or `reference`. It gets copies of its arguments, and reports back."""

    _is_solution = False  # whether it is a function of `reference`, and belongs to no object

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Return the value, in the form of the solution's."""
        raise NotImplementedError

    def raw(self, *args: Any, **kwargs: Any) -> Any:
        """Return the value just as it was returned."""
        raise NotImplementedError

    def changes(self, *args: Any) -> tuple[int, ...]:
        """Return the positions of the arguments that a call changes."""
        raise NotImplementedError

    def reading(self, name: str, at: Arguments) -> Any:
        """Make a call, and return a reading of it: see values/readings.py."""
        raise NotImplementedError

    def note_secret(self) -> None:
        """Note that this check's inputs are secret, so that no feedback or release has them."""

    def remember(self, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
        """Return `compute()`, which depends on this function and `at` alone, so it may be kept."""
        raise NotImplementedError

    def note_leeway(self, measure: Callable[[], float], calls: int) -> None:
        """Note how far off the replies to the latest calls could be: see leeway.py."""


def is_solution(function: Any) -> bool:
    """Tell whether a function is the solution's, so that its values hold for the whole class."""
    return isinstance(function, Watched) and function._is_solution


def note_as_returned(value: Any, original: Callable[[], Any]) -> None:
    """Note that a check was given `value` in the solution's form, and how to get it as it came."""
    _originals[id(value)] = value, original


def forget_as_returned() -> None:
    _originals.clear()


def as_returned(value: Any) -> Any:
    """Return a student's result as it came. Any other value stays as it is."""
    return _originals[id(value)][1]() if id(value) in _originals else value


def arguments(at: Any) -> Arguments:
    """Check an assertion's `at`, and make any generator in it last for more than one call."""
    if not isinstance(at, tuple):
        raise TypeError("`at` is the tuple of arguments: for one argument, write at=(x,)")
    return tuple(map(replayable, at))


def called(function: Callable[..., Any], at: Arguments) -> Any:
    """Call a function for a value to compute with: a student's comes in the solution's form."""
    if isinstance(function, Watched):
        return function(*fresh(at))
    return replayable(function(*_copies(at)))


def returned(function: Callable[..., Any], at: Arguments) -> Any:
    """Call a function for a value to compare: it comes just as it was returned."""
    return function.raw(*fresh(at)) if isinstance(function, Watched) else called(function, at)


def changed(function: Callable[..., Any], at: Arguments) -> tuple[int, ...]:
    """Return the positions of the arguments that a call changes. Using a generator is no change."""
    if isinstance(function, Watched):
        positions = function.changes(*fresh(at))
    else:
        copies = _copies(at)
        before = [wire.encode(each) for each in copies]
        function(*copies)
        positions = tuple(i for i, each in enumerate(copies) if wire.encode(each) != before[i])
    return tuple(position for position in positions if not is_consumable(at[position]))


def reading_after(function: Callable[..., Any], at: Arguments, name: str) -> Any:
    """Call a function for a reading, such as what it leaves in an argument."""
    if isinstance(function, Watched):
        return function.reading(name, fresh(at))
    copies = _with_copied_networks(at)
    return take_reading(name, function(*copies), copies)


def reading_of(value: Any, name: str) -> Any:
    """Take a reading of an object, on whichever side it lives."""
    return value._reading(name) if isinstance(value, StandIn) else take_reading(name, value)


def remembered(function: Any, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
    """Return `compute()`. For the solution's functions it is computed once for the whole class."""
    return function.remember(purpose, at, compute) if isinstance(function, Watched) else compute()


def _copies(at: Arguments) -> Arguments:
    return tuple(each if callable(each) or handle_of(each) else copy.deepcopy(each) for each in at)


def _with_copied_networks(at: Arguments) -> Arguments:
    networks = [each for each in at if is_network(each)]
    copies = iter(pickle.loads(pickled_networks(networks)) if networks else ())
    return tuple(next(copies) if is_network(each) else _copies((each,))[0] for each in at)
