"""Decorators for the wrong and right answers that an author lists beside the solution."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bound=Callable[..., Any])
ANSWER_TAG = "_autograder_label"


class AnswerTag(NamedTuple):
    """What a decorator notes on an answer, for the audit and the diagnosis to find."""

    exercise: str
    hint: str | None  # None for a right answer
    group: str | None = None  # shared by right answers that only work together


def mistake(exercise: str, hint: str) -> Callable[[T], T]:
    """Mark a wrong answer to `exercise`. Students whose outputs match it are shown `hint`.

    >>> @mistake("mean", "You return the sum. Divide it by the number of entries.")
    ... def forgets_to_divide(x):
    ...     return sum(x)
    """
    if not (isinstance(hint, str) and hint.strip()):
        raise ValueError('give the mistake a hint: @mistake("exercise", "What a TA would say.")')
    return _tagging(AnswerTag(exercise, hint))


def alternative(exercise: str, *, group: str | None = None) -> Callable[[T], T]:
    """Mark another right answer to `exercise`. The audit proves that it earns everything.

    Answers with the same `group` are tried together, and never alone. That suits a forward and a
    backward pass that agree on a cache of their own.

    >>> @alternative("mean")
    ... def divides_first(x):
    ...     return sum(entry / len(x) for entry in x)
    """
    return _tagging(AnswerTag(exercise, None, group))


def _tagging(tag: AnswerTag) -> Callable[[T], T]:
    if not isinstance(tag.exercise, str):
        raise TypeError('name the exercise first, as in @alternative("exercise")')

    def mark(answer: T) -> T:
        setattr(answer, ANSWER_TAG, tag)
        return answer

    return mark
