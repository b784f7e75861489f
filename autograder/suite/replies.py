"""Turns a reply into the value that a check sees.

A check's arithmetic must never meet None, nan or a wrong shape, and be blamed for it. So a result
is first put in the form of the solution's. It is judged only in the parts that the check looks at:
a part that does not fit becomes an `InvalidPart`, which fails the check when it is used, but can
be passed back. That is how a cache may be a tuple in the solution and a dict in an answer.

An example that fails in this way is run again, leniently: the check then gets such a part as it
was returned, since it may only assert properties of it. trials.py says when that run counts.
"""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from autograder.checks.calling import note_as_returned
from autograder.checks.failures import Explained, Mismatch
from autograder.runtime.calls import Call
from autograder.runtime.objects import AXES, FIGURE, Link, Path, Sort
from autograder.runtime.outcomes import Outcome
from autograder.suite.state import DeferredFailure, FixtureState, plain_value
from autograder.suite.tracker import (
    CONTAINERS,
    CallTracker,
    Linked,
    Returned,
    parts_in,
    with_parts,
)
from autograder.values import wire
from autograder.values.compare import Misshapen, all_finite, comparable, conform, parts_of
from autograder.values.figures import counted_by
from autograder.values.handles import Handle, handle_of
from autograder.values.kinds.containers import Items, ObjectItems
from autograder.values.kinds.frames import is_labelled
from autograder.values.plain import NUMERIC_TYPES

MakeRemote = Callable[[FixtureState, CallTracker, Link, Handle], Linked]


class NothingDrawn(AssertionError):
    """The solution draws a figure for this call, and the student's function does not."""


class FormMismatch(Mismatch):
    """A result lacks the form of the solution's. We say so, and not an assertion of the check."""

    def __init__(self, call: Call, got: Any, expected: Any) -> None:
        super().__init__(got, expected)
        self.call = call


class InvalidPart(Linked):
    """A part of a result that lacks the form of the solution's. Any use of it fails the check."""

    def __init__(self, reply: "Reply", path: Path, got: Any, expected: Any) -> None:
        super().__init__(reply.tracker, reply.link_to(path), type(got).__name__)
        self._reply = reply
        self._path = path
        self._pair = got, expected

    def _passed_back(self) -> None:
        side = self._reply.side
        side.invalid_parts = [each for each in side.invalid_parts if each is not self]
        self._reply.excuse()

    def _failure(self) -> Exception:
        return self._reply.side.blame(self._reply.failure_of(self._path, *self._pair))

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self._failure()

    _for_other_side = _reading = _fail

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._fail()


_BINARY = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_OTHER = "eq ne lt le gt ge bool float int index complex neg pos abs invert round array str format"
_ACCESS = "len iter getitem setitem contains"
for _name in (*_BINARY, *(f"r{each}" for each in _BINARY), *f"{_OTHER} {_ACCESS}".split()):
    setattr(InvalidPart, f"__{_name}__", InvalidPart._fail)


class Reply:
    """One outcome, on its way to a check."""

    def __init__(
        self,
        side: FixtureState,
        tracker: CallTracker,
        call: Call,
        outcome: Outcome,
        make_remote: MakeRemote,
    ) -> None:
        self.side = side
        self.tracker = tracker
        self._call = call
        self._outcome = outcome
        self._make_remote = make_remote
        self._right: Outcome | None = None
        self._holds_caches = False  # some part is an object, or a container that does not fit

    def as_returned(self) -> Any:
        """Return the value as it was returned, with a stand-in for each object."""
        return self._handed_over(self._raw())

    def in_expected_form(self) -> Any:
        """Return the value in the form of the solution's, or fail if nothing of it fits."""
        return self._handed_over(self._converted())

    def _handed_over(self, value: Any) -> Any:
        if "torch" in sys.modules:
            self._refuse_backward(value)
        return self.side.wrap(self._call, value) if self.side.wrap else value

    def _refuse_backward(self, value: Any) -> None:
        """A tensor crosses without its graph, so a backward pass from it would do nothing."""
        step = self._call.steps[-1]
        tensors = _tracked_tensors(value)
        if not tensors or step.arguments is None:
            return
        if step.target is not None or _tracked_tensors(self._call.arguments()):
            for each in tensors:
                each.register_hook(_no_graph)

    def _raw(self) -> Any:
        return self._given(lambda value: self._with_remotes(value, ()))

    def _converted(self) -> Any:
        right = self._right = self.side.solution_outcome(self._call)
        if (drawing := self._drawing()) is not None:
            return drawing
        if right is None or right.fault:
            return self._given(lambda value: self._with_remotes(value, (), for_deques=True))
        value = self._given(lambda got: self._fit(got, plain_value(right), ()))
        if isinstance(value, InvalidPart):
            got, expected = value._pair
            deferred = self.failure_of((), got, expected)
            if got is None or not (_may_be_cache(got) or _may_be_cache(expected)):
                raise self.side.blame(deferred)
            self.side.deferred.append(deferred)
        elif isinstance(value, (*CONTAINERS, np.ndarray, np.generic)):
            note_as_returned(value, lambda: self._unless_changed(value, right))
        return value

    def _unless_changed(self, value: Any, right: Outcome) -> Any:
        """Return the raw result in place of `value`, unless the check has changed that since."""
        as_given = self._fit(plain_value(self._outcome), plain_value(right), ())
        return self._raw() if wire.encode(value) == wire.encode(as_given) else value

    def link_to(self, path: Path) -> Link:
        return Link.to(self._call.steps[-1].serial, path)

    def failure_of(self, path: Path, got: Any, expected: Any) -> DeferredFailure:
        """Say what is wrong with a part. The whole result is shown, unless it holds a cache."""
        exchange = self._call, self._outcome
        both_lists = isinstance(got, list) and isinstance(expected, list)
        if self._call.reads_figure and both_lists and not comparable(expected):
            has = counted_by(self._call.steps[-1].name, len(got))
            problem = f"Your figure has {has}, and should have {len(expected)}."
            return DeferredFailure(Explained(problem, "wrong_count"), exchange)
        if path and self._right and not self._holds_caches:
            got, expected = plain_value(self._outcome), plain_value(self._right)
        return DeferredFailure(FormMismatch(self._call, got, expected), exchange)

    def excuse(self) -> None:
        """Accept a whole result of another form, because the check has passed it back."""
        self.side.deferred = [
            each for each in self.side.deferred if each.exchange[0] is not self._call
        ]

    def _given(self, prepare: Callable[[Any], Any]) -> Any:
        """Prepare the value for the check, and let the tracker recognise it later."""

        def as_returned() -> Any:
            return plain_value(self._outcome)

        original = as_returned()
        value = prepare(original)
        # A result that is just an array is passed back as the check has it.
        if isinstance(value, CONTAINERS) or isinstance(original, tuple):
            returned = Returned(self._call, as_returned, lambda: prepare(as_returned()))
            self.tracker.note_given(value, returned)
        return value

    def _with_remotes(self, value: Any, path: Path, *, for_deques: bool = False) -> Any:
        """Put in a stand-in for each object. A deque gets one unless it is to be compared."""
        if type(value) in NUMERIC_TYPES:
            return value
        if handle := handle_of(value):
            return self._remote(self.link_to(path), handle)
        if for_deques and isinstance(value, ObjectItems):
            return self._remote(self.link_to(path), Handle("deque", key=Sort.COLLECTION))
        parts = {
            key: self._with_remotes(part, (*path, key), for_deques=for_deques)
            for key, part in parts_in(value)
            if _may_be_cache(part)
        }
        return with_parts(value, parts)

    def _remote(self, link: Link, handle: Handle) -> Linked:
        return self._make_remote(self.side, self.tracker, link, handle)

    def _fit(self, got: Any, expected: Any, path: Path) -> Any:
        """Put one part in the form of the solution's."""
        if expected is None:
            return self._with_remotes(got, path)
        if handle_of(expected) or isinstance(expected, ObjectItems):
            self._holds_caches = True
            if not _may_be_cache(got):
                return self._invalid_part(got, expected, path)
            # A named tuple or a dict serves as well as an object, if it has what is asked of it.
            handle = handle_of(got) or Handle(type(got).__name__, key=Sort.COLLECTION)
            return self._remote(self.link_to(path), handle)
        has_parts = isinstance(expected, CONTAINERS) and parts_of(expected) is not None
        if (has_parts or isinstance(expected, Items)) and _same_layout(got, expected):
            own = dict(parts_in(got))
            parts = {
                key: self._fit(own[key], right, (*path, key)) for key, right in parts_in(expected)
            }
            fitted = with_parts(expected, parts)
            if isinstance(got, dict):  # so that `key_order` can judge one part of a result, too
                note_as_returned(fitted, lambda: {k: None for k in got if k in fitted} | fitted)
            return fitted
        try:
            conformed = conform(got, expected)
        except Misshapen:
            if not _differ_in_labels(got, expected):
                return self._invalid_part(got, expected, path)
            # The check may allow another order, so it is for the check to judge the labels.
            self.side.suspect, conformed = self.failure_of(path, got, expected), got
        if not all_finite(conformed) and all_finite(expected):
            return self._invalid_part(got, expected, path)
        if isinstance(expected, list):
            return _as_list(conformed, expected)
        # So that `is True` works. An array of one number stays NumPy's, for `as_returned` to know.
        is_scalar = isinstance(conformed, np.generic) and not getattr(got, "ndim", 0)
        return conformed.item() if is_scalar and type(expected) in (bool, int) else conformed

    def _invalid_part(self, got: Any, expected: Any, path: Path) -> Any:
        """Stand in for a part that does not fit.

        Two cases are handed over as they are, and are blamed only if the check trips over them. A
        part that is None, since `is None` cannot be intercepted. And anything read from a figure,
        since a right figure may have other points or more lines than the solution's.
        """
        if self.side.lenient:
            self.side.form_mismatches.append(FormMismatch(self._call, got, expected))
        if (path and got is None) or self._call.reads_figure or self.side.lenient:
            self.side.suspect = self.failure_of(path, got, expected)
            return self._with_remotes(got, path)
        self._holds_caches |= bool(path) and isinstance(expected, CONTAINERS)
        self.side.invalid_parts.append(invalid := InvalidPart(self, path, got, expected))
        return invalid

    def _drawing(self) -> Linked | None:
        """Return the Axes or Figure of a function whose job is to draw, whatever it returned."""
        model = self._right if self._right and not self._right.fault else self._outcome
        if not model.drew or self._call.steps[-1].arguments is None:
            return None
        value = plain_value(model)
        type_name = handle.type_name if (handle := handle_of(value)) else ""
        if value is not None and type_name != "Figure" and "Axes" not in type_name:
            return None
        if not self._outcome.drew:
            raise self.side.blame(DeferredFailure(NothingDrawn(), (self._call, self._outcome)))
        link = Link(self._call.steps[-1].serial, FIGURE if type_name == "Figure" else AXES)
        return self._remote(link, Handle(type_name or "Axes"))


def _as_list(conformed: Any, expected: Any) -> Any:
    """A list of numbers is conformed as an array. Make it a list again, so that `==` works."""
    if isinstance(conformed, np.ndarray) and isinstance(expected, list | tuple):
        items = list(map(_as_list, conformed, expected))
        return items if isinstance(expected, list) else tuple(items)
    is_pythons = isinstance(conformed, np.generic) and not isinstance(expected, np.generic)
    return conformed.item() if is_pythons else conformed


def _tracked_tensors(value: Any) -> list[Any]:
    if isinstance(value, sys.modules["torch"].Tensor):
        return [value] if value.requires_grad else []
    return [each for _, part in parts_in(value) for each in _tracked_tensors(part)]


def _no_graph(gradient: Any) -> NoReturn:
    raise ValueError(
        "a tensor that `student` or `reference` returns is a copy without its graph, so no "
        "gradient flows back through it. Run the backward pass on their side: see "
        "PyTorch and JAX in docs/authoring.md"
    )


def _may_be_cache(value: Any) -> bool:
    return isinstance(value, (*CONTAINERS, Items)) or handle_of(value) is not None


def _differ_in_labels(got: Any, expected: Any) -> bool:
    """Tell whether two values that do not conform are pandas tables of one shape all the same."""
    return is_labelled(expected) and type(got) is type(expected) and got.shape == expected.shape


def _same_layout(got: Any, expected: Any) -> bool:
    """Tell whether a value has the keys, or the length, of an expected container."""
    if isinstance(expected, dict):
        return isinstance(got, dict) and got.keys() == expected.keys()
    return isinstance(got, tuple | list | Items) and len(parts_in(got)) == len(parts_in(expected))
