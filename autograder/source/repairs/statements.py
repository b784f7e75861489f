"""Edits to one statement, or to its place among the others."""

import ast
from collections.abc import Iterator
from itertools import combinations, pairwise

from autograder.source.mutations import (
    Mutation,
    copy_with,
)
from autograder.source.names import binds, changes, reads, root_name
from autograder.source.repairs.expressions import (
    IN_PLACE,
    Replacements,
    call_node,
    name_node,
    one_off,
)

LOOPS = (ast.For, ast.While)


def of_statement(node: ast.stmt) -> Replacements:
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
                yield "backwards", ast.Assign([copy_with(value, ctx=ast.Store())], name_node(name))
            yield "extra_statement", ast.Assign([target], name_node(name))
        case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
            yield "accumulation", ast.AugAssign(target, ast.Add(), value)
        case ast.AugAssign(target, _, value):
            yield "accumulation", ast.Assign([target], value)
            is_wrapped = len(getattr(value, "elts", ())) == 1
            for sequence in () if is_wrapped else (ast.List, ast.Tuple):
                yield "item_for_list", copy_with(node, value=sequence([value], ast.Load()))
        case ast.For(iter=items):
            yield "changed_while_looping", copy_with(node, iter=call_node("list", items))
            yield "loop_range", copy_with(node, iter=call_node("range", items))
            indexed = [each for each in ast.walk(node) if isinstance(each, ast.Subscript)]
            if any(binds(node.target) & reads(each.slice) for each in indexed):
                yield (
                    "loop_range",
                    copy_with(node, iter=call_node("range", call_node("len", items))),
                )
            stored = {root_name(each) for each in indexed if isinstance(each.ctx, ast.Store)}
            is_one_pass = sum(isinstance(each, LOOPS) for each in ast.walk(node)) == 1
            if is_one_pass and stored & reads(items):
                yield "repetition", ast.For(ast.Name("_", ast.Store()), items, [node], [])
        case ast.If(test, body):
            if isinstance(body[-1], ast.Return):
                yield "needless_case", node.orelse or ast.Pass()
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
            for plain in (*map(ast.Constant, (False, 0, 1)), ast.List([], ast.Load())):
                yield "returns_none", copy_with(node, value=plain)
        case ast.Return(ast.expr() as value):
            yield from (("off_by_one", copy_with(node, value=each)) for each in one_off(value))
            for kind in ("list", "tuple"):
                yield "result_type", copy_with(node, value=call_node(kind, value))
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


def moved_out(node: ast.For | ast.While | ast.If) -> Iterator[Mutation]:
    """The last statements of a block go after it, or a set-up or test in a loop goes before it."""
    *rest, last = node.body
    is_loop = isinstance(node, LOOPS)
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
    for each in node.body if is_loop else ():
        if isinstance(each, ast.If) and not reads(each.test) & binds(node):
            yield Mutation("loop_setup", node, [copy_with(each, orelse=[]), node], each.lineno)
    if is_loop and (split := _without_else(last)):
        branches, otherwise = split
        kind = "early_return" if isinstance(otherwise[-1], ast.Return) else "loop_else"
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


def moved_in(owner: ast.AST, block: list[ast.stmt]) -> Iterator[Mutation]:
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
        if isinstance(above, ast.Assign) and isinstance(below, LOOPS):
            yield moving(above, below, "loop_step", body=[above, *below.body])


def _affects(one: ast.stmt, other: ast.stmt) -> bool:
    """Whether a simple statement changes a variable that another reads, but for setting it up."""
    if hasattr(one, "body") or isinstance(one, ast.Return):
        return False
    return bool((changes(one) | (binds(one) & reads(one))) & reads(other))


def items_as_positions(loop: ast.For) -> Iterator[ast.Subscript]:
    """Each `items[x]` in a loop `for x in items`."""
    wanted = ast.unparse(loop.iter), ast.unparse(loop.target)
    for node in ast.walk(loop) if isinstance(loop.iter, ast.Name) else ():
        match node:
            case ast.Subscript(ast.Name(items), ast.Name(item)) if (items, item) == wanted:
                yield node
