"""What compiled code reads. A function that was typed at a prompt has no source to go by."""

import dis
import inspect
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from autograder.source.names import method_of, owner_of


def answer_in(namespace: Mapping[str, Any], exercise: str) -> Any:
    """Return an exercise's value or code, or None. A method comes as its plain function."""
    owner = namespace.get(owner_of(exercise))
    if not (method := method_of(exercise)):
        return owner
    member = inspect.getattr_static(owner, method, None)
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def names_mentioned(code: CodeType) -> set[str]:
    """Return a superset of the global names that code uses. It includes attribute names."""
    return {name for each in _with_nested(code) for name in each.co_names}


def names_reached(answer: Any, namespace: dict[str, Any]) -> set[str]:
    """Return the names that a function or class mentions, through the other functions too."""
    names: set[str] = set()
    waiting = _code_of(answer)
    while waiting:
        for name in names_mentioned(waiting.pop()) - names:
            names.add(name)
            waiting += _code_of(namespace.get(name))
    return names


def only_raises(answer: Any) -> bool:
    """Tell whether a function, or each method of a class, only raises NotImplementedError."""
    code = _code_of(answer)
    return bool(code) and all(each.co_names == ("NotImplementedError",) for each in code)


def _code_of(answer: Any) -> list[CodeType]:
    members = vars(answer).values() if inspect.isclass(answer) else [answer]
    return [each.__code__ for each in members if inspect.isfunction(each)]


def globals_read(code: CodeType) -> list[str]:
    """Return the global names that a function's own lines read, in their order."""
    return [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]


def unread_parameters(function: Any) -> list[str]:
    """Return the parameters that a function never reads."""
    if not inspect.isfunction(function):
        return []
    code = function.__code__
    read: set[str] = set(code.co_cellvars)
    for each in dis.get_instructions(code):
        if "LOAD_FAST" in each.opname:
            read.update(each.argval if isinstance(each.argval, tuple) else [each.argval])
    return [name for name in code.co_varnames[: code.co_argcount] if name not in read]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    waiting = [code]
    while waiting:
        yield (each := waiting.pop())
        waiting += (constant for constant in each.co_consts if type(constant) is CodeType)
