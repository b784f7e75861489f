"""Assertions on held-out data: a split that holds some out, and a model's score on secret rows."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from autograder.checks.calling import Arguments, Watched, arguments, as_returned, returned
from autograder.checks.failures import Explained
from autograder.values.compare import as_numbers
from autograder.values.figures import counted
from autograder.values.kinds.frames import is_labelled

Row = tuple[Any, ...]


def assert_split(train: Any, test: Any, *, of: Any, test_size: float) -> None:
    """Each row of `of` is in just one of the two sets, in any order and under any index.

    `test_size` is a number of rows, or a share, which may be rounded either way. For features and
    labels that are kept apart, give three tuples, as in `of=(X, y)`.

    >>> assert_split([3, 1, 4], [2], of=[1, 2, 3, 4], test_size=0.25)
    """
    whole = _rows(of, of, "data")
    in_train, in_test = _rows(train, of, "training set"), _rows(test, of, "test set")
    both = in_train + in_test
    if strange := sum(count for row, count in both.items() if row not in whole):
        advice = " Do the labels still go with their rows?" if isinstance(of, tuple) else ""
        message = f"Your two sets have {counted(strange, 'row')} that the data does not.{advice}"
        raise Explained(message, "changed_rows")
    if repeated := both - whole:
        shared = [row for row in repeated if row in in_train and row in in_test]
        if shared:
            message = f"Your training set and your test set share {counted(len(shared), 'row')}."
            raise Explained(f"{message} Each row belongs in only one of them.", "overlap")
        raise Explained(f"Your split repeats {counted(len(repeated), 'row')}.", "repeated_rows")
    if lost := (whole - both).total():
        raise Explained(f"Your split leaves out {counted(lost, 'row')} of the data.", "lost_rows")
    due = round(test_size * whole.total(), 9) if test_size < 1 else test_size
    if not math.floor(due) <= in_test.total() <= math.ceil(due):
        has = counted(in_test.total(), "row")
        raise Explained(f"Your test set has {has}, and should have {round(due):,}.", "wrong_size")


def _rows(part: Any, of: Any, name: str) -> Counter[Row]:
    """Count the rows of one set. The tables of a tuple stand side by side."""
    pairs = zip(part, of, strict=True) if isinstance(of, tuple) else [(part, of)]
    tables = [_cells(as_returned(each), whole, name) for each, whole in pairs]
    if len({len(each) for each in tables}) > 1:
        raise Explained(f"The parts of your {name} differ in length.", "wrong_shape")
    return Counter(tuple(map(_hashable, row)) for row in np.hstack(tables))


def _cells(part: Any, whole: Any, name: str) -> Any:
    if is_labelled(whole) and whole.ndim == 2:
        columns = list(whole.columns)
        if not (is_labelled(part) and part.ndim == 2 and set(columns) <= set(part.columns)):
            message = f"Your {name} should be a DataFrame with all the columns of the data."
            raise Explained(message, "wrong_type")
        part = part[columns]
    numbers = None if is_labelled(part) else as_numbers(part)
    cells = np.asarray(part if numbers is None else numbers, object)
    if not (cells.ndim and cells.size):
        raise Explained(f"Your {name} has no rows.", "wrong_shape")
    return cells.reshape(len(cells), -1)


def _hashable(cell: Any) -> Any:
    """Make 1 and 1.0 alike, and nan like itself."""
    return cell if isinstance(cell, Real) and cell == cell else str(cell)


def assert_score(
    predict: Callable[..., Any],
    *,
    at: Arguments,
    labels: Any,
    metric: Callable[[Any, Any], float],
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """`metric(labels, predict(*at))` is at least, or at most, a given score.

    Only `at` goes to the student's process. Feedback gives the score, and none of the data.

    >>> def accuracy(labels, predicted):
    ...     return np.mean(labels == predicted)
    >>> assert_score(np.sign, at=([-2, 3],), labels=[-1, 1], metric=accuracy, at_least=0.9)
    """
    if (at_least is None) == (at_most is None):
        raise TypeError("give either at_least or at_most")
    if isinstance(predict, Watched):
        predict.note_secret()
    labels, result = np.asarray(labels), returned(predict, arguments(at))
    name = getattr(metric, "__name__", "").removesuffix("_score").replace("_", " ")
    name = name if name[:1].isalpha() else "score"
    try:
        numbers = as_numbers(result)
        predicted = np.asarray(result if numbers is None else numbers)
        if predicted.shape[:1] != labels.shape[:1]:
            message = f"Your model should give one prediction for each of {len(labels):,} rows."
            raise Explained(message, "wrong_shape")
        if predicted.size == labels.size:  # or a column would be broadcast against a row
            predicted = predicted.reshape(labels.shape)
        with warnings.catch_warnings(action="ignore"):
            score = float(metric(labels, predicted))
    except (ValueError, TypeError, IndexError) as error:  # its text could name the labels
        message = f"Your model's predictions are not of the kind that its {name} is computed from."
        raise Explained(message, "wrong_type") from error
    if not (score <= at_most if at_most is not None else score >= (at_least or 0)):
        due = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
        message = f"On data that it has not seen, your model's {name} is {score:.4g}."
        raise Explained(f"{message} It must be {due}.", "low_score")
