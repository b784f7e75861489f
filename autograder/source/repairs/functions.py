"""Edits that need a view of the whole function, such as which variables it has."""

import ast
import math
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from autograder.source.mutations import (
    OTHER_FUNCTION,
    Mutation,
    Mutator,
    copy_with,
)
from autograder.source.names import binds, changes, in_loops, locals_of, reads, root_name
from autograder.source.repairs.expressions import (
    REDUCTIONS,
    call_node,
    each_one_off,
    name_node,
)

_CONSTANTS = {"true": True, "false": False, "none": None}
_TEXT_METHODS = ("lower", "upper", "strip", "split", "isalpha", "isalnum", "isdigit", "isspace")


def across_function(
    code: ast.FunctionDef, nodes: list[ast.AST], known: Collection[str]
) -> Iterator[Mutation]:
    """Yield all these edits. `known` has the names that are defined outside the function."""
    names = [each for each in nodes if isinstance(each, ast.Name)]
    own = locals_of(code) | {each.id for each in names if isinstance(each.ctx, ast.Store)}
    own |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    variables = sorted(own - {"_"})
    for bare in (each for each in nodes if isinstance(each, ast.Return) and not each.value):
        yield from (Mutation("returns_none", bare, ast.Return(name_node(n))) for n in variables)
    yield from _with_return(code, variables)
    yield from _other_names(code, names, variables, known)
    yield from _own_name(code, nodes, variables)
    yield from _functions_applied(code, nodes, variables)
    yield from _other_targets(nodes, names, variables)
    yield from _with_parameters(code, nodes)
    yield from _with_other_axis(code, nodes)
    yield from _in_recursion(code, nodes)
    yield from _items_for_positions(nodes)
    yield from _other_start_values(nodes)
    yield from _methods_called(nodes)
    yield from _other_extreme(code, names)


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
                    yield Mutation("fixed_number", node, name_node(name))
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
            yield Mutation("other_extreme", code, Mutator(code).replace(renamed), uses[0].lineno)


def _with_other_axis(code: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Mutation]:
    """Every sum, mean, maximum and the like works along one axis, and keeps it."""
    calls = [each for each in nodes if isinstance(each, ast.Call)]
    reductions = [each for each in calls if getattr(each.func, "attr", "") in REDUCTIONS]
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
            yield Mutation("every_axis", code, Mutator(code).replace(changed), reductions[0].lineno)


def _in_recursion(code: ast.FunctionDef, nodes: list[ast.AST]) -> Iterator[Mutation]:
    """A recursive call gets one more or less, or a base case returns a list that is not empty."""
    own = {each.name for each in (code, *nodes) if isinstance(each, ast.FunctionDef)}
    calls = [each for each in nodes if isinstance(each, ast.Call) and root_name(each.func) in own]
    for call in calls:
        for changed in each_one_off(call.args):
            yield Mutation("off_by_one", call, copy_with(call, args=changed))
    for node in nodes if calls else ():
        match node:
            case ast.Return(ast.List([]) as empty):
                for item in (empty, *(name_node(each.arg) for each in code.args.args)):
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
                    item = ast.Subscript(name_node(items), name, ast.Load())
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
    while len(body) > 1 and does_nothing(body[-1]):
        body.pop()
    if isinstance(body[-1], ast.Return):
        return
    values: list[ast.expr] = [*map(name_node, variables), ast.Constant(False), ast.Constant(True)]
    values += [call_node("len", name_node(each.arg)) for each in function.args.args]
    for value in values:
        ending = copy_with(function, body=[*body, ast.Return(value)])
        yield Mutation("no_return_at_end", function, ending, body[-1].end_lineno or 0)


def does_nothing(node: ast.stmt) -> bool:
    """Whether a statement is a `pass`, a docstring or a bare `return`."""
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None):
            return True
    return False


def _other_names(
    code: ast.FunctionDef, names: list[ast.Name], variables: list[str], known: Collection[str]
) -> Iterator[Mutation]:
    """One use of a variable reads another, or every use of an undefined name does."""
    undefined: dict[str, int] = {}
    types = set(types_as_lists(code))
    loops = (each for each in ast.walk(code) if isinstance(each, ast.While))
    # A condition that the loop cannot change would mend it only by luck.
    allowed = {each.test: binds(each) | changes(each) for each in loops}
    for node in ast.walk(code):
        match node:  # nor would a variable that is compared with itself, or looked for in itself
            case ast.Compare(ast.Name() as one, _, [ast.Name() as two]) | ast.Call(
                ast.Attribute(ast.Name() as one), [ast.Name() as two]
            ):
                allowed |= {one: {*variables} - {two.id}, two: {*variables} - {one.id}}
    updated = {each.target for each in ast.walk(code) if isinstance(each, ast.AugAssign)}
    for name in names:
        if name.id not in variables and (name.id not in known or name in types):
            undefined.setdefault(name.id, name.lineno)
        elif (isinstance(name.ctx, ast.Load) or name in updated) and name.id in variables:
            for other in variables:
                if other != name.id and other in allowed.get(name, variables):
                    yield Mutation("wrong_variable", name, copy_with(name, id=other))
    for old, line in undefined.items():
        uses = [each for each in names if each.id == old]
        if old in _CONSTANTS:  # any variable would mend it only by luck
            replacements: list[tuple[str, ast.AST]] = [
                ("lowercase_constant", ast.Constant(_CONSTANTS[old]))
            ]
        else:
            own = [*variables, code.name]
            closest_first = get_close_matches(old, own, len(own), 0)
            replacements = [("undefined_name", name_node(each)) for each in closest_first]
        for kind, new in replacements:
            edited = Mutator(code).replace({each: copy_with(new) for each in uses})
            yield Mutation(kind, code, edited, line)


def _own_name(
    code: ast.FunctionDef, nodes: list[ast.AST], variables: list[str]
) -> Iterator[Mutation]:
    """A variable that is called becomes the function itself, and the other way round."""
    called = {each.func for each in nodes if isinstance(each, ast.Call)}
    for name in (each for each in nodes if isinstance(each, ast.Name)):
        if name in called and name.id in variables:
            yield Mutation("wrong_name", name, name_node(code.name))
        elif name not in called and name.id == code.name and code.name not in variables:
            yield from (Mutation("wrong_name", name, name_node(each)) for each in variables)


def _functions_applied(
    code: ast.FunctionDef, nodes: list[ast.AST], variables: list[str]
) -> Iterator[Mutation]:
    """An argument that may be a function is applied to an operand, or is called where it is one."""
    operations = (each for each in nodes if isinstance(each, ast.BinOp | ast.AugAssign))
    children = (child for each in operations for child in ast.iter_child_nodes(each))
    operands = [n for n in children if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    compared = {name for each in nodes if isinstance(each, ast.Compare) for name in reads(each)}
    for function in (each.arg for each in code.args.args if each.arg not in compared):
        own = [each for each in operands if each.id == function]
        for each in () if own else operands:
            yield Mutation("missing_call", each, call_node(function, each))
        for name in (each for each in variables if each != function and len(own) == 1):
            yield Mutation("missing_call", own[0], call_node(function, name_node(name)))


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


def _other_targets(
    nodes: list[ast.AST], names: list[ast.Name], variables: list[str]
) -> Iterator[Mutation]:
    """A value that is never read goes into a variable that is."""
    read = sorted({each.id for each in names if isinstance(each.ctx, ast.Load)} & {*variables})
    repeated = in_loops(nodes)
    stored = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name) as target]) if name not in read:
                # Outside a loop, replacing an argument only gets round a mistake further down.
                for other in (each for each in read if node in repeated or each in stored):
                    yield Mutation("wrong_target", target, copy_with(target, id=other))
                for each in (n for n in nodes if isinstance(n, ast.Attribute) and n.attr == name):
                    yield Mutation("wrong_target", target, copy_with(each, ctx=ast.Store()))
