"""Carries the type of an exception to another process, so that `except` and `pytest.raises` work.

Only the names of its class and bases travel. The other side looks for classes of those names
among the ones it has already loaded, and imports nothing.
"""

from collections.abc import Iterator
from typing import Any

from autograder.course.frames import MAX_TEXT
from autograder.execution.outcomes import MAX_NAMES

# A class that a lesson asks for is defined in the notebook on one side and in solution.py on the
# other. It has one name on both.
_ANSWER_MODULES = ("__main__", "solution")
# The grader's own flow depends on these, so a student's code must not be able to raise them.
_RESERVED_PACKAGES = ("autograder", "hypothesis", "pytest", "_pytest")


def ancestors_of(error: BaseException) -> tuple[str, ...]:
    """Name the class of an exception and its bases, the most specific first."""
    classes = [each for each in type(error).__mro__ if issubclass(each, BaseException)]
    return tuple(map(class_name, classes))[:MAX_NAMES]


def class_name(kind: type) -> str:
    """Name a class so that it has the same name in both processes."""
    module = "" if kind.__module__ in _ANSWER_MODULES else kind.__module__
    return f"{module}.{kind.__qualname__}"[:MAX_TEXT].encode(errors="replace").decode()


def _subclasses(kind: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(kind)
    for each in children:
        yield each
        yield from _subclasses(each)


def class_like(ancestors: tuple[str, ...], base: type[Exception]) -> type[Exception]:
    """Make a subclass of `base` that also derives from each loaded class of these names."""
    found = [
        each
        for each in dict.fromkeys(_subclasses(BaseException))
        if class_name(each) in ancestors
        and str(each.__module__).partition(".")[0] not in _RESERVED_PACKAGES
    ]
    made = base
    for each in sorted(found, key=lambda each: ancestors.index(class_name(each))):
        if not issubclass(made, each):
            made = _combined(made, each)
    return made


def _combined(made: type[Exception], other: type) -> type[Exception]:
    """Derive from both, or return `made` if Python cannot. The new class takes only a message."""

    def new(cls: type[Exception], text: str) -> Any:
        native: Any = cls  # the built-in class whose memory layout the new one has
        while native.__module__ != "builtins":
            native = native.__base__
        return native.__new__(cls)

    members = {
        "__module__": __name__,
        "__new__": new,
        "__init__": BaseException.__init__,
        "__str__": BaseException.__str__,
        "__repr__": BaseException.__repr__,
    }
    for bases in ((made, other), (other, made)):
        try:
            combined = type(other.__name__, bases, members)
            combined("")
        except Exception:  # a clash of layouts, or whatever the class's own hooks raise
            continue
        return combined
    return made
