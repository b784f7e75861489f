"""Edits to one expression: a comparison, an operation, a call or a subscript."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from autograder.source.mutations import (
    OPERATORS,
    OTHER_FUNCTION,
    Replacement,
    copy_with,
)
from autograder.source.names import root_name

IN_PLACE = ("append", "extend", "insert", "remove", "reverse", "sort")  # a list's, which give None
REDUCTIONS = ("sum", "mean", "max", "min", "std", "var", "argmax", "argmin", "any", "all")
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


def of_expression(node: ast.AST) -> Replacements:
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
                for bound in one_off(getattr(part, end)):
                    yield "off_by_one", copy_with(node, slice=copy_with(part, **{end: bound}))
            yield (
                "slice",
                copy_with(node, slice=copy_with(part, lower=part.upper, upper=part.lower)),
            )
            yield "dropped_term", owner
        case ast.Subscript(owner, ast.Tuple([ast.Slice(), last])) if _is_new_axis(last):
            yield "reshaped", owner
        case ast.Subscript(_, ast.Tuple(indices) as index):
            for changed in each_one_off(indices):
                yield "off_by_one", copy_with(node, slice=copy_with(index, elts=changed))
        case ast.Subscript(owner, index):
            yield "bracket_type", ast.Call(owner, [index], [])
            yield "part_for_whole", owner
            if isinstance(index, ast.Constant) and index.value in (0, 1, 2):
                for position in {0, 1} - {index.value}:
                    yield "index", copy_with(node, slice=ast.Constant(position))
            if isinstance(index, ast.Name):
                yield "slice", copy_with(node, slice=ast.Slice(None, index, None))
            yield from (("off_by_one", copy_with(node, slice=each)) for each in one_off(index))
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


def one_off(value: ast.expr | None) -> list[ast.expr]:
    """One more and one less. A constant has its own mutations."""
    if isinstance(value, ast.Name | ast.BinOp | ast.Call | ast.UnaryOp):
        return [ast.BinOp(value, sign, ast.Constant(1)) for sign in (ast.Add(), ast.Sub())]
    return []


def each_one_off(values: list[ast.expr]) -> Iterator[list[ast.expr]]:
    for position, value in enumerate(values):
        yield from ([*values[:position], n, *values[position + 1 :]] for n in one_off(value))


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
        yield "missing_abs", copy_with(node, left=call_node("abs", left))
    if isinstance(right, ast.Constant) and type(right.value) is int and right.value > 1:
        yield "wrong_number", copy_with(node, comparators=[ast.Constant(0)])
        yield "comparison", ast.Compare(left, [ast.Eq()], [ast.Constant(right.value - 1)])
    if isinstance(right, ast.Call | ast.BinOp):
        yield from (("off_by_one", copy_with(node, comparators=[each])) for each in one_off(right))
    if isinstance(left, ast.Name | ast.Subscript) and isinstance(right, ast.Name | ast.Subscript):
        for index in (0, 1):
            one, two = (ast.Subscript(x, ast.Constant(index), ast.Load()) for x in (left, right))
            yield "whole_for_part", copy_with(node, left=one)
            yield "whole_for_part", copy_with(node, comparators=[two])
            yield "sort_key", copy_with(node, left=one, comparators=[two])


def _of_operation(node: ast.BinOp) -> Replacements:
    left, right = node.left, node.right
    if other := _OTHER_OPERATORS.get(type(node.op)):
        yield other[0], copy_with(node, op=other[1]())
    if isinstance(node.op, ast.Mult) and isinstance(right, ast.Constant) and right.value in (2, 3):
        yield "operator", copy_with(node, op=ast.Pow())
    match node:
        case ast.BinOp(ast.List([row]), ast.Mult(), count) if is_list_display(row):
            yield "shared_rows", ast.ListComp(row, [for_each("_", call_node("range", count))])
        case ast.BinOp(_, ast.Add() | ast.Sub(), ast.Constant(1 | 3 as number)):
            yield "wrong_number", copy_with(node, right=ast.Constant(4 - number))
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


def is_list_display(node: ast.expr) -> bool:
    """Whether an expression is a list that is written out, or such a list repeated."""
    return isinstance(node.left if isinstance(node, ast.BinOp) else node, ast.List)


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
    if name in REDUCTIONS and isinstance(function, ast.Attribute) and "axis" not in keywords:
        yield from (("axis", with_keyword("axis", axis)) for axis in (0, 1))
    if name in ("range", "arange", "linspace", "insert", "pop"):
        yield from (("off_by_one", copy_with(call, args=each)) for each in each_one_off(arguments))
    if name in ("std", "var") and "ddof" not in keywords:
        yield from (("divisor", with_keyword("ddof", each)) for each in (0, 1))
    if name in ("any", "all") and isinstance(function, ast.Name):
        yield "function", copy_with(call, func=name_node(OTHER_FUNCTION[name]))
    for position, (first, second) in enumerate(pairwise(arguments)):
        swapped = [*arguments[:position], second, first, *arguments[position + 2 :]]
        yield "swapped", copy_with(call, args=swapped)
    if len(arguments) != 1 or name == "print":
        return
    (argument,) = arguments
    yield "bracket_type", ast.Subscript(function, argument, ast.Load())
    if name == "set":
        yield "set_order", copy_with(call, func=ast.parse("dict.fromkeys", mode="eval").body)
    if name == "range":
        yield "loop_range", copy_with(call, args=[call_node("len", argument)])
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
            yield "shared_rows", ast.DictComp(name_node("_"), empty, [for_each("_", keys)])


def name_node(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def call_node(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(name_node(function), list(arguments), [])


def for_each(name: str, items: ast.expr) -> ast.comprehension:
    return ast.comprehension(ast.Name(name, ast.Store()), items, [], 0)
