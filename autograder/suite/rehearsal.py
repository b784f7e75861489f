"""Tells from the replies alone that a check would pass, which is far quicker than running it.

A check takes the same path as it did on the solution for as long as it sees the same replies. One
that only an assertion of ours saw may also differ, by the leeway that the assertion noted. This
never fails an answer: whatever it cannot vouch for is judged by running the check.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from autograder.checks.leeway import Form, floats_in, joined
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import Outcome
from autograder.suite.state import plain_value
from autograder.values import wire

# What else a check can learn from an outcome. It cannot see what was printed.
_all_but_value = attrgetter("fault", "changed", "drew", "generators")


class _FloatReply:
    """A reply of the solution's that is made of floats, as a pattern for other replies."""

    def __init__(self, outcome: Outcome, form: Form, parts: tuple[Any, ...]) -> None:
        self._form = form
        self._rest = _all_but_value(outcome)
        self._length = len(outcome.value)
        # One of NumPy's values is encoded as a header, and then its memory as it is.
        is_from_numpy = len(parts) == 1 and type(parts[0]) is not float
        has_header = is_from_numpy and wire.is_plain(outcome.value)
        self._header = outcome.value[: -parts[0].nbytes] if has_header else b""

    def floats_of(self, theirs: Outcome | None) -> bytes | None:
        """Return the memory of another reply's floats, or None if it differs in anything else."""
        if theirs is None or _all_but_value(theirs) != self._rest:
            return None
        value, header = theirs.value, self._header
        if header and len(value) == self._length and value.startswith(header):
            return value[len(header) :]
        form, parts = floats_in(plain_value(theirs))
        return joined(parts).tobytes() if form == self._form else None


class Rehearsal:
    """The solution's replies to all the calls of one check, and the leeway around them."""

    def __init__(self, replies: Mapping[Call, Outcome], leeway: Mapping[Call, float]) -> None:
        self._exact: list[tuple[Call, Outcome]] = []
        self._near: list[tuple[Call, _FloatReply]] = []
        numbers, allowed = [np.empty(0)], [np.empty(0)]
        for call, outcome in replies.items():
            has_leeway = leeway.get(call, 0) > 0
            form, parts = floats_in(plain_value(outcome)) if has_leeway else ((), ())
            if parts and np.isfinite(joined(parts)).all():
                self._near.append((call, _FloatReply(outcome, form, parts)))
                numbers.append(joined(parts))
                allowed.append(np.full(numbers[-1].size, leeway[call]))
            else:
                self._exact.append((call, outcome))
        self._numbers, self._allowed = joined(numbers), joined(allowed)

    def vouches_for(self, replies: Mapping[Call, Outcome]) -> bool:
        """Tell whether the check is sure to pass on these replies."""
        if any(replies.get(call) != outcome for call, outcome in self._exact):
            return False
        memory = bytearray()
        for call, ours in self._near:
            if (floats := ours.floats_of(replies.get(call))) is None:
                return False
            memory += floats
        with np.errstate(all="ignore"):
            return bool((np.abs(np.frombuffer(memory) - self._numbers) <= self._allowed).all())
