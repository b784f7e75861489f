"""Decorators for the wrong and right answers that an author lists beside the solution."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T", bound=Callable[..., Any])
ANSWER_TAG = "_autograder_label"


class AnswerTag(NamedTuple):
    exercise: str
    hint: str | None  # None for a right answer


def mistake(exercise: str, hint: str) -> Callable[[T], T]:
    """Mark a wrong answer to `exercise`. Students whose outputs match it are shown `hint`."""
    if not (isinstance(hint, str) and hint.strip()):
        raise ValueError('give the mistake a hint: @mistake("exercise", "What a TA would say.")')
    return _labelled(AnswerTag(exercise, hint))


def alternative(exercise: str) -> Callable[[T], T]:
    """Mark another right answer to `exercise`. The audit proves that it earns everything."""
    return _labelled(AnswerTag(exercise, None))


def _labelled(label: AnswerTag) -> Callable[[T], T]:
    if not isinstance(label.exercise, str):
        raise TypeError('name the exercise first, as in @alternative("exercise")')

    def mark(answer: T) -> T:
        setattr(answer, ANSWER_TAG, label)
        return answer

    return mark
