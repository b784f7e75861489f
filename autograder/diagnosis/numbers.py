"""Causes that show in the values of a result that has the right shape."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autograder.diagnosis.evidence import Cause, Context, Sample
from autograder.diagnosis.forms import ATOL, RTOL, alike
from autograder.values.compare import conform, flatten, near, parts_of

LARGE_INPUT = 15
MIN_EVIDENCE = 3  # distinct values, before a pattern is more than chance


def _same(got: Any, expected: Any) -> bool:
    return bool(near(got, expected, RTOL, ATOL).all())


@dataclass
class Numbers:
    """A pattern must hold for the passing samples too, or it is not the cause."""

    samples: list[Sample]  # the one to be shown comes first
    subject: str
    context: Context

    def __post_init__(self) -> None:
        self.pairs = [
            (flatten(conform(each.got, each.expected)), flatten(each.expected))
            for each in self.samples
        ]
        self.failing = [each for each in self.samples if each.failed]
        self.wrong = [p for p, each in zip(self.pairs, self.samples, strict=True) if each.failed]
        self.got, self.expected = map(np.concatenate, zip(*self.pairs, strict=True))

    def cause(self) -> Cause | None:
        if not np.isfinite(self.got).all():
            return self._not_finite()
        rules: tuple[Callable[[], Cause | None], ...]
        rules = (self._rounded, self._unchanged, self._scaled, self._shifted, self._levelled)
        rules += (self._some_entries, self._nearly)
        return next(filter(None, (rule() for rule in rules)), None)

    @cached_property
    def _only_large_inputs(self) -> bool:
        sizes = [np.abs(flatten(tuple(each.call.arguments()))) for each in self.failing]
        return self.context.check.edge and all(s.max(initial=0) >= LARGE_INPUT for s in sizes)

    @cached_property
    def _varied(self) -> bool:
        return len(np.unique(np.abs(self.expected).round(6))) >= MIN_EVIDENCE

    def _not_finite(self) -> Cause | None:
        if all(not np.isfinite(got).all() for got, _ in self.wrong) and not self._only_large_inputs:
            return Cause(
                "not_finite",
                f"{self.subject} holds nan or inf. Look for a division by 0, a mean of nothing, "
                "or the logarithm or root of a number that is not positive.",
            )
        if self._only_large_inputs and any(not np.isfinite(got).all() for got, _ in self.wrong):
            return Cause(
                "overflow",
                f"{self.subject} is right for ordinary inputs, but for large ones it loses "
                "accuracy and becomes nan or inf. In floats, e^710 is inf, e^-746 is 0, and 1 - p "
                "is 0 for p near 1. Rearrange so that none of these can do harm.",
            )
        return None

    def _rounded(self) -> Cause | None:
        got, expected = map(np.concatenate, zip(*self.wrong, strict=True))
        if np.array_equal(got, np.trunc(expected)) and self._integer_typed():
            given = self.failing[0].call.arguments()
            advice = (
                "An array made like an integer input holds only integers: ask for dtype=float."
                if any(isinstance(each, np.ndarray) and each.dtype.kind == "i" for each in given)
                else "Look for dtype=int, or for a 0 in place of 0.0 that sets an array's type."
            )
            return Cause("integer_truncation", f"{self.subject} is cut to whole numbers. {advice}")
        if len(np.unique(got)) > 1 and self._varied:
            if np.array_equal(self.got, np.floor(self.expected)):
                return Cause("integer_truncation", f"{self.subject} is rounded down. Is a // a /?")
            for decimals in range(6):
                if np.allclose(got, expected.round(decimals), rtol=0, atol=1e-12):
                    return Cause("rounded", f"{self.subject} is rounded to {decimals} decimals.")
        return None

    def _integer_typed(self) -> bool:
        return all(
            isinstance(each.got, np.ndarray | np.generic | int)
            and np.asarray(each.got).dtype.kind in "iu"
            for each in self.failing
        )

    def _unchanged(self) -> Cause | None:
        if not self._varied:
            return None
        if len(self.samples) >= MIN_EVIDENCE and np.ptp(self.got) == 0:
            return Cause("constant", f"{self.subject} is {self.got[0]:g}, whatever the input.")
        inputs = [each.call.arguments() for each in self.samples]
        for index, name in enumerate(self.context.parameter_names(self.samples[0].call)):
            pairs = zip(self.samples, inputs, strict=True)
            if all(index < len(given) and _is(each.got, given[index]) for each, given in pairs):
                return Cause("unchanged", f"{self.subject} is just the argument {name}, unchanged.")
        return None

    def _scaled(self) -> Cause | None:
        usable = [i for i, (_, e) in enumerate(self.pairs) if np.abs(e).max(initial=0) > 100 * ATOL]
        if not (self._varied and usable):
            return None
        ratios = {i: float(g @ e / (e @ e)) for i in usable for g, e in [self.pairs[i]]}
        for name, reason, sizes in self._sizes():
            if name != "factor" and (len(set(sizes)) < 2 or len(usable) < MIN_EVIDENCE):
                continue
            constant = float(np.median([ratio / sizes[i] for i, ratio in ratios.items()]))
            pairs = zip(self.pairs, sizes, strict=True)
            if abs(constant) > ATOL and all(_same(g, constant * s * e) for (g, e), s in pairs):
                return self._describe_factor(name, reason, constant, sizes[0])
        return None

    def _describe_factor(
        self, name: str, reason: str, constant: float, size: float
    ) -> Cause | None:
        sign = "has the wrong sign" if constant < 0 else ""
        plain = _same(abs(constant), 1.0)
        if name == "factor" and plain:
            return (
                Cause("sign", f"{self.subject} has the right size, but the wrong sign.")
                if sign
                else None
            )
        times = f"is {abs(constant * size):.5g} times what it should be"
        message = f"{self.subject} {sign}{' and ' if sign else ''}{times}"
        if name == "factor":
            return Cause("sign_and_factor" if sign else name, f"{message}, on every input tried.")
        if (
            name == "sum_for_mean"
            and (divisor := round(1 / abs(constant))) > 2
            and _same(abs(constant) * divisor, 1.0)
        ):
            return Cause(
                "sign_and_fixed_size" if sign else "fixed_size",
                f"{self.subject} {sign}{' and ' if sign else ''}is the sum over the rows "
                f"divided by {divisor}, however many rows there are. Is their number hard-coded, "
                "or taken from a variable of the notebook?",
            )
        extra = "" if plain else f" A constant factor of {abs(constant):.5g} comes on top of that."
        return Cause(f"sign_and_{name}" if sign else name, f"{message}, {reason}{extra}")

    def _sizes(self) -> Iterator[tuple[str, str, list[float]]]:
        """Factors that could follow the input: a name, a remark, and the factor for each sample."""
        inputs = [each.call.arguments() for each in self.samples]
        yield "factor", "", [1.0] * len(inputs)
        shapes = [_data_shape(given) for given in inputs]
        if all(shape and min(shape) > 0 for shape in shapes):
            n, d = np.array([(shape[0], shape[-1]) for shape in shapes], dtype=float).T
            table = len(shapes[0]) > 1
            rows = f"and this input has {n[0]:g} {'rows' if table else 'entries'}"
            both = f"{rows} and {d[0]:g} columns"
            for name, reason, sizes in (
                ("sum_for_mean", f"{rows}. Is yours a sum where a mean is due?", n),
                ("extra_division", f"{rows}. Do you divide by that once too often?", 1 / n),
                ("n_minus_one", f"{rows}. Do you divide by n - 1 in place of n?", n / (n - 1)),
                ("n_plus_one", f"{rows}. Do you divide by n + 1 in place of n?", n / (n + 1)),
                ("multiplied_by_n", f"{rows}. Do you multiply by n in place of dividing?", n * n),
                ("wrong_axis", f"{both}. Do you divide by the columns, not the rows?", n / d),
                ("wrong_axis", f"{both}. Do you divide by the rows, not the columns?", d / n),
                ("wrong_axis", f"{both}. Do you also divide by the columns?", 1 / d),
                ("wrong_axis", f"{both}. Do you sum over the columns as well?", d),
            ):
                if np.isfinite(sizes).all():
                    yield name, reason, list(sizes)
        for index, name in enumerate(self.context.parameter_names(self.samples[0].call)):
            values = [given[index] if index < len(given) else None for given in inputs]
            if all(isinstance(value, int | float) and value for value in values):
                here = f"and {name} is {values[0]:g} here."
                yield "argument_factor", f"{here} Is it applied once too often?", values  # type: ignore[misc]
                yield "argument_factor", f"{here} Is it left out?", [1 / v for v in values]  # type: ignore[operator]

    def _shifted(self) -> Cause | None:
        if len(np.unique(self.expected.round(6))) <= MIN_EVIDENCE:
            return None
        if np.abs(self.got).max() > 1e100 or not np.isfinite(self.expected).all():
            return None
        slope, offset = np.polyfit(self.expected, self.got, 1)
        if abs(offset) < 10 * ATOL or not _same(self.got, slope * self.expected + offset):
            return None
        if _same(slope, 1.0):
            side = "high" if offset > 0 else "low"
            return Cause("offset", f"{self.subject} is always {abs(offset):.5g} too {side}.")
        times = "" if _same(abs(slope), 1.0) else f"{abs(slope):.5g} times "
        return Cause(
            "factor_and_offset",
            f"{self.subject} is always {offset:.5g} {'minus' if slope < 0 else 'plus'} {times}"
            "the right value.",
        )

    def _levelled(self) -> Cause | None:
        if not self._only_large_inputs:
            return None
        got, expected = map(np.concatenate, zip(*self.wrong, strict=True))
        off = ~near(got, expected, 0, ATOL / 10)
        levels, counts = np.unique(got[off].round(9), return_counts=True)
        short = (np.abs(got) <= np.abs(expected) + 10 * ATOL).all()
        if not (counts.max(initial=0) > 1 and (short or len(levels) <= 2)):
            return None
        return Cause(
            "floor",
            f"{self.subject} is right for ordinary inputs, but for large ones it levels off, for "
            f"example at {levels[counts.argmax()]:.6g}. Clipping, adding a small number or "
            "replacing nan keeps a result finite but makes it wrong.",
        )

    def _some_entries(self) -> Cause | None:
        if len(self.wrong) < MIN_EVIDENCE or any(
            parts_of(s.expected) or np.ndim(s.expected) != 1 for s in self.failing
        ):
            return None
        masks = [~near(got, expected, RTOL, ATOL) for got, expected in self.wrong]
        if min(map(len, masks)) < 2 or not all(mask.any() for mask in masks):
            return None
        for name, index in (("first", 0), ("last", -1)):
            if all(mask[index] and mask.sum() == 1 for mask in masks):
                return Cause("some_entries", f"{self.subject} is wrong in its {name} entry alone.")
            if not any(mask[index] for mask in masks) and not self.context.check.edge:
                text = f"{self.subject} is right in its {name} entry, and goes wrong in others."
                return Cause("some_entries", text)
        return None

    def _nearly(self) -> Cause | None:
        close = near(self.got, self.expected, 10 * RTOL, 10 * ATOL).all()
        if self.context.check.edge or not (close and self._varied):  # an edge's title says more
            return None
        gap = np.abs(self.got - self.expected).max()
        return Cause(
            "nearly",
            f"{self.subject} is close, but off by up to {gap:.2g}. "
            "Is a small number added somewhere, or an approximation used?",
        )


def _is(got: Any, argument: Any) -> bool:
    return flatten(argument).size > 0 and alike(got, argument)


def _data_shape(arguments: list[Any]) -> tuple[int, ...]:
    """Of the last argument with the most axes, which is the data in most signatures."""
    shapes = [each.shape for each in arguments if isinstance(each, np.ndarray)]
    return max(reversed(shapes), key=len, default=())
