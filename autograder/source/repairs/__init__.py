"""The small edits that might mend a student's function.

They are the audit's mutations and more, which the audit leaves out because they mostly crash right
code or leave it right. To add a kind, yield it in `expressions`, `statements` or `functions`, and
give it a place and words in `kinds`.
"""

import ast
from collections.abc import Collection

from autograder.source.mutations import Mutation, code_in, mutations_in
from autograder.source.names import assignments, root_name
from autograder.source.repairs.expressions import call_node, is_list_display, of_expression
from autograder.source.repairs.functions import across_function
from autograder.source.repairs.kinds import KINDS
from autograder.source.repairs.statements import (
    LOOPS,
    items_as_positions,
    moved_in,
    moved_out,
    of_statement,
)

_MAX_SLIPPED_NUMBER = 20


def repairs_in(
    code: ast.FunctionDef, known: Collection[str], helpers: Collection[str]
) -> list[Mutation]:
    """Every mutation that might mend a function, the likeliest first.

    `known` has the names that are defined outside it. `helpers` has those among them of the
    student's functions with one parameter.
    """
    nodes = list(code_in(code))
    found = [each for each in mutations_in(code) if not _changes_large_number(each)]
    for node in nodes:
        others = of_statement(node) if isinstance(node, ast.stmt) else of_expression(node)
        found += [Mutation(kind, node, replacement) for kind, replacement in others]
        if isinstance(node, ast.BinOp | ast.Call) and not is_list_display(node):
            found += [Mutation("missing_call", node, call_node(each, node)) for each in helpers]
        if isinstance(node, ast.For | ast.While | ast.If):
            found += moved_out(node)
        if isinstance(node, LOOPS):
            exits = (each for each in ast.walk(node) if isinstance(each, ast.Return))
            found += [Mutation("early_return", each, ast.Pass()) for each in exits]
        if isinstance(node, ast.For):
            found += [Mutation("loop_range", each, each.slice) for each in items_as_positions(node)]
    for node in (code, *nodes):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(block, list):
                found += moved_in(node, block)
    found += across_function(code, nodes, known)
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


def _changes_large_number(mutation: Mutation) -> bool:
    """Nobody writes 100 for 101, so such a change could only mend an answer by luck."""
    number = getattr(mutation.node, "value", 0) if mutation.kind == "wrong_number" else 0
    return abs(number) > _MAX_SLIPPED_NUMBER


def _named_exactly(mutation: Mutation, starts: set[ast.expr]) -> Mutation:
    """Give a mutation the kind that a student knows it by, as "off by one" for dropping a `+ 1`."""
    match mutation:
        case Mutation("wrong_number", node) if node in starts:
            return mutation._replace(kind="start_value")
        case Mutation("dropped_term", ast.AugAssign()):
            return mutation._replace(kind="extra_statement")
        case Mutation("sign", ast.BinOp(ast.Call(ast.Name("len")), right=ast.Constant(1))):
            return mutation._replace(kind="off_by_one")
        case Mutation("dropped_term", ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)), new):
            return mutation._replace(kind="off_by_one") if new is left else mutation
    return mutation
