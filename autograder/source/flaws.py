"""Lines that cannot do what they seem meant to do, as they show in a function's syntax tree.

These serve where no small edit mends an answer. A flaw is told only if its line ran on every
input that fails as the shown one does. Some also need their variable to have held a list then.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from autograder.source.names import binds, changes, in_loops, in_own_scope, locals_of, reads
from autograder.source.repairs.expressions import IN_PLACE, changed_by
from autograder.source.repairs.functions import does_nothing, types_as_lists
from autograder.source.repairs.statements import items_as_positions

# What a student is told of each kind, the surest first. {name} is the variable.
FLAWS = {
    "mutable_default": "all calls share the one default value of `{name}`, so it still holds what "
    "earlier calls put into it",
    "shared_variable": "`{name}` is made outside the function, so it still holds what earlier "
    "calls put into it",
    "shared_by_class": "no method gives an object its own `{name}`, so all objects share that of "
    "the class",
    "endless_loop": "an iteration of this loop leaves every variable as it was, so it never ends",
    "fixed_condition": "nothing in this loop changes `{name}`, so its condition stays as it is",
    "moving_bound": "`{name}` is on both sides of its condition, so changing it "
    "cannot end the loop",
    "type_as_list": "`list` is the name of Python's type there, and none of your variables",
    "no_code": "this function does nothing yet",
    "no_result": "this function has no `return` with a value, so it gives None",
    "in_place_result": "it uses the result of `{name}()`, which changes a list and returns None",
    "unused_result": "it computes a new value from `{name}` and drops it, so `{name}` is unchanged",
    "comparison_for_assignment": "== only compares, so this line leaves `{name}` as it is",
    "plus_for_sum": "=+ replaces `{name}`, where += would add to it",
    "early_return": "a `{name}` inside this loop always ends it in its first iteration",
    "not_called": "it does nothing, since it only names a method of `{name}`",
    "overwritten_argument": "it replaces the argument `{name}` before anything has read it",
    "two_names": "it makes only one list, which then has the names `{name}`",
    "lost_value": "the line above has overwritten `{name}`, so these two lines swap nothing",
    "loop_range": "it uses an item of `{name}` as a position in `{name}`",
    "changed_while_looping": "it changes `{name}` inside a loop over `{name}`, which then "
    "skips or repeats items",
    "shrunk_while_indexing": "it makes `{name}` shorter, and the loop still counts up to the "
    "length that `{name}` had at first",
    "dropped_recursion": "it calls `{name}` again, and drops what that call returns",
    "never_entered": "for this input this loop ends at once, and nothing in it runs",
    "never_filled": "`{name}` starts empty, and no line adds anything to it",
    "never_run": "for this input it keeps the line that changes `{name}` from ever running",
    "unread_argument": "this function never uses its argument `{name}`",
    "unused_work": "it changes `{name}`, and nothing uses `{name}` for the result",
}
KEEP_STATE = ("mutable_default", "shared_variable", "shared_by_class")
NEED_A_LIST = (
    *("in_place_result", "not_called", "loop_range"),
    *("changed_while_looping", "shrunk_while_indexing"),
)
_SHRINKING = ("remove", "pop")
_EXITS = (ast.Return, ast.Break)
_SIMPLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.Delete)
_BLOCKS = (ast.If, ast.For, ast.While)
_HIDE_USES = (ast.FunctionDef, ast.ClassDef, ast.Nonlocal, ast.Try)  # of a variable
_EMPTY = ("[]", "()", "{}", "list()", "dict()", "set()")


class Flaw(NamedTuple):
    kind: str
    line: int
    name: str = ""
    must_run: int = 0  # the line that shows the flaw, if that is another


def flaws_in(function: ast.FunctionDef) -> Iterator[Flaw]:
    """Yield the flaws of a function."""
    nodes = list(ast.walk(function))
    statements = [each.value for each in nodes if isinstance(each, ast.Expr)]
    results = (each for each in nodes if isinstance(each, ast.Return | ast.Yield | ast.YieldFrom))
    has_result = any(each.value for each in results)
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(attr=method)) if method in IN_PLACE:
                match changed_by(node):
                    case ast.Name(name) | ast.Subscript(ast.Name(name), ast.Slice()):
                        if node not in statements:
                            yield Flaw("in_place_result", node.lineno, f"{name}.{method}")
            case ast.Expr(ast.Attribute(ast.Name(name), method)) if method in (*IN_PLACE, "pop"):
                yield Flaw("not_called", node.lineno, name)
            case ast.Expr(
                ast.Call(ast.Name("sorted" | "reversed" | "list" | "tuple"), [ast.Name(name), *_])
                | ast.BinOp(ast.Name(name))
                | ast.Subscript(ast.Name(name), ast.Slice())
            ):
                yield Flaw("unused_result", node.lineno, name)
            case ast.Expr(ast.Compare(left, [ast.Eq()])):
                yield Flaw("comparison_for_assignment", node.lineno, ast.unparse(left))
            case ast.Assign([target], ast.UnaryOp(ast.UAdd(), term) as value):
                if term.col_offset > value.col_offset + 1:  # unlike the sign in `label = +1`
                    yield Flaw("plus_for_sum", node.lineno, ast.unparse(target))
            case ast.Expr(ast.Call(ast.Name(function.name))) if has_result:
                yield Flaw("dropped_recursion", node.lineno, function.name)
            case ast.Assign([ast.Name(one), ast.Name(other)], ast.List()):
                if {one, other} <= changes(ast.Module(function.body, [])):
                    yield Flaw("two_names", node.lineno, f"{one}` and `{other}")
            case ast.For() | ast.While():
                yield from _of_loop(node, function)
        yield from _failed_swaps(getattr(node, "body", None))
    yield from _overwritten_arguments(function, nodes)
    if "list" not in locals_of(function):
        yield from (Flaw("type_as_list", each.lineno) for each in types_as_lists(function))
    handed_on = set(_handed_on(function, nodes))
    mentioned = {each.id for each in nodes if isinstance(each, ast.Name) and each not in handed_on}
    for unread in (each.arg for each in function.args.args if each.arg not in mentioned):
        yield Flaw("unread_argument", function.lineno, unread)
    if not has_result:
        kind = "no_code" if all(map(does_nothing, function.body)) else "no_result"
        yield Flaw(kind, function.lineno, function.name)
    elif not any(isinstance(each, _HIDE_USES) for each in nodes[1:]):
        yield from _of_variables(function, nodes)


def _handed_on(function: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[ast.expr]:
    """Each parameter that a recursive call passes on in its own place, which is no use of it."""
    for node in nodes:
        match node:
            case ast.Call(ast.Name(function.name), given):
                pairs = zip(given, function.args.args, strict=False)
                yield from (each for each, own in pairs if getattr(each, "id", "") == own.arg)


def kept_state(function: ast.FunctionDef, all_functions: Collection[ast.AST]) -> Iterator[Flaw]:
    """The lines that change something which outlives the call, as a cache rightly does too."""
    arguments = function.args
    defaults = zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
    mutable = {each.arg for each, default in defaults if ast.unparse(default) in _EMPTY}
    nodes = (node for each in all_functions for node in ast.walk(each))
    stored = {
        ast.unparse(n) for n in nodes if type(n) is ast.Attribute and type(n.ctx) is ast.Store
    }
    own = locals_of(function)
    for node in in_own_scope(ast.Module(function.body, [])):
        match node:
            case ast.Call(ast.Attribute(owner, "append" | "extend" | "insert" | "add" | "update")):
                changed = owner
            case ast.Subscript(owner, ctx=ast.Store()) | ast.AugAssign(ast.Name() as owner):
                changed = owner
            case _:
                continue
        match changed:
            case ast.Name(name) if name in mutable:
                yield Flaw("mutable_default", function.lineno, name)
            case ast.Name(name) if name not in (*own, "np", "numpy"):
                yield Flaw("shared_variable", changed.lineno, name)
            case ast.Attribute(ast.Name("self"), name) if ast.unparse(changed) not in stored:
                yield Flaw("shared_by_class", changed.lineno, name)


def idle_lines(function: ast.FunctionDef, lines_run: set[int]) -> list[Flaw]:
    """The flaws that show in which lines have not run."""
    loops = (each for each in function.body if isinstance(each, ast.For | ast.While))
    idle = (n for n in loops if n.lineno in lines_run and n.body[0].lineno not in lines_run)
    never_entered = [Flaw("never_entered", each.lineno) for each in idle]
    return never_entered[:1] + _unfilled_result(function, lines_run)


def _unfilled_result(function: ast.FunctionDef, lines_run: set[int]) -> list[Flaw]:
    """If no line in a loop that changes the returned variable has run, the condition to blame."""
    nodes = list(ast.walk(function))
    results = [each.value for each in nodes if isinstance(each, ast.Return)]
    returned = {each.id for each in results if isinstance(each, ast.Name)}
    filling = [
        (each, name)
        for loop in nodes
        if isinstance(loop, ast.For | ast.While)
        for each in ast.walk(loop)
        if isinstance(each, _SIMPLE)
        for name in sorted(returned & (binds(each) | changes(each)))
    ]
    if not filling or any(each.lineno in lines_run for each, _ in filling):
        return []
    statement, name = filling[0]
    blocks = [each for each in nodes if isinstance(each, _BLOCKS) and statement in ast.walk(each)]
    for block in reversed(blocks):  # the innermost first
        if block.lineno in lines_run:
            inside = block.orelse if _is_in(statement, block.orelse) else block.body
            is_shut = inside[0].lineno not in lines_run
            return [Flaw("never_run", block.lineno, name)] if is_shut else []
    return []


def _is_in(statement: ast.stmt, block: Sequence[ast.stmt]) -> bool:
    return any(statement in ast.walk(each) for each in block)


def _of_variables(function: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Flaw]:
    """For a list that is returned and never filled, and for work that nothing uses."""
    repeated = in_loops(nodes)
    parameters = {each.arg for each in nodes if isinstance(each, ast.arg)}
    for name in sorted(locals_of(function) - parameters):
        uses = {each for each in nodes if isinstance(each, ast.Name) and each.id == name}
        updates = [each for each in nodes if isinstance(each, _SIMPLE) and _updates(each, name)]
        values = [each.value for each in updates if isinstance(each, ast.Assign) and binds(each)]
        is_own_list = bool(values) and all(ast.unparse(each) in _EMPTY for each in values)
        others = uses.difference(*map(ast.walk, updates))
        if is_own_list and len(updates) == 1:
            returns = [n for n in nodes if isinstance(n, ast.Return) and n.value in uses]
            if returns and others <= {each for node in nodes for each in _only_looked_at(node)}:
                yield Flaw("never_filled", updates[0].lineno, name, returns[-1].lineno)
        is_own = is_own_list or (values and all(isinstance(each, ast.Constant) for each in values))
        if not is_own and any(type(each) is ast.AugAssign or changes(each) for each in updates):
            continue  # it may be a second name for a list that matters
        guards = [each for each in nodes if isinstance(each, ast.If) and _only_runs(each, updates)]
        if not others.difference(*map(ast.walk, guards)):
            # A value that is only stored, and neither chosen nor built up, is a harmless leftover.
            built = [each for each in updates if name in reads(each) or _is_in(each, guards)]
            work = [each for each in built if changes(each) or each in repeated]
            if lines := [each.lineno for each in work if reads(each) - {name}]:
                yield Flaw("unused_work", max(lines), name, min(each.lineno for each in updates))


def _updates(statement: ast.stmt, name: str) -> bool:
    """Whether a statement sets or changes this variable, and no other."""
    return binds(statement) | changes(statement) == {name}


def _only_runs(condition: ast.If, statements: Collection[ast.stmt]) -> bool:
    return all(each in statements for each in (*condition.body, *condition.orelse))


def _only_looked_at(node: ast.AST) -> list[ast.expr | None]:
    """The parts of a node that it cannot change, nor hand to something that can."""
    match node:
        case ast.Return(value) | ast.Call(ast.Name("len" | "print"), [value]):
            return [value]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.For(iter=value) | ast.If(value) | ast.While(value):
            return [value]
    return []


def _failed_swaps(block: object) -> Iterator[Flaw]:
    for pair in pairwise(block) if isinstance(block, list) else ():
        match pair:
            case ast.Assign([first], second), ast.Assign([third], fourth) as below:
                one, two, three, four = map(ast.unparse, (first, second, third, fourth))
                if (one, two) == (four, three):
                    yield Flaw("lost_value", below.lineno, one)


def _fixed_condition(loop: ast.While) -> Iterator[Flaw]:
    """For a loop that nothing leaves, and whose comparison cannot come out another way."""
    if any(isinstance(each, (*_EXITS, ast.Raise, ast.Yield)) for each in ast.walk(loop)):
        return
    match loop.test:
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [bound]):
            changed, inside = binds(loop) | changes(loop), loop.body[0].lineno
        case _:
            return
    parts = (each for side in (left, bound) for each in ast.walk(side))
    plain = (ast.Name, ast.Constant, ast.BinOp, ast.operator, ast.Load)
    names = reads(loop.test)
    if names and all(isinstance(each, plain) for each in parts) and not names & changed:
        yield Flaw("fixed_condition", loop.lineno, "` or `".join(sorted(names)), inside)
    match bound:
        case ast.BinOp(
            (ast.Name() | ast.Call(ast.Name("len"), [ast.Name()])) as base,
            ast.Add() | ast.Sub(),
            (ast.Name() | ast.Constant()) as offset,
        ) if ast.dump(base) == ast.dump(left) and not reads(offset) & changed:
            yield Flaw("moving_bound", loop.lineno, ast.unparse(base), inside)


def _of_loop(loop: ast.For | ast.While, function: ast.FunctionDef) -> Iterator[Flaw]:
    if _always_exits(loop.body) and not any(isinstance(n, ast.Continue) for n in ast.walk(loop)):
        exits = {type(n).__name__.lower() for n in ast.walk(loop) if isinstance(n, _EXITS)}
        yield Flaw("early_return", loop.lineno, "` or `".join(sorted(exits)), loop.body[0].lineno)
    for each in items_as_positions(loop) if isinstance(loop, ast.For) else ():
        yield Flaw("loop_range", each.lineno, ast.unparse(each.value))
    match loop:
        case ast.While():
            yield Flaw("endless_loop", loop.lineno)  # a suspect, for the trace to confirm
            yield from _fixed_condition(loop)
        case ast.For(iter=ast.Name(name) | ast.Call(ast.Name("enumerate"), [ast.Name(name)])):
            for line in _resizing(loop, name, (*_SHRINKING, "append", "insert")):
                yield Flaw("changed_while_looping", line, name)
        case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), [_, *more])) if len(more) < 2:
            for name in _indexed_by(counter, loop):
                is_counted = f"len({name})" in ast.unparse(function)
                may_grow = name in binds(loop) or _resizing(loop, name, ("insert", "append"))
                if is_counted and not may_grow:
                    for line in _resizing(loop, name, _SHRINKING):
                        yield Flaw("shrunk_while_indexing", line, name)


def _always_exits(block: list[ast.stmt]) -> bool:
    return any(
        isinstance(each, _EXITS)
        or (isinstance(each, ast.If) and _always_exits(each.body) and _always_exits(each.orelse))
        for each in block
    )


def _indexed_by(counter: str, loop: ast.For) -> list[str]:
    names = []
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(ast.Name(name), ast.Name(index)) if index == counter:
                names.append(name)
    return list(dict.fromkeys(names))


def _resizing(loop: ast.For, name: str, methods: tuple[str, ...]) -> list[int]:
    """The lines in a loop that change the length of a list, and do not then leave the loop."""
    lines = []
    for owner in ast.walk(loop):
        for block in (getattr(owner, "body", None), getattr(owner, "orelse", None)):
            if isinstance(block, list) and not _always_exits(block):
                simple = (each for each in block if not hasattr(each, "body"))
                lines += [each.lineno for each in simple if _resizes(each, name, methods)]
    return lines


def _resizes(statement: ast.stmt, name: str, methods: tuple[str, ...]) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(ast.Name(owner), method)) if owner == name:
                if method in methods:
                    return True
            case ast.Subscript(ast.Name(owner), ctx=ast.Del()) if owner == name:
                return "pop" in methods
    return False


def _overwritten_arguments(function: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Flaw]:
    for parameter in function.args.args:
        uses = [each for each in nodes if isinstance(each, ast.Name) and each.id == parameter.arg]
        uses.sort(key=lambda each: (each.lineno, isinstance(each.ctx, ast.Store)))
        loops = [each for each in nodes if isinstance(each, ast.For)]
        for statement in dict.fromkeys([*function.body, *loops]) if uses else ():
            match statement:
                case ast.Assign([target], source) | ast.For(target, source):
                    is_first = uses[0] in (target, *getattr(target, "elts", ()))
                    if is_first and not any(each in uses for each in ast.walk(source)):
                        yield Flaw("overwritten_argument", statement.lineno, parameter.arg)
