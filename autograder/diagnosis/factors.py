"""Results that are the right ones times a factor: a constant, or one that follows the input."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from autograder.diagnosis.evidence import MIN_EVIDENCE, Cause, data_shape
from autograder.diagnosis.forms import LOOSE_ATOL, close
from autograder.values.compare import Vector


class Factor(NamedTuple):
    """One thing that a result could be multiplied by."""

    name: str  # of the cause
    remark: str
    values: list[float]  # one for each sample


def wrong_factor(
    pairs: list[tuple[Vector, Vector]], inputs: list[list[Any]], names: list[str], subject: str
) -> Cause | None:
    """The cause, if one factor turns every expected result into the student's.

    `pairs` holds each sample's numbers and the expected ones, `inputs` its arguments, and `names`
    the function's parameters. The first sample is the one that the student is shown.
    """
    ratios = {
        index: float(got @ expected / (expected @ expected))
        for index, (got, expected) in enumerate(pairs)
        if np.abs(expected).max(initial=0) > 100 * LOOSE_ATOL
    }
    if not ratios:
        return None
    factors = [Factor("factor", "", [1.0] * len(pairs))]
    if len(ratios) >= MIN_EVIDENCE:
        of_input = (*_of_shapes(inputs), *_of_arguments(inputs, names))
        factors += [each for each in of_input if len(set(each.values)) > 1]
    for factor in factors:
        constant = float(np.median([ratio / factor.values[i] for i, ratio in ratios.items()]))
        if abs(constant) > LOOSE_ATOL and all(
            close(got, constant * value * expected)
            for (got, expected), value in zip(pairs, factor.values, strict=True)
        ):
            return _described(factor, constant, inputs, subject)
    return None


def _of_shapes(inputs: list[list[Any]]) -> Iterator[Factor]:
    """Factors that come from the numbers of rows and of columns."""
    shapes = [data_shape(arguments) for arguments in inputs]
    if not all(shape and min(shape) > 0 for shape in shapes):
        return
    n, d = np.array([(shape[0], shape[-1]) for shape in shapes], dtype=float).T
    rows = f"and this input has {n[0]:g} {'rows' if len(shapes[0]) > 1 else 'entries'}"
    both = f"{rows} and {d[0]:g} columns"
    for name, remark, values in (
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
        if np.isfinite(values).all():
            yield Factor(name, remark, list(values))


def _of_arguments(inputs: list[list[Any]], names: list[str]) -> Iterator[Factor]:
    """Factors that are one of the arguments, or its inverse."""
    for position, name in enumerate(names):
        values = [arguments[position] for arguments in inputs if position < len(arguments)]
        if len(values) == len(inputs) and all(map(_can_be_factor, values)):
            here = f"and {name} is {values[0]:g} here."
            inverses = [1 / each for each in values]
            yield Factor("argument_factor", f"{here} Is it applied once too often?", values)
            yield Factor("argument_factor", f"{here} Is it left out?", inverses)


def _can_be_factor(value: object) -> bool:
    return isinstance(value, int | float) and 0 < abs(value) < 1e100


def _described(
    factor: Factor, constant: float, inputs: list[list[Any]], subject: str
) -> Cause | None:
    """Words for a result that is `constant` times `factor` times the right one."""
    size = abs(constant)
    is_one = close(size, 1.0)
    if factor.name == "factor" and is_one:
        message = f"{subject} has the right size, but the wrong sign."
        return Cause("sign", message) if constant < 0 else None
    times = f"is {abs(size * factor.values[0]):.5g} times what it should be"
    divisor = round(1 / size)
    if factor.name == "factor":
        name, text = "factor", f"{times}, on every input tried." if any(inputs) else f"{times}."
    elif factor.name == "sum_for_mean" and divisor > 1 and close(size * divisor, 1.0):
        name, text = _fixed_divisor(divisor, inputs) or _with_remark(factor, times, size)
    else:
        name, text = _with_remark(factor, times, size)
    if constant < 0:
        return Cause(f"sign_and_{name}", f"{subject} has the wrong sign and {text}")
    return Cause(name, f"{subject} {text}")


def _with_remark(factor: Factor, times: str, size: float) -> tuple[str, str]:
    extra = "" if close(size, 1.0) else f" A constant factor of {size:.5g} comes on top of that."
    return factor.name, f"{times}, {factor.remark}{extra}"


def _fixed_divisor(divisor: int, inputs: list[list[Any]]) -> tuple[str, str] | None:
    """For a sum over the rows that is divided by the same number on every input."""
    if divisor == 2:  # more likely a sum with a half in front
        return None
    lead = f"is the sum over the rows divided by {divisor}"
    shapes = [data_shape(arguments) for arguments in inputs]
    if all(len(shape) > 1 and shape[-1] == divisor for shape in shapes):
        return "wrong_axis", (
            f"{lead}, which is the number of columns in every input tried. "
            "Divide by the number of rows."
        )
    return "fixed_size", (
        f"{lead}, however many rows there are. Is their number hard-coded, or taken from a "
        "variable of the notebook?"
    )
