"""What a check sees as `student` and `reference`, and in place of their functions and objects."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar, get_args

from autograder.checks.calling import Arguments, Watched, as_returned
from autograder.runtime.calls import Call
from autograder.runtime.faults import class_name
from autograder.runtime.objects import CLASS_NAMES, OPERATORS, Link, Sort
from autograder.runtime.outcomes import Outcome
from autograder.suite.replies import InvalidPart, Reply
from autograder.suite.state import CallFailed, FixtureState, plain_value
from autograder.suite.tracker import CallTracker, Linked, linked_in
from autograder.values import wire
from autograder.values.handles import Handle, handle_of
from autograder.values.kinds.randomness import copy_state, is_random_generator
from autograder.values.readings import UNPICKLE, is_network, pickled_networks

T = TypeVar("T")


class Module:
    """The `student` or `reference` fixture: the functions, classes and variables, by name."""

    def __init__(self, side: FixtureState, exceptions: Mapping[str, type] | None = None) -> None:
        self._side = side
        self._exceptions = exceptions or {}  # given as they are, for `pytest.raises`

    def __getattr__(self, name: str) -> Any:
        side = self._side
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._exceptions:
            return self._exceptions[name]
        if name in side.variables:
            call = side.tracker.new_call(name, None, {})
            return _reply(side, side.tracker, call, side.ask(call)).in_expected_form()
        function = vars(self)[name] = RemoteFunction(side, name)
        return function


class RemoteFunction(Watched):
    """A function or class on the other side, or a method of an object there."""

    def __init__(self, side: FixtureState, name: str, owner: "Remote | None" = None) -> None:
        self._side = side
        self._name = name
        self._owner = owner
        self._is_solution = side.is_solution and owner is None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._perform(args, kwargs).in_expected_form()

    def raw(self, *args: Any, **kwargs: Any) -> Any:
        return self._perform(args, kwargs).as_returned()

    def changes(self, *args: Any) -> tuple[int, ...]:
        """Return the positions of the arguments that a call changes.

        If the function has just been called with these arguments, that call tells. A new call
        stays out of an object's history, so that the object keeps step with the solution's.
        """
        _, call = self._new_call(args, {})
        if (outcome := self._side.just_asked(call)) is None:
            outcome = self._side.ask(call)
            self.note_leeway(lambda: math.inf, 1)  # nobody looks at the value
        return tuple(index for index in outcome.changed if 0 <= index < len(args))

    def reading(self, name: str, at: Arguments) -> Any:
        """Networks among the arguments are built on the other side, for the call to change."""
        tracker = self._side.tracker if self._owner is None else self._owner._tracker
        if networks := [each for each in at if is_network(each)]:
            tracker.commit(built := tracker.new_call(UNPICKLE, (pickled_networks(networks),), {}))
            links = (Link.to(built.steps[-1].serial, (n,)) for n in range(len(networks)))
            at = tuple(Linked(tracker, next(links), "Module") if is_network(n) else n for n in at)
        _, call = self._new_call(at, {})
        self._side.ask(call)
        tracker.commit(call)
        return _reading(self._side, tracker, Link(call.steps[-1].serial), name)

    def note_secret(self) -> None:
        self._side.has_secret = True

    def remember(self, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
        """Only what follows from a plain function of the solution is kept between students."""
        if not self._is_solution or linked_in(at):
            return compute()
        key = (purpose, Call().then(self._name, at, {}, None))
        if key not in self._side.kept:
            self._side.kept[key] = compute()
        return self._side.kept[key]  # type: ignore[no-any-return]

    def note_leeway(self, measure: Callable[[], float], calls: int) -> None:
        if self._side.leeway is not None:
            latest = (call for call, _ in self._side.log[-calls:])
            self._side.leeway.update(dict.fromkeys(latest, measure()))

    def _new_call(self, args: Arguments, kwargs: dict[str, Any]) -> tuple[CallTracker, Call]:
        owner = self._owner
        tracker = self._side.tracker if owner is None else owner._tracker
        link = None if owner is None else owner._link
        return tracker, tracker.new_call(self._name, args, kwargs, link)

    def _perform(self, args: Arguments, kwargs: dict[str, Any]) -> Reply:
        tracker, call = self._new_call(args, kwargs)
        try:
            outcome = self._side.ask(call)
        except CallFailed:
            tracker.commit(call.as_raised())  # a check may go on, to see that nothing has changed
            raise
        if outcome.generators:
            _advance_generators((*args, *kwargs.values()), outcome)
        return _reply(self._side, tracker, call, outcome)


def _advance_generators(arguments: Arguments, outcome: Outcome) -> None:
    """Leave the check's random generators as the call left its copies, as Python would."""
    ours = filter(is_random_generator, arguments)
    for generator, encoded in zip(ours, outcome.generators, strict=False):
        try:
            copy_state(wire.decode(encoded), generator)
        except (AttributeError, ValueError):
            raise AssertionError("It damaged the random generator that it was given.") from None


class Remote(Linked):
    """An object that stays on its own side. Its attributes and methods can be used from here."""

    def __init__(
        self, side: FixtureState, tracker: CallTracker, link: Link, handle: Handle
    ) -> None:
        super().__init__(tracker, link, handle.type_name)
        self._side = side

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        call = self._tracker.new_call(name, None, {}, self._link)
        outcome = self._side.ask(call)
        if _is_method(handle_of(plain_value(outcome))):
            method = vars(self)[name] = RemoteFunction(self._side, name, self)
            return method
        return _reply(self._side, self._tracker, call, outcome).in_expected_form()

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            RemoteFunction(self._side, "__setattr__", self).raw(name, value)

    def _reading(self, name: str) -> Any:
        return _reading(self._side, self._tracker, self._link, name)

    def _for_other_side(self) -> Any:
        raise AssertionError(
            f"An object of type {self._handle.type_name} stays with the code that made it, and "
            "cannot be handed to other code."
        )

    def __eq__(self, other: object) -> NoReturn:
        raise AssertionError(f"An object of type {self._handle.type_name} cannot be compared.")

    __hash__ = object.__hash__


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda remote, *others: RemoteFunction(remote._side, name, remote)(*others)


for _name in OPERATORS.keys() - {"__repr__"}:  # pytest prints a `Remote` too: see `repr_of`
    setattr(Remote, _name, _forwarded(_name))


class RemoteCallable(Remote, Watched):
    """An object that can be called, such as a closure or a network."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return RemoteFunction(self._side, "", self)(*args, **kwargs)

    def raw(self, *args: Any, **kwargs: Any) -> Any:
        return RemoteFunction(self._side, "", self).raw(*args, **kwargs)

    def changes(self, *args: Any) -> tuple[int, ...]:
        return RemoteFunction(self._side, "", self).changes(*args)

    def reading(self, name: str, at: Arguments) -> Any:
        return RemoteFunction(self._side, "", self).reading(name, at)

    def note_secret(self) -> None:
        self._side.has_secret = True

    def remember(self, purpose: Hashable, at: Arguments, compute: Callable[[], T]) -> T:
        return compute()

    def _for_other_side(self) -> Any:
        return RemoteFunction(self._side, "", self)  # which is called back


class RemoteCollection(Remote):
    """An object that has a length and items, such as the `patches` of a figure's Axes."""

    def __len__(self) -> int:
        return int(RemoteFunction(self._side, "__len__", self)())

    def __getitem__(self, key: Any) -> Any:
        return RemoteFunction(self._side, "__getitem__", self)(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        RemoteFunction(self._side, "__setitem__", self).raw(key, value)

    def __iter__(self) -> Iterator[Any]:
        yield from RemoteFunction(self._side, "__iter__", self).raw()


class RemoteCallableCollection(RemoteCallable, RemoteCollection):
    """An object that is both, such as a sequence of layers."""


def is_instance(value: Any, classes: Any) -> bool:
    """The `isinstance` of a file of checks, which also knows the objects on the other side.

    A class is known by its name. It may be `student.Name` or `reference.Name`. A result counts as
    it was returned, and not in the solution's form.
    """
    if isinstance(value, InvalidPart):
        value._fail()
    if options := classes if isinstance(classes, tuple) else get_args(classes):
        return any(is_instance(value, each) for each in options)
    is_ours = isinstance(classes, RemoteFunction)
    if not isinstance(value, Remote):
        return not is_ours and isinstance(as_returned(value), classes)
    side = value._side
    names = plain_value(side.ask(value._tracker.new_call(CLASS_NAMES, None, {}, value._link)))
    del side.log[-1:]  # if the check fails, the feedback is to show the object
    names = names if isinstance(names, tuple) else ()
    if is_ours:
        return any(str(each).rpartition(".")[2] == classes._name for each in names)
    return class_name(classes) in names or isinstance(value, classes)  # as with `Callable`


def repr_of(value: Any) -> Any:
    """The `repr` of a file of checks, which asks an object on the other side for its own."""
    return _forwarded("__repr__")(value) if isinstance(value, Remote) else repr(value)


def _is_method(handle: Handle | None) -> bool:
    """In the recordings of early releases a handle has no key, and any callable is a method."""
    return handle is not None and handle.callable and handle.key in (Sort.ROUTINE, "")


def _remote(side: FixtureState, tracker: CallTracker, link: Link, handle: Handle) -> Remote:
    if handle.key.startswith(Sort.COLLECTION):
        kind: type[Remote] = RemoteCallableCollection if handle.callable else RemoteCollection
    else:
        kind = RemoteCallable if handle.callable else Remote
    return kind(side, tracker, link, handle)


def _reading(side: FixtureState, tracker: CallTracker, link: Link, name: str) -> Any:
    call = tracker.new_call(name, None, {}, link)
    return _reply(side, tracker, call, side.ask(call)).as_returned()


def _reply(side: FixtureState, tracker: CallTracker, call: Call, outcome: Outcome) -> Reply:
    tracker.commit(call)
    return Reply(side, tracker, call, outcome, _remote)
