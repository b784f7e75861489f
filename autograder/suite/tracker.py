"""Tracks the calls of one example of a check, so that later calls can use earlier results."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from autograder.runtime.calls import Call, Offered
from autograder.runtime.objects import Link, Path, follow
from autograder.values import wire
from autograder.values.handles import StandIn, handle_of
from autograder.values.kinds.containers import Items
from autograder.values.kinds.subclasses import with_origin_of

CONTAINERS = (tuple, list, dict)
_SCALARS = (float, int, str, np.generic)
_NO_HISTORY = Call()
_MAX_COMPARED = 100  # the latest results and parts, among which a copy's original is sought


class Linked(StandIn):
    """Base class of what a check holds in place of an object on the other side."""

    def __init__(self, tracker: "CallTracker", link: Link, type_name: str) -> None:
        self._tracker = tracker
        self._link = link
        self._handle = link.handle(type_name, can_call=callable(self))

    def _passed_back(self) -> None:
        """Note that the check has handed this to the side that it came from."""

    def _for_other_side(self) -> Any:
        """Return what the other side gets when the check hands it this."""
        raise NotImplementedError

    def __deepcopy__(self, memo: Any) -> "Linked":
        return self

    def __repr__(self) -> str:
        return f"<an object of type {self._handle.type_name}>"


@dataclass(frozen=True)
class Returned:
    """A result that a check has been given. Both functions make a fresh copy."""

    call: Call
    as_returned: Callable[[], Any]
    as_given: Callable[[], Any]  # in the form of the solution's, and with stand-ins for objects


class CallTracker:
    """The calls of one example to one side: the student's code, or the reference."""

    def __init__(self, case: int = 0) -> None:
        self.case = case
        self.uses_results = False  # some call has built on the result of another
        self.uses_objects = False  # and has done so through a link, not a copy
        self._count = 0
        self._histories: dict[int, Call] = {}  # by serial: all that has touched its result
        self._given: dict[int, tuple[Any, Returned, Path]] = {}  # by the id of a part

    def new_call(
        self,
        name: str,
        args: tuple[Any, ...] | None,
        kwargs: dict[str, Any],
        owner: Link | None = None,
    ) -> Call:
        """Make the next call, with the history of its owner and of the objects that it is given."""
        links = [owner] if owner else []

        def prepared(argument: Any) -> Any:
            return self._sendable(self._uncopied(argument), name, links)

        if args:
            args = tuple(map(prepared, args))
        if kwargs:
            kwargs = {key: prepared(each) for key, each in kwargs.items()}
        target, part = owner or (None, b"")
        serial, self._count = self._count, self._count + 1
        history = self._history_of(links)
        return history.then(name, args, kwargs, target, part=part, case=self.case, serial=serial)

    def commit(self, call: Call) -> None:
        """Make a call part of the history of every object that it used. A read changes none."""
        is_read = call.steps[-1].arguments is None
        for step in call.steps[-1:] if is_read else call.steps:
            self._histories[step.serial] = call

    def note_given(self, value: Any, returned: Returned, path: Path = ()) -> None:
        """Remember where a result and its parts came from, in case the check passes one back."""
        if isinstance(value, (*CONTAINERS, np.ndarray)):
            self._given[id(value)] = value, returned, path
        for key, part in parts_in(value) if isinstance(value, CONTAINERS) else ():
            if not isinstance(part, _SCALARS):
                self.note_given(part, returned, (*path, key))

    def _history_of(self, links: list[Link]) -> Call:
        """Merge the histories of the linked results, and of the objects that they came from."""
        if not links:
            return _NO_HISTORY
        self.uses_results = self.uses_objects = True
        serials = {step.serial for link in links for step in self._histories[link.serial].steps}
        histories = {id(self._histories[n]): self._histories[n] for n in serials}.values()
        steps = {step.serial: step for each in histories for step in each.steps}
        callables = {key: value for each in histories for key, value in each.callables.items()}
        return Call(tuple(steps[serial] for serial in sorted(steps)), Offered(callables))

    def _uncopied(self, value: Any) -> Any:
        """Return the result that a container is a copy of, or else the container itself.

        Assertions copy what they hand to a lambda, which may then pass it back.
        """
        if not (isinstance(value, CONTAINERS) and value) or id(value) in self._given:
            return value
        for given, _, _ in islice(reversed(self._given.values()), _MAX_COMPARED):
            is_alike = type(given) is type(value) and len(given) == len(value)
            if is_alike and wire.encode(given) == wire.encode(value):
                return given
        return value

    def _sendable(self, value: Any, function: str, links: list[Link]) -> Any:
        """Return an argument as it is to be encoded, and add the links in it to `links`."""
        if isinstance(value, Linked):
            if value._tracker is not self:
                return value._for_other_side()
            value._passed_back()
            links.append(value._link)
            return value._link.handle()
        if id(value) in self._given and (link := self._link_to_original(value, function)):
            links.append(link)
            return link.handle()
        parts = {
            key: self._sendable(part, function, links)
            for key, part in parts_in(value)
            if not isinstance(part, _SCALARS)
        }
        return with_parts(value, parts)

    def _link_to_original(self, value: Any, function: str) -> Link | None:
        """Link to the object that was returned, where a copy of `value` would not be the same.

        So `backward` gets the very cache that `forward` made, whatever the solution's looks like.
        """
        _, returned, path = self._given[id(value)]
        self.uses_results = True
        if function == returned.call.name and isinstance(value, np.ndarray):
            return None  # a function that goes on from its own result is promised arrays
        encoded = wire.encode(value)
        if encoded != wire.encode(follow(returned.as_given(), path)):
            return None  # the check has changed it
        try:
            original = follow(returned.as_returned(), path)
        except (LookupError, TypeError):
            return None  # it is an item of a generator or a Series, which has no path
        if _is_plain(original) and encoded == wire.encode(original):
            return None
        for each in linked_in(value):
            each._passed_back()
        return Link.to(returned.call.steps[-1].serial, path)


def parts_in(value: Any) -> list[tuple[Any, Any]]:
    """Return the keys and items of a tuple, list, dict or generator. Other values have none."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, Items):
        return list(enumerate(value.remaining()))
    return list(enumerate(value)) if isinstance(value, CONTAINERS) else []


def with_parts(value: Any, parts: dict[Any, Any]) -> Any:
    """Return a container like this one with some parts replaced, or itself if none differs."""
    before = dict(parts_in(value)) if parts else {}
    if all(before[key] is part for key, part in parts.items()):
        return value
    after = before | parts
    if isinstance(value, Items):
        return Items(after.values())
    if isinstance(value, dict):
        return with_origin_of(value, after)  # a subclass keeps its attributes
    plain = list if isinstance(value, list) else tuple
    return with_origin_of(value, plain(after.values()))


def linked_in(value: Any) -> list[Linked]:
    """Return the stand-ins that a value holds, at any depth."""
    if isinstance(value, Linked):
        return [value]
    return [each for _, part in parts_in(value) for each in linked_in(part)]


def _is_plain(value: Any) -> bool:
    """Tell whether a decoded value is all that the object was: no handle, and no subclass."""
    if handle_of(value) or (isinstance(value, CONTAINERS) and type(value) not in CONTAINERS):
        return False
    return all(_is_plain(part) for _, part in parts_in(value))
