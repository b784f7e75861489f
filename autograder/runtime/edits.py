"""Makes calls to an answer with small edits in it. This runs in the student's process.

An edit is a mutation of one of the student's functions. While it is tried, the function has the
edited code in place of its own, so every name, class and decorator that holds the function sees it.
The grader knows an edit only by its number, and judges the outcomes: see `diagnosis/search.py`.

A variable is treated as a function of no arguments, made of the statements that compute it.
"""

import ast
import builtins
import inspect
import linecache
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct, field

from autograder.runtime.faults import ancestors_of, clip, frame_at, text_of
from autograder.runtime.history import History
from autograder.runtime.invoke import Functions
from autograder.runtime.outcomes import MAX_CALLS, Fault, FaultKind, Outcome, Step
from autograder.runtime.tracing import MAX_FLAWS, MAX_LINES, OVERRUN, Remark, Tracer, Trees
from autograder.runtime.writes import files_protected
from autograder.source.compiled import answer_in, globals_read, names_mentioned
from autograder.source.mutations import Mutation, Mutator
from autograder.source.names import binds, changes, imports, reads
from autograder.source.places import SETUP_PLACE, Frame, filename_of
from autograder.source.repairs import repairs_in
from autograder.source.repairs.kinds import KINDS
from autograder.source.statements import statements, valid_statements
from autograder.values import wire
from autograder.values.tokens import Name, Resolve

RUN_CELL = "<cell>"  # as the name of a step: run the test cell whose source is its one argument
UNEDITED = -1  # in place of the number of an edit
MAX_SOURCE_LINES = 150  # of a function that is edited
MAX_OUTCOME_BYTES = 200_000
MAX_HELPERS = 3
# Code with these is never edited: a library may write from C, where `files_protected` sees nothing.
_TOUCH_FILES = {
    *("open", "input", "os", "shutil", "subprocess", "Path", "unlink", "write_text", "write_bytes"),
    *("save", "savetxt", "savez", "savez_compressed", "tofile", "dump", "savefig", "imsave"),
    *("to_csv", "to_json", "to_excel", "to_parquet", "to_pickle", "to_hdf", "HDFStore"),
    *("to_feather", "to_orc", "to_sql", "from_file"),
}
# Where no sandbox confines an edit, it may use only these libraries, whose writers are named above.
_KNOWN_LIBRARIES = {
    *("builtins", "math", "cmath", "statistics", "random", "fractions", "decimal", "operator"),
    *("collections", "itertools", "functools", "heapq", "bisect", "copy", "string", "re"),
    *("datetime", "typing", "dataclasses", "numpy", "scipy", "pandas", "sklearn", "matplotlib"),
    *("torch", "jax"),
}


class EditRequest(Struct, array_like=True):
    """Asks for each of these calls to be made with each of these edits."""

    name: str  # of the function or class
    others: list[str]  # names that are not the student's, or not this exercise's
    applied: tuple[int, ...]  # the edits that these come on top of
    edits: list[int]
    calls: list[tuple[Step, ...]]
    work: int  # that may be done, after which the remaining edits are left out
    prune: bool = False  # leave out edits to lines that the first call does not run
    confirm: bool = False  # let one call use all the work, as a large input may need
    observe: bool = False  # report on the unedited code: its flaws, and the first call's history


class Trial(Struct, array_like=True):
    """What the calls gave with one edit."""

    number: int
    edit: Remark | None
    outcomes: Annotated[list[Outcome], Meta(max_length=MAX_CALLS)]


class EditResults(Struct, array_like=True):
    """The reply to an `EditRequest`."""

    trials: Annotated[list[Trial], Meta(max_length=MAX_CALLS)]
    has_more: bool  # there are edits beyond those that were asked for
    work: int  # lines run and functions called
    flaws: Annotated[list[Remark], Meta(max_length=MAX_FLAWS)] = []  # that every unedited call met
    history: History = field(default_factory=History)


class _Edit(NamedTuple):
    function: FunctionType
    mutator: Mutator
    mutation: Mutation

    @property
    def place(self) -> tuple[str, ast.AST]:
        return self.function.__code__.co_filename, self.mutation.node


class Editor:
    """Serves the `EditRequest`s on one namespace.

    If that `is_live`, the student goes on working in it. No code is then edited that reads one of
    its lists, arrays or other objects, since an edit could change that. Nor does a sandbox confine
    an edit there. So writes to files are refused, and the first one ends the search; and code is
    left alone if it uses a library that might write from C, where nothing would see it.
    """

    def __init__(self, namespace: dict[str, Any], *, is_live: bool = False) -> None:
        self._namespace = namespace
        self._is_live = is_live
        self._answer: tuple[str, Any] = "", None  # which `_start` has prepared for
        self._recompute: FunctionType | None = None  # if that is a variable

    def _start(self, trees: Trees) -> None:
        # These three are by the numbers of the edits.
        self._trees: dict[tuple[int, ...], Trees] = {(): trees}
        self._edits: dict[tuple[int, ...], list[_Edit]] = {}
        self._code: dict[tuple[int, ...], dict[FunctionType, CodeType] | None] = {(): {}}
        self._tracer = Tracer(trees, {RUN_CELL})

    def serve(self, request: EditRequest, resolve: Resolve, offer: Name) -> EditResults:
        """Make the calls. Every function has its own code again afterwards."""
        if not self._is_live:
            return self._serve(request, resolve, offer)
        with files_protected() as refused:
            results = self._serve(request, resolve, offer)
        if refused:
            self._start({})
        return EditResults([], False, 0) if refused else results

    def _serve(self, request: EditRequest, resolve: Resolve, offer: Name) -> EditResults:
        answer = answer_in(self._namespace, request.name)
        if request.name != self._answer[0] or answer is not self._answer[1]:
            self._answer = request.name, answer
            is_variable = request.calls[0][0].arguments is None and not callable(answer)
            if is_variable:
                trees = {} if self._is_live else _as_function(request.name, self._namespace)
            else:
                trees = _own_functions(answer, request.others)
            may_do_harm = self._is_live and not all(_is_contained(*each) for each in trees.items())
            self._start({} if may_do_harm else trees)
            self._recompute = next(iter(self._trees[()]), None) if is_variable else None
        tracer, applied = self._tracer, request.applied
        tracer.work, tracer.max_work = 0, request.work
        if not self._trees[()]:
            return EditResults([], False, 0)

        def outcomes(path: tuple[int, ...], calls: list[tuple[Step, ...]], limit: int) -> Any:
            if (code := self._compiled(path)) is None:
                return None
            with _swapped(code):
                caller = _Caller(self._namespace, self._recompute)
                return tracer.outcomes(lambda each: caller.call(each, resolve, offer), calls, limit)

        quiet = warnings.catch_warnings(action="ignore")
        with redirect_stdout(Functions({}).output), np.errstate(all="ignore"), quiet:
            if request.edits == [UNEDITED]:
                with tracer.watching(records=request.observe):
                    trial = Trial(UNEDITED, None, outcomes(applied, request.calls, MAX_LINES))
                flaws = tracer.flaws() if request.observe else []
                return EditResults([trial], False, tracer.work, flaws, tracer.history())
            edits = self._edits_after(applied)
            numbers = [each for each in request.edits if each < len(edits)]
            if request.prune:
                with tracer.watching():
                    outcomes(applied, request.calls[:1], MAX_LINES)
                numbers = [each for each in numbers if tracer.has_run(*edits[each].place)]
            limit = MAX_LINES if len(request.edits) == 1 else tracer.usual_limit
            limit = request.work if request.confirm else limit
            trials = []
            for number in numbers:
                if tracer.work > request.work:
                    break
                if found := outcomes((*applied, number), request.calls, limit):
                    trials.append(Trial(number, _remark_on(edits[number], request), found))
        return EditResults(trials, max(request.edits) + 1 < len(edits), tracer.work)

    def _edits_after(self, applied: tuple[int, ...]) -> list[_Edit]:
        if applied not in self._edits:
            edits = []
            for function, tree in self._trees[applied].items():
                mutator, known = Mutator(tree), {*function.__globals__, *vars(builtins)}
                known.update(function.__code__.co_freevars)
                repairs = repairs_in(tree, known, _helpers_beside(function))
                edits += [_Edit(function, mutator, each) for each in repairs]
            ranks = {kind: rank for rank, kind in enumerate(KINDS)}
            self._edits[applied] = sorted(edits, key=lambda each: ranks[each.mutation.kind])
        return self._edits[applied]

    def _compiled(self, path: tuple[int, ...]) -> dict[FunctionType, CodeType] | None:
        """The code of the functions that these edits change, or None if it is not valid Python."""
        if path not in self._code:
            function, mutator, mutation = self._edits_after(path[:-1])[path[-1]]
            tree = mutator.apply(mutation)
            self._trees[path] = self._trees[path[:-1]] | {function: tree}
            code, before = _compile(tree, function.__code__), self._code[path[:-1]] or {}
            self._code[path] = before | {function: code} if code else None
        return self._code[path]


def _helpers_beside(function: FunctionType) -> list[str]:
    """The first few other functions of one parameter that are defined beside this one."""
    namespace = function.__globals__
    found = [
        name
        for name, each in namespace.items()
        if isinstance(each, FunctionType)
        and each is not function
        and each.__globals__ is namespace
        and each.__code__.co_argcount == 1
        and not names_mentioned(each.__code__) & _TOUCH_FILES
    ]
    return found[:MAX_HELPERS]


def _remark_on(edit: _Edit, request: EditRequest) -> Remark:
    if request.prune:  # most of these come to nothing, so the kind is enough
        return Remark(edit.mutation.kind, Frame("", 0, "", ""))
    kind, node, _, line = edit.mutation
    frame = frame_at(edit.function.__code__, line or getattr(node, "lineno", 0))
    return Remark(kind, frame, clip(ast.unparse(node)) if isinstance(node, ast.expr) else "")


def _own_functions(answer: Any, others: list[str]) -> Trees:
    """Find an answer's functions or methods, and the helpers that they use, with their trees."""
    functions = _functions_in(answer)
    seen = set(others)
    for function in functions:  # grows as helpers are found
        mentioned = names_mentioned(function.__code__)
        if mentioned & _TOUCH_FILES:
            return {}
        for used in sorted(mentioned - seen):
            seen.add(used)
            helpers = _functions_in(function.__globals__.get(used))
            functions += [each for each in helpers if each.__globals__ is function.__globals__]
    trees = {each: tree for each in dict.fromkeys(functions) if (tree := _tree_of(each.__code__))}
    nodes = (node for tree in trees.values() for node in ast.walk(tree))
    handlers = (each for each in nodes if isinstance(each, ast.ExceptHandler))
    # A bare `except` would catch what stops an endless edit.
    catches_all = any(not each.type or "BaseException" in ast.dump(each.type) for each in handlers)
    return {} if catches_all else trees


def _is_contained(function: FunctionType, tree: ast.FunctionDef) -> bool:
    """Whether a function reads no object that can be changed, and uses only known libraries."""
    code, namespace = function.__code__, function.__globals__
    fixed = (type(None), ModuleType, int, float, str, tuple)
    values = (namespace.get(name) for name in globals_read(code))
    if not all(callable(each) or isinstance(each, fixed) for each in values):
        return False
    used = [namespace[name] for name in names_mentioned(code) if name in namespace]
    modules = [each.__name__ for each in used if isinstance(each, ModuleType)]
    modules += [getattr(each, "__module__", None) or "builtins" for each in used if callable(each)]
    libraries = {each.partition(".")[0].lstrip("_") for each in (*modules, *imports(tree))}
    return libraries <= {*_KNOWN_LIBRARIES, namespace.get("__name__", "").lstrip("_")}


def _as_function(name: str, namespace: dict[str, Any]) -> Trees:
    """Make a function of the assignments in one cell that give a variable the value that it has."""
    cells = [each for each in linecache.cache if each.startswith(filename_of("")[:-1])]
    for filename in reversed(cells):
        source = "".join(linecache.getlines(filename))
        if name not in source or filename == filename_of(SETUP_PLACE):
            continue
        if body := _assignments_behind(name, source):
            tree: Any = ast.parse(f"def {name}(): return {name}").body[0]
            tree.body[:0] = body
            tree.end_lineno = body[-1].end_lineno
            made: dict[str, Any] = {}
            exec(compile(ast.Module([tree], []), filename, "exec"), namespace, made)
            function = made[name]
            with suppress(Exception):
                is_safe = not names_mentioned(function.__code__) & _TOUCH_FILES
                if is_safe and wire.encode(function()) == wire.encode(namespace[name]):
                    return {function: tree}
    return {}


def _assignments_behind(name: str, source: str) -> list[ast.stmt]:
    """The plain assignments in a cell that a variable is computed from, in their order."""
    wanted, found = {name}, []
    for node in reversed(list(statements(source))):
        if isinstance(node, ast.Assign | ast.AugAssign) and binds(node) & wanted:
            if changes(node) - binds(node) or any(isinstance(n, ast.Await) for n in ast.walk(node)):
                return []
            found.append(node)
            wanted = (wanted - binds(node)) | reads(node)
    return [*reversed(found)]


def _functions_in(answer: Any) -> list[FunctionType]:
    members = vars(answer).values() if isinstance(answer, type) else [answer]
    unwrapped = (each.fget if isinstance(each, property) else each for each in members)
    found = (inspect.unwrap(n) for n in unwrapped if callable(n) or inspect.isroutine(n))
    return [each for each in found if isinstance(each, FunctionType)]


def _tree_of(code: CodeType) -> ast.FunctionDef | None:
    """Find the definition that some code was compiled from, among the lines of its cell or file."""
    source = "".join(linecache.getlines(code.co_filename))
    for statement in statements(source):
        if isinstance(statement, ast.stmt) and code.co_firstlineno <= (statement.end_lineno or 0):
            for node in ast.walk(statement):
                if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                    first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                    if first == code.co_firstlineno:
                        return node if (node.end_lineno or 0) - first < MAX_SOURCE_LINES else None
            return None
    return None


def _compile(tree: ast.FunctionDef, original: CodeType) -> CodeType | None:
    """Compile a definition to code that can replace the original's."""
    node: Any = tree
    owner = original.co_qualname.rpartition(".")[0].rpartition(".")[2]
    if is_method := owner.isidentifier():  # for `super()` and private names
        node = ast.copy_location(ast.parse(f"class {owner}: pass").body[0], tree)
        node.body = [tree]
    try:
        code = compile(ast.Module([node], []), original.co_filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, TypeError):  # such as a `break` outside a loop
        return None
    for name in (owner, tree.name) if is_method else (tree.name,):
        code = next(each for each in code.co_consts if getattr(each, "co_name", "") == name)
    return code if code.co_freevars == original.co_freevars else None


@contextmanager
def _swapped(code: dict[FunctionType, CodeType]) -> Iterator[None]:
    own = {function: function.__code__ for function in code}
    try:
        for function, edited in code.items():
            function.__code__ = edited
        yield
    finally:
        for function, original in own.items():
            function.__code__ = original


class _Caller(Functions):
    """Makes calls to edited code. `recompute` gives the value of a variable that is read."""

    def __init__(self, namespace: dict[str, Any], recompute: FunctionType | None) -> None:
        super().__init__(namespace)
        self._recompute = recompute

    def _look_up(self, step: Step) -> Any:
        if self._recompute and step.name == self._recompute.__name__:
            return self._recompute()
        return super()._look_up(step)

    def explain(self, error: BaseException, name: str, function: Any) -> Fault:
        """Leave out the traceback, which takes longer to describe than most calls take."""
        if isinstance(error, KeyboardInterrupt):
            raise error
        type_name = clip(type(error).__name__)
        return Fault(FaultKind.RAISED, type_name, text_of(error), ancestors=ancestors_of(error))

    def call(self, steps: tuple[Step, ...], resolve: Resolve, offer: Name) -> Outcome:
        if steps[0].name != RUN_CELL:
            outcome = self.perform(steps, resolve, offer)
            return outcome if len(outcome.value) <= MAX_OUTCOME_BYTES else OVERRUN
        try:
            exec(_compiled_cell(*steps[0].arguments or ()), dict(self.namespace))
        except (Exception, SystemExit) as error:
            return Outcome(fault=self.explain(error, "", None))
        return Outcome()


@lru_cache(maxsize=16)
def _compiled_cell(source: bytes) -> CodeType:
    return compile(ast.Module(valid_statements(source.decode()), []), RUN_CELL, "exec")
