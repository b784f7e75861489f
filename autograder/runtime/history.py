"""Records what the variables do during one failing call, as a student would see in a debugger.

This runs in the student's process, which does not know the right result. It only reports: how each
list changed, and what the variables held when the call ended. `diagnosis/lines.py` picks from that.
"""

import ast
import difflib
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from traceback import walk_stack
from types import FrameType
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from autograder.runtime.faults import clip, frame_at, text_of
from autograder.runtime.variables import (
    MAX_ITEMS,
    copy_of,
    described,
    differ,
    is_as_before,
    is_small,
    printed,
    value_of,
)
from autograder.source.lines import Line, lines_of, operands_of, returned_by
from autograder.source.names import reads
from autograder.source.places import Frame, Text
from autograder.values.printing import shown

MAX_FOLLOWED_LINES = 1_500  # after which changes are no longer noted
MAX_CHANGES = 150
DEEP_RECURSION = 30
MAX_NESTED_CALLS = 6  # in one sentence
MAX_VARIABLES = 3  # in one sentence
_SIMILAR_SPELLING = 0.75  # as difflib measures it

_Test = Callable[[Any], bool]  # of a variable's value


class Moment(Struct, frozen=True, array_like=True):
    """A line that ran, and sentences on why it ran and what its variables held just before."""

    frame: Frame
    facts: Text


class Change(Struct, frozen=True, array_like=True):
    """A new value of a list or tuple that goes on to be the result."""

    variable: int  # tells apart those of one name, in several calls of a function
    name: Text
    items: Annotated[list[Text], Meta(max_length=MAX_ITEMS)]  # as they print
    is_tuple: bool
    moment: Moment


class Loop(Struct, frozen=True, array_like=True):
    """A loop that was running when the call was stopped."""

    moment: Moment
    last_line: int
    passes: int


class History(Struct, array_like=True):
    """What happened in one call."""

    changes: Annotated[list[Change], Meta(max_length=MAX_CHANGES)] = []  # all of them, or none
    at_error: Text = ""  # on the variables of the line that raised an exception
    returned: Moment | None = None  # if the code has several ways to return
    fell_off: bool = False  # it ended with no `return`
    unfinished: Loop | None = None
    nested_calls: Text = ""  # how a recursion began, if it went very deep


@dataclass
class _Scope:
    """The variables of one running function."""

    frame: FrameType
    gives_result: bool  # what it returns is the result of the whole call
    call: str = ""  # that started it, as Python
    line: int = 0  # the one that is running
    values: dict[str, Any] = field(default_factory=dict)  # before it, with lists copied
    set_in: dict[str, int] = field(default_factory=dict)  # the line that last changed each
    passes: dict[ast.For | ast.While, int] = field(default_factory=dict)  # of the running loops
    at_loop: dict[ast.For | ast.While, dict[str, Any]] = field(default_factory=dict)  # its start
    operands: dict[ast.expr, list[str]] = field(default_factory=dict)  # of each test, when last run
    chosen: dict[str, Moment] = field(default_factory=dict)  # last set under a condition, by name
    got_none_from: str = ""  # a function of the student's that this line has called
    numbers: dict[str, int] = field(default_factory=dict)  # see `Change.variable`


class Recorder:
    """Makes a `History` from the events of `sys.settrace`. The trees come with their file names."""

    def __init__(self, trees: Iterable[tuple[str, ast.FunctionDef]]) -> None:
        self._lines = {
            (file, n): line for file, tree in trees for n, line in lines_of(tree).items()
        }
        self._results = {returned_by(each.returns) for each in self._lines.values()}
        self._history = History()
        self._scopes: dict[FrameType, _Scope] = {}
        self._lines_left = MAX_FOLLOWED_LINES
        self._is_followed: list[bool] = []  # by the number of a variable
        self._has_all_changes = True
        self._returned: Any = None

    def history(self) -> History:
        """What has been recorded."""
        changes = self._history.changes if self._has_all_changes and self._lines_left > 0 else []
        self._history.changes = [each for each in changes if self._is_followed[each.variable]]
        return self._history

    def note(self, frame: FrameType, event: str, argument: Any, *, raises: bool) -> None:
        """Take in one event. `raises` says that an exception starts in this frame."""
        if not (scope := self._scopes.get(frame)):
            scope = self._scopes[frame] = _Scope(frame, self._gives_result(frame))
        if raises:
            scope.values = dict(frame.f_locals)
            self._history.at_error = clip(self._at_error(scope, argument[1]))
        if event == "exception":
            return
        self._lines_left -= 1
        if self._lines_left > 0:
            self._note_changes(scope)
        else:
            scope.set_in.clear()
            scope.operands.clear()
            scope.chosen.clear()
        if event == "call" and self._lines_left > 0:
            self._note_call(scope)
        elif event == "return":
            self._note_return(self._scopes.pop(frame), argument)
        elif event == "line":
            scope.line = line = frame.f_lineno
            scope.got_none_from = ""
            passes = scope.passes.items()
            scope.passes = {n: count for n, count in passes if n.lineno <= line <= _end_of(n)}
            if (test := self._line_at(scope, line).test) and self._lines_left > 0:
                scope.operands[test] = self._on_parts(scope, operands_of(test))
            if loop := self._line_at(scope, line).loop:
                scope.passes[loop] = scope.passes.get(loop, 0) + 1
                if scope.passes[loop] == 1:
                    scope.at_loop[loop] = scope.values if self._lines_left > 0 else {}

    def note_stop(self) -> None:
        """The call is about to be stopped, for having run too many lines."""
        if loops := [(loop, scope) for scope in self._scopes.values() for loop in scope.passes]:
            loop, scope = max(loops, key=lambda each: each[1].passes[each[0]])
            scope.values = dict(scope.frame.f_locals)
            facts = self._facts(scope, loop.lineno, lambda value: False)
            names, before = self._line_at(scope, loop.lineno).reads, scope.at_loop[loop]
            now = {name: scope.values[name] for name in names if name in scope.values}
            if facts and all(is_as_before(each, before.get(n, ...)) for n, each in now.items()):
                facts[-1] += ", just as before the loop"
            moment = Moment(frame_at(scope.frame.f_code, loop.lineno), clip(_sentence(facts)))
            self._history.unfinished = Loop(moment, _end_of(loop), scope.passes[loop] - 1)

    def _gives_result(self, frame: FrameType) -> bool:
        if not self._scopes:
            return True
        caller = self._scopes.get(frame.f_back or frame)
        if not (caller and caller.gives_result):
            return False
        statement = self._line_at(caller, caller.line).returns
        return returned_by(statement) == f"{frame.f_code.co_name}()"

    def _line_at(self, scope: _Scope, line: int) -> Line:
        return self._lines.get((scope.frame.f_code.co_filename, line)) or Line()

    def _note_changes(self, scope: _Scope) -> None:
        """Find what the line that has just run did to the variables."""
        values = {name: copy_of(value) for name, value in scope.frame.f_locals.items()}
        before = scope.values
        changed = [n for n in values if n not in before or differ(values[n], before[n])]
        for name in changed:
            self._note_change(scope, name, values[name])
        line = self._line_at(scope, scope.line)
        for name in {*changed, *line.binds} if scope.line else ():
            scope.chosen.pop(name, None)
            if name in self._results & line.binds and line.guard and name not in line.reads:
                scope.chosen[name] = self._moment(scope, scope.line, lambda each: False)
            scope.set_in[name] = scope.line
        scope.values = values

    def _note_change(self, scope: _Scope, name: str, value: Any) -> None:
        if name not in scope.numbers:
            scope.numbers[name] = len(self._is_followed)
            self._is_followed.append(name.isidentifier())
        number = scope.numbers[name]
        if not (self._is_followed[number] and type(value) in (list, tuple) and is_small(value)):
            self._is_followed[number] = False
        elif len(self._history.changes) == MAX_CHANGES:
            self._has_all_changes = False
        else:
            line = scope.line or scope.frame.f_lineno
            moment = self._moment(scope, line, lambda each: any(each is n for n in value), name)
            items = [clip(shown(each)) for each in value]
            self._history.changes.append(
                Change(number, clip(name), items, type(value) is tuple, moment)
            )

    def _note_call(self, scope: _Scope) -> None:
        code = scope.frame.f_code
        parameters = code.co_varnames[: code.co_argcount]
        values = {name: scope.values.get(name, ...) for name in parameters}
        arguments = [name if callable(each) else printed(each) for name, each in values.items()]
        scope.call = f"{code.co_name}({', '.join(each or '...' for each in arguments)})"
        if len(self._scopes) == DEEP_RECURSION:
            calls = [each.call for each in self._scopes.values() if each.frame.f_code is code]
            if len(set(calls)) > 1 or any(arguments):
                self._history.nested_calls = clip(_on_recursion(calls))

    def _note_return(self, scope: _Scope, value: Any) -> None:
        statement = self._line_at(scope, scope.line).returns
        # Any other list may rightly be in another order, or hold other items.
        for name, number in scope.numbers.items():
            self._is_followed[number] &= scope.gives_result and name == returned_by(statement)
        if scope.frame.f_code.co_name.startswith("<"):  # a comprehension or a lambda
            return
        is_handed_on = statement and type(statement.value) is ast.Call and value is self._returned
        if not is_handed_on:
            self._history.returned = self._source_of_result(scope, statement)
        if value is None and (caller := self._scopes.get(scope.frame.f_back or scope.frame)):
            caller.got_none_from = scope.frame.f_code.co_name
        self._history.fell_off = value is None and statement is None
        self._returned = value

    def _source_of_result(self, scope: _Scope, statement: ast.Return | None) -> Moment | None:
        """The line that gave a function's result, if others could have."""
        match statement:
            case ast.Return(ast.Name(name)) if name in scope.chosen:
                return scope.chosen[name]
        if not self._line_at(scope, scope.line).is_fork:
            return None
        scope.values = dict(scope.frame.f_locals)
        return self._moment(scope, scope.line, lambda each: True)

    def _moment(self, scope: _Scope, line: int, has_origin: _Test, without: str = "") -> Moment:
        facts = self._facts(scope, line, has_origin, without)
        told = _sentence(facts)
        test, outcome = self._line_at(scope, line).guard or (None, False)
        if test and (operands := scope.operands.get(test)):
            which = f"`{ast.unparse(test)}` in line {test.lineno} is {str(outcome).lower()}"
            told = f"That line runs because {which}: {_listed(operands)}."
            if others := [each for each in facts if not any(n.startswith(each) for n in operands)]:
                told += f" When it runs, {_listed(others)}."
        return Moment(frame_at(scope.frame.f_code, line), clip(told))

    def _on_parts(self, scope: _Scope, parts: Iterable[ast.expr]) -> list[str]:
        """What these parts of the current line come to. Literals are left out."""
        facts = {}
        for part in filter(reads, parts):
            if holds := described(value_of(part, scope.frame)):
                code = ast.unparse(part)
                facts[code] = f"`{code}` {holds}{self._origin(scope, code, part.lineno)}"
        return list(facts.values())[:MAX_VARIABLES]

    def _facts(self, scope: _Scope, line: int, has_origin: _Test, without: str = "") -> list[str]:
        """What each variable of a line holds, and for some values the line that set it."""
        facts = []
        for name in self._line_at(scope, line).reads:
            value = scope.values.get(name, ...)
            if name != without and (holds := described(value)):
                origin = self._origin(scope, name, line) if has_origin(value) else ""
                facts.append(f"`{name}` {holds}{origin}")
        return facts[:MAX_VARIABLES]

    def _origin(self, scope: _Scope, name: str, read_in: int) -> str:
        line = scope.set_in.get(name, read_in)
        is_obvious = line == read_in or self._line_at(scope, line).loop
        return "" if is_obvious else f" (last changed in line {line})"

    def _at_error(self, scope: _Scope, error: BaseException) -> str:
        """Say what the variables of the failing line hold."""
        text = text_of(error).replace('"', "'")
        if isinstance(error, NameError):
            assigned = {n for each in self._lines.values() for n in each.binds - {*each.reads}}
            return _on_name(scope.frame, text, assigned)

        def is_suspect(value: Any) -> bool:
            is_named = f"'{type(value).__name__}'" in text or (_is_empty(value) and "empty" in text)
            is_absent = "not in" in text and type(value) is not list
            return is_named or is_absent or type(value) is np.ndarray

        if "NoneType" in text and scope.got_none_from:
            return f"Your `{scope.got_none_from}` has just returned None."
        line = scope.frame.f_lineno
        variables = ChainMap(scope.values, scope.frame.f_globals)
        for name in self._line_at(scope, line).reads:
            hides = name in variables and name in scope.frame.f_builtins
            if hides and f"'{type(variables[name]).__name__}' object is not callable" in text:
                return f"You have a variable `{name}`, which hides Python's own `{name}`."
        facts = self._bad_index(scope) if type(error) is IndexError else []
        if "indices must be integers" in text:
            facts = self._on_parts(scope, self._odd_indices(scope))
        facts = facts or self._facts(scope, line, is_suspect)
        emptied = [n for n in self._line_at(scope, line).reads if _is_empty(scope.values.get(n))]
        for loop, passes in reversed(scope.passes.items()):
            if any(loop.lineno < scope.set_in.get(n, 0) <= _end_of(loop) for n in emptied):
                facts.append(f"the loop of line {loop.lineno} is in iteration {passes}")
                break
        return _sentence(facts)

    def _odd_indices(self, scope: _Scope) -> Iterator[ast.expr]:
        """In the current line, each index that is no integer, and what it indexes."""
        for node in self._line_at(scope, scope.frame.f_lineno).subscripts:
            index = node.slice
            bounds = ast.iter_child_nodes(index) if isinstance(index, ast.Slice) else [index]
            parts = (each for each in bounds if isinstance(each, ast.expr))
            odd = [each for each in parts if type(value_of(each, scope.frame)) is not int]
            if odd and type(value_of(node.value, scope.frame)) is not dict:
                yield from (*odd, node.value)

    def _bad_index(self, scope: _Scope) -> list[str]:
        """Say which index in the current line lies outside its sequence."""
        frame = scope.frame
        for node in self._line_at(scope, frame.f_lineno).subscripts:
            owner, index = ast.unparse(node.value), ast.unparse(node.slice)
            if "(" in (owner + index).replace("len(", ""):
                continue  # a call could change something
            with suppress(Exception):
                items, position = eval(f"{owner}, {index}", frame.f_globals, frame.f_locals)
                if type(position) is int and not -len(items) <= position < len(items):
                    size = f"has length {len(items)}" if len(items) else "is empty"
                    origin = self._origin(scope, owner, frame.f_lineno)
                    value = [f"the index `{index}` is {position}"] * (index != str(position))
                    return [f"`{owner}` {size}{origin}", *value]
        return []


def _on_name(frame: FrameType, error: str, assigned: set[str]) -> str:
    """Say which other name one that has no value hides or resembles."""
    name = error.partition("'")[2].partition("'")[0]
    code = frame.f_code
    outside = {*frame.f_globals, *frame.f_builtins}
    for caller, _ in walk_stack(frame):
        if code in caller.f_code.co_consts:  # it is defined in there
            outside |= {*caller.f_locals}
    if name in code.co_varnames and name in outside:
        return (
            f"This function sets `{name}`, and so has a variable of its own, which hides the "
            f"`{name}` that is defined outside it."
        )
    if name in assigned and name in code.co_varnames:  # so it is no slip of the pen
        return ""
    if name in getattr(frame.f_locals.get("self"), "__dict__", ()):
        return f"Your object has an attribute `{name}`, which a method reaches through `self`."
    functions = {n for n, each in frame.f_globals.items() if hasattr(each, "__code__")}
    is_called = f"{name}(" in frame_at(code, frame.f_lineno).code
    if is_called and hasattr(list, name):
        return f"A list has a method `{name}`, which goes after the list and a dot."
    inner = {n for n, each in frame.f_locals.items() if callable(each)}
    own = {*functions, *(inner if is_called else code.co_varnames)}
    if name.lower() != code.co_name.lower():  # `sort` in `sort_rows` is seldom meant as recursion
        own.discard(code.co_name)
    # `age` beside `ages` is more often one item of the list than a slip.
    others = {*own, *(frame.f_builtins if is_called else ())} - {name, f"{name}s"}
    by_lowercase = {each.lower(): each for each in sorted(others)}
    for close in difflib.get_close_matches(name.lower(), by_lowercase, 1, _SIMILAR_SPELLING):
        whose = "your" if by_lowercase[close] in own else "Python's"
        return f"Its spelling is close to that of {whose} `{by_lowercase[close]}`."
    return ""


def _on_recursion(calls: list[str]) -> str:
    """Say how these nested calls begin, and how they go on or come to repeat."""
    repeats = (n for n, call in enumerate(calls) if call in calls[:n] and "..." not in call)
    end = next(repeats, len(calls) - 1) + 1
    told = calls[:end] if end <= MAX_NESTED_CALLS else [*calls[:2], "...", *calls[end - 3 : end]]
    return f"The calls go {', '.join(told)}, and so on."


def _sentence(facts: list[str]) -> str:
    return f"At that moment {_listed(facts)}." if facts else ""


def _listed(facts: list[str]) -> str:
    return ", and ".join(filter(None, (", ".join(facts[:-1]), *facts[-1:])))


def _is_empty(value: Any) -> bool:
    return type(value) in (list, tuple) and not value


def _end_of(loop: ast.For | ast.While) -> int:
    return loop.body[-1].end_lineno or 0
