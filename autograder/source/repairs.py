"""The small edits that might mend a student's function, and what the student is told of each.

They are the audit's mutations and more, which the audit leaves out because they mostly crash right
code or leave it right. To add a kind, yield it below, and give it a place and words in `KINDS`.
"""

import ast
import math
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from itertools import combinations, pairwise
from typing import Any

from autograder.source.mutations import (
    OPERATORS,
    OTHER_FUNCTION,
    Mutation,
    Replacement,
    code_in,
    copy_with,
    mutations_in,
)
from autograder.source.names import assignments, binds, changes, locals_of, reads, root_name

# What a student is told of each kind. The search tries them in this order: the likeliest first, and
# last those that are many, or that can make up for a mistake somewhere else.
KINDS = {
    "undefined_name": "one of your own variables is meant in place of the undefined name",
    "in_place_result": "it uses the result of a method that changes a list and returns None",
    "unused_result": "it computes a value, which is not stored anywhere",
    "not_called": "it names a function or method, and does not call it",
    "bracket_type": "it has the wrong kind of brackets: ( ) call a function, and [ ] pick an item",
    "half_comparison": "each side of `and` or `or` needs a whole comparison of its own",
    "loop_range": "it mixes up a sequence, its length and its positions",
    "item_for_list": "it mixes up a single item and a list or tuple of items",
    "changed_while_looping": "what this loop goes over changes while it runs",
    "early_return": "this `return` is inside a loop, and ends it too early",
    "missing_return": "this value is not returned",
    "no_return_at_end": "a `return` is missing below this line, at the very end of the function",
    "returns_none": "it returns None, where a value is needed",
    "loop_setup": "it belongs just above the innermost loop that it is in",
    "loop_step": "it belongs inside the loop below it, to run in every iteration",
    "backwards": "this assignment goes the wrong way: = changes what is on its left",
    "wrong_target": "it stores a value in a variable that is never used",
    "comparison": "a comparison or condition is wrong",
    "needless_condition": "this condition should not be there",
    "indentation": "it is in the wrong block: check its indentation",
    "block_indentation": "this line and the rest of its block are indented too far",
    "branch": "it should not run every time, but only in some cases",
    "needless_else": "it should run every time, and not only under this `else`",
    "shared_rows": "it repeats one and the same list, where each needs a list of its own",
    "letter_case": "capital and small letters should count as the same there",
    "separator": "it splits only at single spaces, and not at all white space",
    "statement_order": "this statement and the next are in the wrong order",
    "wrong_end": "it works at the wrong end of the list",
    "position_for_item": "it mixes up an item and its position",
    "base_case": "it ends the recursion with the wrong value",
    "start_value": "it starts a variable from the wrong value",
    "order": "it sorts in the wrong direction",
    "sort_key": "it compares whole items, where one part of each should decide",
    "fixed_number": "it has a fixed number, where an argument is needed",
    "function": "it calls a similar function in place of the right one",
    "other_extreme": "it mixes up the smallest and the largest",
    "shared_list": "it makes a second name for the same object, where a copy is needed",
    "accumulation": "it mixes up replacing a value and adding to it",
    "off_by_one": "a position, limit or count is off by one",
    "sign": "a sign is wrong",
    "caret": "it uses ^ for a power, which in Python is **",
    "product": "it mixes up the entry-by-entry product * and the matrix product @",
    "axis": "it works along the wrong axis",
    "every_axis": "it works along the wrong axis, and a later step may do so too",
    "divisor": "it mixes up dividing by n and dividing by n - 1",
    "transpose": "a transpose is missing or too many",
    "reshaped": "it gives an array a shape that does not fit what follows",
    "grouping": "a pair of brackets is missing or in the wrong place",
    "truth_value": "it mixes up True and False",
    "index": "it takes the item at the wrong position",
    "whole_or_part": "it mixes up a whole value and one part of it",
    "slice": "it takes the wrong part of a sequence",
    "wrong_number": "a number is wrong",
    "operator": "an operator is wrong",
    "swapped": "two arguments or operands are in the wrong order",
    "missing_break": "the loop should end once this condition has been true",
    "loop_exit": "the loop stops too early or goes on too long",
    "repetition": "running it once is not enough: it has to be repeated",
    "result_type": "the value has the wrong type",
    "missing_abs": "it needs the size of a number, without its sign",
    "missing_root": "a square root is missing",
    "dropped_term": "a part of it should not be there",
    "missing_call": "one of your functions has to be applied there",
    "wrong_variable": "another of your variables is needed there",
    "extra_statement": "this statement should not be there",
}
IN_PLACE = ("append", "extend", "insert", "remove", "reverse", "sort")  # a list's, which give None

Replacements = Iterator[tuple[str, Replacement]]


_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_OTHER_COMPARISONS: dict[type, tuple[type, ...]] = {
    **dict.fromkeys(_ORDERINGS, _ORDERINGS),
    ast.In: (ast.NotIn, ast.Eq),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.Eq, ast.IsNot),
    ast.IsNot: (ast.NotEq, ast.Is),
}
_OTHER_OPERATORS: dict[type, tuple[str, type]] = {
    ast.Mult: ("product", ast.MatMult),
    ast.FloorDiv: ("operator", ast.Div),
    ast.Mod: ("operator", ast.FloorDiv),
    ast.BitXor: ("caret", ast.Pow),
    ast.Add: ("operator", ast.Mult),
}
_OTHER_METHODS = {
    "append": ("item_for_list", "extend"),
    "extend": ("item_for_list", "append"),
    "pop": ("function", "remove"),
    "remove": ("function", "pop"),
    "max": ("function", "maximum"),
    "min": ("function", "minimum"),
    "log10": ("function", "log"),
    "mean": ("function", "median"),
    "median": ("function", "mean"),
    "std": ("function", "var"),
    "var": ("function", "std"),
}
_REDUCTIONS = ("sum", "mean", "max", "min", "std", "var", "argmax", "argmin", "any", "all")
_TEXT_METHODS = ("lower", "upper", "strip", "split", "isalpha", "isalnum", "isdigit", "isspace")
_MAX_SLIPPED_NUMBER = 20
_LOOPS = (ast.For, ast.While)


def repairs_in(
    code: ast.FunctionDef, known: Collection[str], helpers: Collection[str]
) -> list[Mutation]:
    """Every mutation that might mend a function, the likeliest first.

    `known` has the names that are defined outside it. `helpers` has those among them of the
    student's functions with one parameter.
    """
    own = locals_of(code)
    nodes = list(code_in(code))
    names = [each for each in nodes if isinstance(each, ast.Name)]
    own |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    own |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    variables = sorted(own - {"_"})
    found = [each for each in mutations_in(code) if not _changes_large_number(each)]
    for node in nodes:
        others = _of_statement(node) if isinstance(node, ast.stmt) else _of_expression(node)
        found += [Mutation(kind, node, replacement) for kind, replacement in others]
        if isinstance(node, ast.BinOp | ast.Call) and not _is_list(node):
            found += [Mutation("missing_call", node, _call(each, node)) for each in helpers]
        if isinstance(node, ast.For | ast.While | ast.If):
            found += _moved_out(node)
        if isinstance(node, ast.Return) and not node.value:
            found += [Mutation("returns_none", node, ast.Return(_name(n))) for n in variables]
        if isinstance(node, _LOOPS):
            exits = (each for each in ast.walk(node) if isinstance(each, ast.Return))
            found += [Mutation("early_return", each, ast.Pass()) for each in exits]
        if isinstance(node, ast.For):
            found += [Mutation("loop_range", each, each.slice) for each in items_as_positions(node)]
    for node in (code, *nodes):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(block, list):
                found += _moved_in(node, block)
    found += _with_return(code, variables)
    found += _other_names(code, names, variables, known)
    found += _other_targets(nodes, names, variables)
    found += _with_parameters(code, nodes)
    found += _with_other_axis(code, nodes)
    found += _in_recursion(code, nodes)
    found += _items_for_positions(nodes)
    found += _other_start_values(nodes)
    found += _methods_called(nodes)
    found += _other_extreme(code, names)
    ranks = {kind: rank for rank, kind in enumerate(KINDS)}
    starts = {value for each in code.body for _, value in assignments(each)}
    ranges = (
        each for each in nodes if isinstance(each, ast.Call) and root_name(each.func) == "range"
    )
    limits = {node for each in ranges for node in ast.walk(each) if isinstance(node, ast.BinOp)}
    named = (_named_exactly(each, starts) for each in found)
    # Such a limit mostly passes by running far over the end.
    named = (
        n for n in named if not (n.node in limits and n.kind in ("sign", "swapped", "operator"))
    )
    return sorted(named, key=lambda each: ranks[each.kind])


def types_as_lists(code: ast.AST) -> Iterator[ast.Name]:
    """Each `list` in `list[0]` or `for item in list`, where a variable is meant."""
    for node in ast.walk(code):
        match node:
            case (
                ast.Subscript(ast.Name("list") as name, ast.Constant(int()) | ast.Slice())
                | ast.For(iter=ast.Name("list") as name)
                | ast.Call(ast.Name("len"), [ast.Name("list") as name])
            ):
                yield name


def _changes_large_number(mutation: Mutation) -> bool:
    """Nobody writes 100 for 101, so such a change could only mend an answer by luck."""
    number = getattr(mutation.node, "value", 0) if mutation.kind == "wrong_number" else 0
    return abs(number) > _MAX_SLIPPED_NUMBER


def _is_list(node: ast.expr) -> bool:
    """Whether an expression is a list that is written out, or such a list repeated."""
    return isinstance(node.left if isinstance(node, ast.BinOp) else node, ast.List)


def items_as_positions(loop: ast.For) -> Iterator[ast.Subscript]:
    """Each `items[x]` in a loop `for x in items`."""
    wanted = ast.unparse(loop.iter), ast.unparse(loop.target)
    for node in ast.walk(loop) if isinstance(loop.iter, ast.Name) else ():
        match node:
            case ast.Subscript(ast.Name(items), ast.Name(item)) if (items, item) == wanted:
                yield node


def _named_exactly(mutation: Mutation, starts: set[ast.expr]) -> Mutation:
    """Give a mutation the kind that a student knows it by, as "off by one" for dropping a `+ 1`."""
    match mutation:
        case Mutation("wrong_number", node) if node in starts:
            return mutation._replace(kind="start_value")
        case Mutation("sign", ast.BinOp(ast.Call(ast.Name("len")), right=ast.Constant(1))):
            return mutation._replace(kind="off_by_one")
        case Mutation("dropped_term", ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)), new):
            return mutation._replace(kind="off_by_one") if new is left else mutation
    return mutation


def _of_statement(node: ast.stmt) -> Replacements:
    if isinstance(node, ast.Expr | ast.Assign | ast.Return) and type(node.value) is ast.Attribute:
        yield "not_called", copy_with(node, value=ast.Call(node.value, [], []))
        yield "dropped_term", copy_with(node, value=node.value.value)
    match node:
        case ast.Expr(ast.Constant()):
            return
        case ast.Expr(value):
            yield from _of_bare_expression(value)
            yield "extra_statement", ast.Pass()
        case ast.Assign([ast.Name(name) as target], value):
            yield "accumulation", ast.AugAssign(target, ast.Add(), value)
            if isinstance(value, ast.Name):
                copied = ast.Call(ast.Attribute(value, "copy", ast.Load()), [], [])
                yield "shared_list", copy_with(node, value=copied)
                yield "backwards", ast.Assign([copy_with(value, ctx=ast.Store())], _name(name))
            yield "extra_statement", ast.Assign([target], _name(name))
        case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
            yield "accumulation", ast.AugAssign(target, ast.Add(), value)
        case ast.AugAssign(target, _, value):
            yield "accumulation", ast.Assign([target], value)
            yield "item_for_list", copy_with(node, value=ast.List([value], ast.Load()))
            yield "item_for_list", copy_with(node, value=ast.Tuple([value], ast.Load()))
        case ast.For(iter=items):
            yield "changed_while_looping", copy_with(node, iter=_call("list", items))
            yield "loop_range", copy_with(node, iter=_call("range", items))
            indexed = [each for each in ast.walk(node) if isinstance(each, ast.Subscript)]
            if any(binds(node.target) & reads(each.slice) for each in indexed):
                yield "loop_range", copy_with(node, iter=_call("range", _call("len", items)))
            if changes(node) & reads(items):  # one pass of many
                yield "repetition", ast.For(ast.Name("_", ast.Store()), items, [node], [])
        case ast.If(test, body):
            yield "comparison", copy_with(node, test=ast.UnaryOp(ast.Not(), test))
            if not isinstance(body[-1], ast.Return | ast.Break | ast.Continue):
                if not node.orelse:
                    yield "needless_condition", body
                if not node.orelse and isinstance(test, ast.Compare):
                    yield "repetition", ast.While(test, body, [])
                yield "missing_break", copy_with(node, body=[*body, ast.Break()])
        case ast.Break():
            yield "loop_exit", ast.Continue()
        case ast.Continue():
            yield "loop_exit", ast.Break()
        case ast.Return(None | ast.Constant(None)):
            for plain in (ast.Constant(False), ast.Constant(0), ast.List([], ast.Load())):
                yield "returns_none", copy_with(node, value=plain)
        case ast.Return(ast.expr() as value):
            yield from (("off_by_one", copy_with(node, value=each)) for each in _one_off(value))
            for kind in ("list", "tuple"):
                yield "result_type", copy_with(node, value=_call(kind, value))
            yield "extra_statement", ast.Pass()


def _of_bare_expression(value: ast.expr) -> Replacements:
    """An expression on a line of its own may be meant to be returned, stored or called."""
    match value:
        case ast.Call(ast.Name("print"), [printed]):
            yield "missing_return", ast.Return(printed)
        case ast.Call(ast.Attribute(owner, method)) if method in IN_PLACE and not _is_numpy(owner):
            pass
        case ast.Compare(ast.Name() | ast.Subscript() as left, [ast.Eq()], [right]):
            yield "unused_result", ast.Assign([copy_with(left, ctx=ast.Store())], right)
        case _:
            yield "missing_return", ast.Return(value)
            for name in _operands_of(value):
                yield "unused_result", ast.Assign([ast.Name(name, ast.Store())], value)


def _is_numpy(node: ast.expr) -> bool:
    return root_name(node) in ("np", "numpy")


def _operands_of(value: ast.expr) -> list[str]:
    match value:
        case ast.Call(ast.Attribute(owner), arguments):
            parts = [owner, *arguments[:1]]
        case ast.Call(args=[first, *_]) | ast.BinOp(left=first) | ast.Subscript(value=first):
            parts = [first]
        case _:
            parts = []
    return list(filter(None, map(root_name, parts)))


def _of_expression(node: ast.AST) -> Replacements:
    match node:
        case ast.Compare():
            yield from _of_comparison(node)
        case ast.BoolOp(values=[ast.Compare(comparators=[_]) as first, *others]):
            if not any(isinstance(each, ast.Compare) for each in others):
                whole = [copy_with(first, comparators=[each]) for each in others]
                yield "half_comparison", copy_with(node, values=[first, *whole])
        case ast.BinOp():
            yield from _of_operation(node)
        case ast.Call():
            yield from _of_call(node)
        case ast.Subscript(owner, ast.Slice() as part):
            for end in ("lower", "upper"):
                for bound in _one_off(getattr(part, end)):
                    yield "off_by_one", copy_with(node, slice=copy_with(part, **{end: bound}))
            yield (
                "slice",
                copy_with(node, slice=copy_with(part, lower=part.upper, upper=part.lower)),
            )
            yield "dropped_term", owner
        case ast.Subscript(owner, ast.Tuple([ast.Slice(), last])) if _is_new_axis(last):
            yield "reshaped", owner
        case ast.Subscript(_, ast.Tuple(indices) as index):
            for changed in _each_one_off(indices):
                yield "off_by_one", copy_with(node, slice=copy_with(index, elts=changed))
        case ast.Subscript(owner, index):
            yield "bracket_type", ast.Call(owner, [index], [])
            yield "whole_or_part", owner
            if isinstance(index, ast.Constant) and index.value in (0, 1):
                yield "index", copy_with(node, slice=ast.Constant(1 - index.value))
            if isinstance(index, ast.Name):
                yield "slice", copy_with(node, slice=ast.Slice(None, index, None))
            yield from (("off_by_one", copy_with(node, slice=each)) for each in _one_off(index))
        case ast.Attribute(attr=name) if name in _OTHER_METHODS:
            kind, other = _OTHER_METHODS[name]
            yield kind, copy_with(node, attr=other)
        case ast.List([item]):
            yield "item_for_list", item
        case ast.Tuple(items, ast.Load()) if len(items) < 2:
            yield "result_type", ast.List(items, ast.Load())
        case ast.Tuple([first, second]) | ast.List([first, second]):
            yield "swapped", copy_with(node, elts=[second, first])
        case ast.keyword("axis", ast.Constant(0 | 1 as axis)):
            yield "axis", copy_with(node, value=ast.Constant(1 - axis))
        case ast.keyword("ddof", ast.Constant(0 | 1 as ddof)):
            yield "divisor", copy_with(node, value=ast.Constant(1 - ddof))
        case ast.keyword("reverse" | "ascending", value):
            yield "order", copy_with(node, value=ast.UnaryOp(ast.Not(), value))


def _is_new_axis(node: ast.expr) -> bool:
    return ast.unparse(node).endswith(("None", "newaxis"))


def _one_off(value: ast.expr | None) -> list[ast.expr]:
    """One more and one less. A constant has its own mutations."""
    if isinstance(value, ast.Name | ast.BinOp | ast.Call | ast.UnaryOp):
        return [ast.BinOp(value, sign, ast.Constant(1)) for sign in (ast.Add(), ast.Sub())]
    return []


def _each_one_off(values: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for position, value in enumerate(values):
        yield from ([*values[:position], n, *values[position + 1 :]] for n in _one_off(value))


def _of_comparison(node: ast.Compare) -> Replacements:
    for position, operator in enumerate(node.ops):
        shared = OPERATORS.get(type(operator), []) if position == 0 else []
        for other in _OTHER_COMPARISONS[type(operator)]:
            if other not in (type(operator), *shared):
                operators = [*node.ops[:position], other(), *node.ops[position + 1 :]]
                yield "comparison", copy_with(node, ops=operators)
    left, right, *rest = node.left, *node.comparators
    if rest:
        return
    if isinstance(left, ast.Call | ast.BinOp) and isinstance(node.ops[0], _ORDERINGS[:4]):
        yield "missing_abs", copy_with(node, left=_call("abs", left))
    if isinstance(right, ast.Constant) and type(right.value) is int and right.value > 1:
        yield "wrong_number", copy_with(node, comparators=[ast.Constant(0)])
    if isinstance(right, ast.Call | ast.BinOp):
        yield from (("off_by_one", copy_with(node, comparators=[each])) for each in _one_off(right))
    if isinstance(left, ast.Name | ast.Subscript) and isinstance(right, ast.Name | ast.Subscript):
        for index in (0, 1):
            one, two = (ast.Subscript(x, ast.Constant(index), ast.Load()) for x in (left, right))
            yield "whole_or_part", copy_with(node, left=one)
            yield "whole_or_part", copy_with(node, comparators=[two])
            yield "sort_key", copy_with(node, left=one, comparators=[two])


def _of_operation(node: ast.BinOp) -> Replacements:
    left, right = node.left, node.right
    if other := _OTHER_OPERATORS.get(type(node.op)):
        yield other[0], copy_with(node, op=other[1]())
    if isinstance(node.op, ast.Mult) and isinstance(right, ast.Constant) and right.value in (2, 3):
        yield "operator", copy_with(node, op=ast.Pow())
    match node:
        case ast.BinOp(ast.List([row]), ast.Mult(), count) if _is_list(row):
            yield "shared_rows", ast.ListComp(row, [_for_each("_", _call("range", count))])
    if not isinstance(node.op, ast.Mult | ast.Pow):
        yield "swapped", copy_with(node, left=right, right=left)
    for side, operand in (("left", left), ("right", right)):
        if isinstance(node.op, ast.MatMult):
            yield "transpose", copy_with(node, **{side: ast.Attribute(operand, "T", ast.Load())})
        elif isinstance(node.op, ast.Div) and not isinstance(operand, ast.Constant):
            root = ast.BinOp(operand, ast.Pow(), ast.Constant(0.5))
            yield "missing_root", copy_with(node, **{side: root})
        elif isinstance(node.op, ast.Add) and isinstance(operand, ast.Name | ast.Subscript):
            yield "item_for_list", copy_with(node, **{side: ast.List([operand], ast.Load())})
            yield "item_for_list", copy_with(node, **{side: ast.Tuple([operand], ast.Load())})
    # a + b * c becomes (a + b) * c, and the other way round.
    for inner, side, far in ((left, "left", "right"), (right, "right", "left")):
        if isinstance(inner, ast.BinOp):
            yield (
                "grouping",
                copy_with(inner, **{far: copy_with(node, **{side: getattr(inner, far)})}),
            )
    match left:
        case ast.BinOp(right=ast.BinOp() as inner):  # a - b * c + d becomes a - b * (c + d)
            yield (
                "grouping",
                copy_with(left, right=copy_with(inner, right=copy_with(node, left=inner.right))),
            )
        case ast.Call(args=[argument]):
            yield "grouping", copy_with(left, args=[copy_with(node, left=argument)])


def _of_call(call: ast.Call) -> Replacements:
    function, arguments = call.func, call.args
    name = function.attr if isinstance(function, ast.Attribute) else root_name(function)
    keywords = {each.arg for each in call.keywords}

    def with_keyword(keyword: str, value: object) -> ast.Call:
        added = ast.keyword(keyword, ast.parse(str(value), mode="eval").body)
        return ast.Call(function, arguments, [*call.keywords, added])

    if isinstance(function, ast.Attribute) and name in IN_PLACE:
        yield "in_place_result", ast.BoolOp(ast.Or(), [call, changed_by(call)])
    if isinstance(function, ast.Attribute):
        yield from _of_method(call, function)
    if isinstance(function, ast.Attribute) and name == "reshape":
        yield "reshaped", function.value
    if name in ("sort", "sorted") and "reverse" not in keywords:
        yield "order", with_keyword("reverse", True)
    is_builtin = isinstance(function, ast.Name) and name in ("sorted", "min", "max")
    if (is_builtin or name == "sort") and "key" not in keywords:
        yield from (("sort_key", with_keyword("key", f"lambda x: x[{n}]")) for n in (0, 1))
    if name in _REDUCTIONS and isinstance(function, ast.Attribute) and "axis" not in keywords:
        yield from (("axis", with_keyword("axis", axis)) for axis in (0, 1))
    if name in ("range", "arange", "linspace", "insert", "pop"):
        yield from (("off_by_one", copy_with(call, args=each)) for each in _each_one_off(arguments))
    if name in ("std", "var") and "ddof" not in keywords:
        yield from (("divisor", with_keyword("ddof", each)) for each in (0, 1))
    if name in ("any", "all") and isinstance(function, ast.Name):
        yield "function", copy_with(call, func=_name(OTHER_FUNCTION[name]))
    for position, (first, second) in enumerate(pairwise(arguments)):
        swapped = [*arguments[:position], second, first, *arguments[position + 2 :]]
        yield "swapped", copy_with(call, args=swapped)
    if len(arguments) != 1 or name == "print":
        return
    (argument,) = arguments
    yield "bracket_type", ast.Subscript(function, argument, ast.Load())
    if name == "range":
        yield "loop_range", copy_with(call, args=[_call("len", argument)])
    elif name not in IN_PLACE:
        yield "dropped_term", argument
    if name != "len" and not isinstance(function, ast.Name) and name not in IN_PLACE:
        yield "sign", copy_with(call, args=[ast.UnaryOp(ast.USub(), argument)])
        yield "sign", ast.UnaryOp(ast.USub(), call)
    if isinstance(argument, ast.BinOp):  # f(a + b) becomes f(a) + b
        yield "grouping", copy_with(argument, left=copy_with(call, args=[argument.left]))


def changed_by(call: ast.Call) -> ast.expr:
    """The list that a call such as `items.sort()` or `list.sort(items)` changes."""
    match call:
        case ast.Call(ast.Attribute(ast.Name("list"), "sort" | "reverse"), [items]):
            return items
    return getattr(call.func, "value", call.func)


def _of_method(call: ast.Call, method: ast.Attribute) -> Replacements:
    match method.attr, call.args:
        case "pop", []:
            yield "wrong_end", copy_with(call, args=[ast.Constant(0)])
        case "pop", [ast.Constant(0)]:
            yield "wrong_end", copy_with(call, args=[])
        case "pop", [item]:
            position = ast.Call(copy_with(method, attr="index"), [item], [])
            yield "position_for_item", copy_with(call, args=[position])
        case "insert", [ast.Constant(0), item]:
            yield "wrong_end", ast.Call(copy_with(method, attr="append"), [item], [])
        case "append", [ast.Name() as number]:
            yield "sign", copy_with(call, args=[ast.UnaryOp(ast.USub(), number)])
        case "split", [ast.Constant(" ")]:
            yield "separator", copy_with(call, args=[])
        case "fromkeys", [keys, ast.List() as empty]:
            yield "shared_rows", ast.DictComp(_name("_"), empty, [_for_each("_", keys)])


def _moved_out(node: ast.For | ast.While | ast.If) -> Iterator[Mutation]:
    """The last statements of a block go after it, or an assignment in a loop goes before it."""
    *rest, last = node.body
    is_loop = isinstance(node, _LOOPS)
    if rest:
        kind = "early_return" if is_loop and isinstance(last, ast.Return) else "indentation"
        yield Mutation(kind, node, [copy_with(node, body=rest), last], last.lineno)
    for cut in range(1, len(rest))[-2:]:
        outside = [copy_with(node, body=node.body[:cut]), *node.body[cut:]]
        yield Mutation("block_indentation", node, outside, node.body[cut].lineno)
    match node:
        case ast.If(orelse=[only]) if not isinstance(only, (ast.If, ast.Return)):
            yield Mutation("needless_else", node, [copy_with(node, orelse=[]), only], only.lineno)
    if len(node.orelse) > 1:
        *kept, moved = node.orelse
        yield Mutation("indentation", node, [copy_with(node, orelse=kept), moved], moved.lineno)
    for each in rest if is_loop else ():
        if isinstance(each, ast.Assign):
            others = [statement for statement in node.body if statement is not each]
            yield Mutation("loop_setup", node, [each, copy_with(node, body=others)], each.lineno)
    if is_loop and (split := _without_else(last)):
        branches, otherwise = split
        kind = "early_return" if isinstance(otherwise[-1], ast.Return) else "indentation"
        loop = copy_with(node, body=[*rest, branches], orelse=otherwise)
        yield Mutation(kind, node, loop, otherwise[-1].lineno)


def _without_else(node: ast.stmt) -> tuple[ast.If, list[ast.stmt]] | None:
    """An `if` without its last `else`, and the statements of that."""
    match node:
        case ast.If(orelse=[ast.If() as further]):
            split = _without_else(further)
            return (copy_with(node, orelse=[split[0]]), split[1]) if split else None
        case ast.If(orelse=[_, *_] as otherwise):
            return copy_with(node, orelse=[]), otherwise
    return None


def _moved_in(owner: ast.AST, block: list[ast.stmt]) -> Iterator[Mutation]:
    """A statement goes into the block above it, or an assignment into the loop below it."""
    field = "body" if block is getattr(owner, "body", None) else "orelse"

    def moving(moved: ast.stmt, into: ast.stmt, kind: str, **fields: object) -> Mutation:
        rest = [copy_with(into, **fields) if n is into else n for n in block if n is not moved]
        return Mutation(kind, owner, copy_with(owner, **{field: rest}), moved.lineno)

    for above, below in pairwise(block):
        is_simple = isinstance(above, ast.Assign | ast.AugAssign | ast.Expr)
        if is_simple and (_affects(above, below) or _affects(below, above)):
            swapped = [{above: below, below: above}.get(each, each) for each in block]
            yield Mutation(
                "statement_order", owner, copy_with(owner, **{field: swapped}), above.lineno
            )
        is_plain = not (isinstance(below, ast.Return) or hasattr(below, "body"))
        if isinstance(above, ast.For | ast.While | ast.If) and is_plain:
            yield moving(below, above, "indentation", body=[*above.body, below])
            if isinstance(above, ast.If) and not above.orelse:
                yield moving(below, above, "branch", orelse=[below])
    for above, below in combinations(block, 2):
        if isinstance(above, ast.Assign) and isinstance(below, _LOOPS):
            yield moving(above, below, "loop_step", body=[above, *below.body])


def _affects(one: ast.stmt, other: ast.stmt) -> bool:
    """Whether a simple statement changes a variable that another reads, but for setting it up."""
    if hasattr(one, "body") or isinstance(one, ast.Return):
        return False
    return bool((changes(one) | (binds(one) & reads(one))) & reads(other))


def _with_parameters(code: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Mutation]:
    """A parameter stands in place of a number, or is put into small letters."""
    parameters = [each.arg for each in code.args.args]
    read = {each.id for each in nodes if isinstance(each, ast.Name)}
    texts = (each for each in nodes if isinstance(each, ast.Constant) and type(each.value) is str)
    is_on_text = any(getattr(each, "attr", "") in _TEXT_METHODS for each in nodes) or any(
        each.value != ast.get_docstring(code, clean=False) for each in texts
    )
    for node in nodes:
        match node:
            case ast.Constant(int(number)):
                for name in (each for each in parameters if number > 1 or each not in read):
                    yield Mutation("fixed_number", node, _name(name))
            case ast.Name(name, ast.Load()) if is_on_text and name in parameters:
                lowered = ast.Call(ast.Attribute(node, "lower", ast.Load()), [], [])
                yield Mutation("letter_case", node, lowered)


def _methods_called(nodes: list[ast.AST]) -> Iterator[Mutation]:
    called = {each.func for each in nodes if isinstance(each, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in _TEXT_METHODS and node not in called:
            yield Mutation("not_called", node, ast.Call(node, [], []))


def _other_extreme(code: ast.FunctionDef, names: list[ast.Name]) -> Iterator[Mutation]:
    """Every `min` becomes `max`, or the other way round."""
    for old in ("min", "max"):
        uses = [each for each in names if each.id == old]
        if len(uses) > 1 and old not in locals_of(code):
            renamed = {each: copy_with(each, id=OTHER_FUNCTION[old]) for each in uses}
            yield Mutation("other_extreme", code, _replaced(code, renamed), uses[0].lineno)


def _with_other_axis(code: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Mutation]:
    """Every sum, mean, maximum and the like works along one axis, and keeps it."""
    calls = [each for each in nodes if isinstance(each, ast.Call)]
    reductions = [each for each in calls if getattr(each.func, "attr", "") in _REDUCTIONS]
    for axis in (0, 1) if reductions else ():
        values = {"axis": axis, "keepdims": True}
        keywords = [ast.keyword(name, ast.Constant(value)) for name, value in values.items()]
        changed = {
            each: copy_with(
                each, keywords=[n for n in each.keywords if n.arg not in values] + keywords
            )
            for each in reductions
        }
        yield from (Mutation("axis", *each) for each in changed.items())
        if len(changed) > 1:
            yield Mutation("every_axis", code, _replaced(code, changed), reductions[0].lineno)


def _in_recursion(code: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Mutation]:
    """A recursive call gets one more or less, or a base case returns a list that is not empty."""
    own = {each.name for each in (code, *nodes) if isinstance(each, ast.FunctionDef)}
    calls = [each for each in nodes if isinstance(each, ast.Call) and root_name(each.func) in own]
    for call in calls:
        for changed in _each_one_off(call.args):
            yield Mutation("off_by_one", call, copy_with(call, args=changed))
    for node in nodes if calls else ():
        match node:
            case ast.Return(ast.List([]) as empty):
                for item in (empty, *(_name(each.arg) for each in code.args.args)):
                    yield Mutation("base_case", node, ast.Return(ast.List([item], ast.Load())))


def _items_for_positions(nodes: list[ast.AST]) -> Iterator[Mutation]:
    """A variable that indexes a list is stored or returned, and the item there is meant."""
    lists: dict[str, dict[str, None]] = {}  # by the variable
    for node in nodes:
        match node:
            case ast.Subscript(ast.Name(items), ast.Name(position)):
                lists.setdefault(position, {})[items] = None
    for node in nodes:
        match node:
            case (
                ast.Call(ast.Attribute(), [*_, ast.Name() as name])
                | ast.List([ast.Name() as name])
                | ast.Assign(value=ast.Name() as name)
                | ast.AugAssign(value=ast.Name() as name)
                | ast.Return(ast.Name() as name)
            ):
                for items in lists.get(name.id, ()):
                    item = ast.Subscript(_name(items), name, ast.Load())
                    yield Mutation("position_for_item", name, item)


def _other_start_values(nodes: list[ast.AST]) -> Iterator[Mutation]:
    """A variable that items are compared with starts below or above all of them."""
    compared = {name for n in nodes if isinstance(n, ast.Compare) for name in reads(n)}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(int() | float()) as start):
                for limit in (-math.inf, math.inf) if name in compared else ():
                    yield Mutation("start_value", start, ast.Constant(limit))


def _with_return(function: ast.FunctionDef, variables: list[str]) -> Iterator[Mutation]:
    """The function ends by returning a variable, the length of an argument, or a truth value."""
    body = list(function.body)
    while len(body) > 1 and _does_nothing(body[-1]):
        body.pop()
    if isinstance(body[-1], ast.Return):
        return
    values: list[ast.expr] = [*map(_name, variables), ast.Constant(False), ast.Constant(True)]
    values += [_call("len", _name(each.arg)) for each in function.args.args]
    for value in values:
        ending = copy_with(function, body=[*body, ast.Return(value)])
        yield Mutation("no_return_at_end", function, ending, body[-1].end_lineno or 0)


def _does_nothing(node: ast.stmt) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None):
            return True
    return False


def _other_names(
    code: ast.AST, names: list[ast.Name], variables: list[str], known: Collection[str]
) -> Iterator[Mutation]:
    """One use of a variable reads another, or every use of an undefined name does."""
    undefined: dict[str, int] = {}
    types = set(types_as_lists(code))
    loops = (each for each in ast.walk(code) if isinstance(each, ast.While))
    # A condition that the loop cannot change would mend it only by luck.
    allowed = {each.test: binds(each) | changes(each) for each in loops}
    for name in names:
        if name.id not in variables and (name.id not in known or name in types):
            undefined.setdefault(name.id, name.lineno)
        elif isinstance(name.ctx, ast.Load) and name.id in variables:
            for other in variables:
                if other != name.id and other in allowed.get(name, variables):
                    yield Mutation("wrong_variable", name, copy_with(name, id=other))
    for old, line in undefined.items():
        for new in get_close_matches(old, variables, len(variables) + 1, 0):  # the closest first
            renamed = {each: copy_with(each, id=new) for each in names if each.id == old}
            yield Mutation("undefined_name", code, _replaced(code, renamed), line)


def _other_targets(
    nodes: list[ast.AST], names: list[ast.Name], variables: list[str]
) -> Iterator[Mutation]:
    """A value that is never read goes into a variable that is."""
    read = sorted({each.id for each in names if isinstance(each.ctx, ast.Load)} & {*variables})
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name) as target]) if name not in read:
                yield from (Mutation("wrong_target", target, copy_with(target, id=n)) for n in read)
                for each in (n for n in nodes if isinstance(n, ast.Attribute) and n.attr == name):
                    yield Mutation("wrong_target", target, copy_with(each, ctx=ast.Store()))


def _replaced(node: Any, new: Mapping[Any, ast.AST]) -> Any:
    """A copy of a tree, with several of its nodes replaced."""
    if isinstance(node, list):
        return [_replaced(each, new) for each in node]
    if not (isinstance(node, ast.AST) and node._fields):
        return node
    fields = {name: _replaced(each, new) for name, each in ast.iter_fields(node)}
    return new.get(node) or copy_with(node, **fields)


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_name(function), list(arguments), [])


def _for_each(name: str, items: ast.expr) -> ast.comprehension:
    return ast.comprehension(ast.Name(name, ast.Store()), items, [], 0)
