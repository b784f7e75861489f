"""Tells whether a mutant that keeps full marks simply is the solution, written another way.

`reshape(-2)` does what `reshape(-1)` does, and no author should have to say so. Both versions are
run on many fresh inputs, and on inputs that make their comparisons tie. This is evidence and no
proof, so any doubt leaves the mutant to the author. It runs in a worker.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from autograder.audit.mutants import Mutant
from autograder.checks.failures import ATOL, RTOL
from autograder.engines.engine import CheckEngine
from autograder.runtime.calls import Call, Respondent
from autograder.runtime.objects import reseed
from autograder.runtime.outcomes import FaultKind, Outcome
from autograder.source.names import owners_of
from autograder.suite.state import plain_value
from autograder.values import wire
from autograder.values.compare import agrees, all_finite, as_numbers, comparable, flatten, unflatten
from autograder.values.handles import handle_of

# Fresh inputs, made from those of the checks by varying their numbers and their sizes
#
# Drawing again from the checks' strategies would not do: a strategy that always gives a rate of 1
# hides a mutant under every seed. So inputs are varied far beyond what any check draws, even where
# that leaves the exercise's domain. A difference there only means that the author is asked.


_GRID = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0)  # sums and products of these tie often
_SCALES = (1e-9, 1e-3, 0.1, 1.0, 1.0, 1.0, 10.0, 1e3)
_LARGEST_COUNT = 2000  # an integer argument may be a size or a number of steps
_MAX_CLASSES = 3  # whole numbers with no more distinct values than this are taken for labels


def constants_in(*sources: str) -> list[float]:
    """Return the numbers that some code holds, since its thresholds will be among them."""
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sorted({float(n) for n in values if isinstance(n, int | float) and abs(n) < 1e300})


class Variations:
    """A seeded source of varied calls."""

    def __init__(self, constants: list[float]) -> None:
        self.rng = np.random.default_rng(0)
        self._special = [*_GRID, *constants, *(-each for each in constants)]

    def pick(self, options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def of(self, call: Call) -> Call:
        """Vary some of a call's arguments, and sometimes the lengths of its axes."""
        new_lengths: dict[int, int] | None = {} if self.rng.random() < 0.3 else None
        share, on_grid = self.pick((0.4, 1.0)), self.rng.random() < 0.4

        def vary(value: Any) -> Any:
            if new_lengths is not None and type(value) is np.ndarray:
                value = self._resized(value, new_lengths)
            return self._varied(value, on_grid) if self.rng.random() < share else value

        return _mapped(call, vary)

    def rearranged(self, call: Call) -> Call:
        """Cut, repeat or reverse one text, list or dict among a call's last arguments."""
        arguments = call.arguments()
        positions = [n for n, each in enumerate(arguments) if type(each) in (str, list, dict)]
        if not positions or call.callables or self.rng.random() < 0.5:
            return call
        value = arguments[position := self.pick(positions)]
        items = list(value.items()) if type(value) is dict else value
        options = [items[:0], items[:1], items[:2], items[1:], items[::-1], items[:1] * 2 + items]
        if type(value) is str:
            options += [value.swapcase(), f" {value} "]
        return call.with_argument(position, type(value)(self.pick(options)))

    def towards_tie(self, call: Call, left: float, right: float) -> Call:
        """Change one number, so that a comparison that met `left` and `right` may meet a tie."""
        count = 0

        def tally(value: Any) -> Any:
            nonlocal count
            count += 1
            return value

        _mapped(call, tally)
        chosen = self.rng.integers(max(count, 1))
        positions = iter(range(count))

        def nudge(value: Any) -> Any:
            if next(positions) != chosen or not np.isfinite([left, right]).all():
                return value
            numbers = flatten(value).copy()
            if numbers.size:
                index = self.pick((0, self.rng.integers(numbers.size)))
                gap = left - right
                numbers[index] = self.pick(
                    (left, right, numbers[index] + gap, numbers[index] - gap)
                )
            return _refilled(value, numbers)

        return _mapped(call, nudge)

    def _resized(self, array: Any, new_lengths: dict[int, int]) -> Any:
        """Axes that were equally long, in any of the arguments, stay so."""
        for axis, length in enumerate(array.shape):
            if length:
                new = new_lengths.setdefault(length, self.pick((length, 1, 2, length + 1, 17)))
                array = np.take(array, np.arange(new) % length, axis)
        return array

    def _varied(self, value: Any, on_grid: bool) -> Any:
        numbers, rng = flatten(value), self.rng
        distinct = np.unique(numbers)
        if not numbers.size or not np.isfinite(numbers).all():
            return value
        if 1 < distinct.size <= _MAX_CLASSES and set(distinct) <= {-1.0, 0.0, 1.0, 2.0}:
            return _refilled(value, rng.choice(distinct, numbers.size))
        if _is_integer(value):
            nearby = [*distinct, *(distinct + 1), *(distinct - 1), *(3 * distinct + 7)]
            return _refilled(value, rng.choice(self.pick((nearby, self._special)), numbers.size))
        if on_grid:
            return _refilled(value, rng.choice(self.pick((_GRID, self._special)), numbers.size))
        stretched = numbers * rng.uniform(0.3, 1.7, numbers.size)
        fresh = self.pick((stretched, rng.normal(size=numbers.size)))
        return _refilled(value, fresh * self.pick(_SCALES))


def _is_integer(value: Any) -> bool:
    array = as_numbers(value)
    return array is not None and array.dtype.kind in "biu"


def _refilled(like: Any, numbers: Any) -> Any:
    """Give a number or an array other numbers, and keep its type."""
    array = as_numbers(like)
    if array is None or not _is_integer(like):
        filled = unflatten(numbers, like)
        return np.asarray(filled).tolist() if isinstance(like, list) else filled
    limit = max(_LARGEST_COUNT, np.abs(flatten(like)).max(initial=0))
    whole = np.clip(numbers, -limit, limit).astype(array.dtype).reshape(array.shape)
    return whole if isinstance(like, np.ndarray) else whole.tolist()


def _mapped(call: Call, change: Callable[[Any], Any]) -> Call:
    """Apply `change` to each number, array and column of numbers in a call and its history."""
    keys = {id(function): key for key, function in call.callables.items()}

    def walk(value: Any) -> Any:
        if type(value) is dict:
            return {key: walk(item) for key, item in value.items()}
        if type(value) is tuple or (type(value) is list and as_numbers(value) is None):
            return type(value)([walk(item) for item in value])
        if hasattr(value, "iloc"):
            return _with_columns_changed(value, change)
        is_numeric = as_numbers(value) is not None or isinstance(value, complex | np.ndarray)
        return change(value) if is_numeric else value

    steps = []
    for index, step in enumerate(call.steps):
        if step.arguments:
            values = map(walk, call.arguments(index))
            encoded = tuple(wire.encode(each, lambda f: keys[id(f)]) for each in values)
            step = replace(step, arguments=encoded)
        steps.append(step)
    return Call(tuple(steps), call.callables)


def _with_columns_changed(labelled: Any, change: Callable[[Any], Any]) -> Any:
    """Change the numeric columns of a DataFrame, or a Series. A list keeps each one's length."""

    def changed(column: Any) -> Any:
        if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
            return column
        return type(column)(change(column.tolist()), column.index, name=column.name)

    return changed(labelled) if labelled.ndim == 1 else labelled.apply(changed)


# Rewriting both versions, so that they note what their comparisons and branches meet
#
# Agreement on many inputs means little if none of them reaches the changed line, or stands on the
# boundary between `<` and `<=`.


_WATCH = "_audit_watch_"
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class WatchedCode(ast.NodeTransformer):
    """One version of the code, rewritten to report here. `line` is the one that differs."""

    def __init__(self, source: str, function: str, line: int, namespace: dict[str, Any]) -> None:
        self.reached: set[int] = set()
        self.near_misses: list[tuple[float, float]] = []  # the two sides of recent comparisons
        self._line = line
        self._marks = 0  # the branches of the changed line
        self._operators: list[Callable[[Any, Any], Any] | None] = []  # by operand; None for a first
        self._needs_tie: set[int] = set()
        self._latest: dict[int, Any] = {}
        self._met: defaultdict[int, set[Any]] = defaultdict(set)  # True, False and "tie"
        definitions = [
            self.visit(node) if node.name == function else node
            for node in ast.parse(source).body
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        module = ast.fix_missing_locations(ast.Module(definitions, []))
        self.namespace = namespace | {_WATCH: self}
        exec(compile(module, "<mutant>", "exec"), self.namespace)

    @property
    def was_thorough(self) -> bool:
        """Whether each branch of the changed line ran, each comparison of numbers in its function
        came out both ways, and each comparison in that line met a tie."""
        if not self._marks or len(self.reached) < self._marks:
            return False
        return all(
            met >= ({True, False, "tie"} if operand in self._needs_tie else {True, False})
            for operand, met in self._met.items()
        )

    # What the rewritten code calls.

    def mark(self, branch: int, value: Any) -> Any:
        self.reached.add(branch)
        return value

    def side(self, operand: int, value: Any) -> Any:
        """Note one operand of a comparison, and how it stands to the operand before it."""
        self._latest[operand] = as_numbers(value)
        if compare := self._operators[operand]:
            left, right = self._latest[operand - 1], self._latest[operand]
            if left is not None and right is not None:
                with suppress(ValueError):  # two shapes, say, of different lengths
                    self._note(operand, compare, *np.broadcast_arrays(left, right))
        return value

    def _note(
        self, operand: int, compare: Callable[[Any, Any], Any], left: Any, right: Any
    ) -> None:
        self._met[operand].update(compare(left, right).ravel().tolist())
        if (left == right).any():
            self._met[operand].add("tie")
        elif left.size:
            self.near_misses.append((float(left.flat[0]), float(right.flat[0])))

    # The rewriting.

    def _call(self, method: str, number: int, value: ast.expr) -> ast.expr:
        function = ast.Attribute(ast.Name(_WATCH, ast.Load()), method, ast.Load())
        return ast.Call(function, [ast.Constant(number), value], [])

    def _marked(self, value: ast.expr) -> ast.expr:
        self._marks += 1
        return self._call("mark", self._marks, value)

    def visit(self, node: Any) -> Any:
        is_changed = getattr(node, "lineno", None) == self._line
        self.generic_visit(node)
        if isinstance(node, ast.Compare) and all(type(op) in _OPERATORS for op in node.ops):
            self._watch_operands(node, is_changed)
        if not is_changed or isinstance(node, ast.FunctionDef | ast.ClassDef):
            return node
        match node:
            case ast.stmt():
                return [ast.Expr(self._marked(ast.Constant(None))), node]
            case ast.IfExp():
                node.body, node.orelse = self._marked(node.body), self._marked(node.orelse)
            case ast.BoolOp():
                node.values = [self._marked(value) for value in node.values]
            case ast.Lambda():
                node.body = self._marked(node.body)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                node.elt = self._marked(node.elt)
        return node

    def _watch_operands(self, node: ast.Compare, needs_tie: bool) -> None:
        first = len(self._operators)
        self._operators += [None, *(_OPERATORS[type(op)] for op in node.ops)]
        if needs_tie:
            self._needs_tie.update(range(first, len(self._operators)))
        operands = enumerate([node.left, *node.comparators], first)
        node.left, *node.comparators = (self._call("side", *each) for each in operands)


# Comparing the two


FRESH_INPUTS = 400
TRIES_AT_A_TIE = 2  # after each fresh input
MIN_AGREEING = 100  # distinct inputs that reach the changed line, and give a finite result
SECONDS = 0.5  # for one call
MAX_OVERRUNS = 6
ENOUGH_DIFFERENCES = 20  # to choose a plain one from


class _MayDiffer(Exception):
    """The two versions differ, or cannot be compared."""


def equals_solution(engine: CheckEngine, solution: str, mutant: Mutant) -> int:
    """Return the number of fresh inputs that show a mutant to equal the solution, or else 0."""
    original = ast.unparse(ast.parse(solution))
    changed = changed_lines(original, mutant)
    if len(changed) != 1 or original.count("\n") != mutant.source.count("\n"):
        return 0
    calls = [call for check in engine.suite.checks for call in check.calls]
    calls = [call for call in calls if call.steps[-1].arguments is not None]  # no mere reads
    if mutant.function in owners_of(engine.job.lesson.exercises):
        calls = [call for call in calls if call.name == mutant.function]
    with suppress(Exception):  # after any difference or error, the two are not shown to be equal
        return _Comparison(engine, original, mutant).run(calls)
    return 0


def differing_calls(
    engine: CheckEngine, solution: str, mutant: Mutant, calls: list[Call]
) -> list[tuple[Call, Call, Outcome, Outcome]]:
    """Vary these calls, and return some on which the solution works and a mutant differs.

    Each comes with the call that it was made from, the solution's outcome and the mutant's.
    """
    found = []
    with suppress(Exception):
        comparison = _Comparison(engine, ast.unparse(ast.parse(solution)), mutant)
        for each in islice(comparison.differences(calls), ENOUGH_DIFFERENCES):
            found.append(each)
    return found


def changed_lines(original: str, mutant: Mutant) -> list[int]:
    """Number the lines in which a mutant differs from the solution, as `ast.unparse` writes it."""
    pairs = zip(original.split("\n"), mutant.source.split("\n"), strict=False)
    return [number for number, (old, new) in enumerate(pairs, 1) if old != new]


def _shortened(value: Any) -> Any:
    """Round to three digits, for a reader."""
    if _is_integer(value) or as_numbers(value) is None:
        return value
    return _refilled(value, np.array([float(f"{each:.3g}") for each in flatten(value)]))


class _Comparison:
    """Puts the same varied calls to the solution and to a mutant."""

    def __init__(self, engine: CheckEngine, original: str, mutant: Mutant) -> None:
        sources, line = (original, mutant.source), changed_lines(original, mutant)[0]
        namespace = engine.reference.namespace
        watches = [WatchedCode(source, mutant.function, line, namespace) for source in sources]
        self._watches = watches
        self._variations = Variations(constants_in(*sources))
        self._versions = [Respondent.of(watch.namespace, SECONDS) for watch in watches]
        self._cases = count(1)
        self._agreeing: set[tuple[tuple[bytes, ...] | None, ...]] = set()
        self._overruns = 0

    def run(self, calls: list[Call]) -> int:
        variations = self._variations
        for _ in range(FRESH_INPUTS):
            call = variations.of(variations.pick(calls))
            near_misses = self._compare(call)
            for _ in range(TRIES_AT_A_TIE if near_misses else 0):
                self._compare(variations.towards_tie(call, *variations.pick(near_misses)))
        thorough = all(watch.was_thorough for watch in self._watches)
        return len(self._agreeing) if thorough and len(self._agreeing) >= MIN_AGREEING else 0

    def differences(self, calls: list[Call]) -> Iterator[tuple[Call, Call, Outcome, Outcome]]:
        variations, watch = self._variations, self._watches[0]
        for _ in range(FRESH_INPUTS):
            seed = variations.pick(calls)
            call = variations.rearranged(_mapped(variations.of(seed), _shortened))
            for _ in range(1 + TRIES_AT_A_TIE):
                watch.near_misses = []
                call = next(self._with_state(call))
                expected, got = (self._ask(version, call) for version in self._versions)
                if any(each.fault and each.fault.kind == FaultKind.CPU for each in (expected, got)):
                    return
                value = None if expected.fault else plain_value(expected)
                if value is not None and comparable(value) and all_finite(value):
                    result = None if got.fault else plain_value(got)
                    if not agrees(result, value, RTOL, ATOL, exact_shape=True):
                        yield call, seed, expected, got
                if not watch.near_misses:
                    break
                call = variations.towards_tie(call, *variations.pick(watch.near_misses))

    def _compare(self, call: Call) -> list[tuple[float, float]]:
        """Raise _MayDiffer unless both agree on a call. Return the comparisons that did not tie."""
        solution_watch = self._watches[0]
        reached_before, solution_watch.reached = solution_watch.reached, set()
        for watch in self._watches:
            watch.near_misses = []
        usable = [self._agree_on(each) for each in self._with_state(call)]
        if all(usable) and solution_watch.reached:
            self._agreeing.add(tuple(step.arguments for step in call.steps))
        solution_watch.reached |= reached_before
        return [pair for watch in self._watches for pair in watch.near_misses]

    def _with_state(self, call: Call) -> Iterator[Call]:
        """Yield a call as a case of its own. For a class, also read all that its object holds."""
        case = next(self._cases)
        call = Call(tuple(replace(step, case=case) for step in call.steps), call.callables)
        root = call.root
        yield call
        if isinstance(self._watches[0].namespace.get(root.name), type):
            yield call.then("__dict__", None, {}, root.serial, case=case)

    def _agree_on(self, call: Call) -> bool:
        """Raise _MayDiffer on a difference. Return whether the agreement tells anything."""
        expected, got = (self._ask(version, call) for version in self._versions)
        if expected.fault and expected.fault.kind == FaultKind.CPU:
            self._overruns += 1
            if self._overruns > MAX_OVERRUNS:
                raise _MayDiffer
            return False
        if expected.fault or got.fault:
            if _fault_type(expected) != _fault_type(got):
                raise _MayDiffer
            return False
        value = plain_value(expected)
        if (handle := handle_of(value)) and handle.type_name == call.name and expected == got:
            return True  # the object itself, from its class or a method. Its state is read next
        # Any other object, a figure or a changed argument could hide a difference.
        if not comparable(value) or expected.drew or expected.changed or got.changed:
            raise _MayDiffer
        if not agrees(plain_value(got), value, RTOL, ATOL, exact_shape=True):
            raise _MayDiffer
        return all_finite(value)

    def _ask(self, version: Respondent, call: Call) -> Outcome:
        reseed()
        return version.fetch([call])[0]


def _fault_type(outcome: Outcome) -> tuple[str, str] | None:
    return (outcome.fault.kind, outcome.fault.type_name) if outcome.fault else None
