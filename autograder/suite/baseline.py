"""Tells from the replies alone that a check would pass, which is far quicker than running it.

A check takes the same path as in its dry run for as long as it sees the solution's replies. One
that only an assertion of ours saw may also differ, by the leeway that the assertion noted. This
never fails an answer: whatever it does not accept is judged by running the check.
"""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from autograder.checks.leeway import Form, floats_in, joined
from autograder.runtime.calls import Call
from autograder.runtime.outcomes import Outcome
from autograder.suite.state import plain_value

# What else a check can learn from an outcome. It cannot see what was printed.
_all_but_value = attrgetter("fault", "changed", "drew", "generators")


class Baseline:
    """The solution's replies to all the calls of one check, and the leeway around them."""

    def __init__(self, replies: Mapping[Call, Outcome], leeway: Mapping[Call, float]) -> None:
        self._exact: list[tuple[Call, Outcome]] = []
        self._near: list[tuple[Call, Outcome, Form]] = []
        numbers, allowed = [np.empty(0)], [np.empty(0)]
        for call, outcome in replies.items():
            has_leeway = leeway.get(call, 0) > 0
            form, parts = floats_in(plain_value(outcome)) if has_leeway else ((), ())
            if parts and np.isfinite(joined(parts)).all():
                self._near.append((call, outcome, form))
                numbers.append(joined(parts))
                allowed.append(np.full(numbers[-1].size, leeway[call]))
            else:
                self._exact.append((call, outcome))
        self._numbers, self._allowed = joined(numbers), joined(allowed)

    def accepts(self, replies: Mapping[Call, Outcome]) -> bool:
        """Tell whether the check is sure to pass on these replies."""
        if any(replies.get(call) != outcome for call, outcome in self._exact):
            return False
        numbers = [np.empty(0)]
        for call, ours, form in self._near:
            theirs = replies.get(call)
            if theirs is None or _all_but_value(theirs) != _all_but_value(ours):
                return False
            their_form, parts = floats_in(plain_value(theirs))
            if their_form != form:
                return False
            numbers += parts
        with np.errstate(all="ignore"):
            return bool((np.abs(joined(numbers) - self._numbers) <= self._allowed).all())
