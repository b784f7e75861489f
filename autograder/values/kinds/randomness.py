"""NumPy's random generators, which cross by their state and so go on to draw the same numbers."""

import copy
import sys
from typing import Any

import numpy as np

from autograder.values.kind import Kind, Tolerance
from autograder.values.tokens import Reader, Writer

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_MAX_SEED_WORDS = 1024


def is_random_generator(value: Any) -> bool:
    random = sys.modules.get("numpy.random")  # NumPy imports it only on first use
    return bool(random and isinstance(value, (random.Generator, random.RandomState)))


def copy_state(source: Any, target: Any) -> None:
    """Give a generator the state of another of its class."""
    if isinstance(target, np.random.RandomState):
        target.set_state(source.get_state(legacy=False))
    else:
        target.bit_generator.state = source.bit_generator.state


class RandomGenerators(Kind):
    """`np.random.Generator` and `np.random.RandomState`. Two match if their states do."""

    tags = (b"rng", b"randomstate")

    def recognises(self, value: Any) -> bool:
        return is_random_generator(value)

    def encode(self, value: Any, out: Writer) -> None:
        if isinstance(value, np.random.RandomState):
            out.add(b"randomstate")
            out.write(_state(value))
            return
        # `spawn` starts from the seed and not from the state, so the seed crosses too.
        seed = value.bit_generator.seed_seq
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(0)
        entropy = np.asarray(seed.entropy, object).ravel().tolist()
        out.add(b"rng", seed.n_children_spawned)
        out.write(list(map(int, entropy)), list(map(int, seed.spawn_key)), _state(value))

    def decode(self, tag: bytes, source: Reader) -> Any:
        if tag == b"randomstate":
            state = source.read(dict)
            legacy = np.random.RandomState(_bit_generator(state, 0))
            legacy.set_state(state)
            return legacy
        spawned, entropy, spawn_key = source.take(int), source.read(list), source.read(list)
        words = [*entropy, *spawn_key]
        if not all(type(word) is int and word.bit_length() <= 1024 for word in words):
            raise ValueError("a seed is no list of integers")
        if len(words) > _MAX_SEED_WORDS:
            raise ValueError("a seed is too long")
        seed = np.random.SeedSequence(entropy, spawn_key=spawn_key, n_children_spawned=spawned)
        return np.random.Generator(_bit_generator(source.read(dict), seed))

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        return self.table.agrees(_state(got), _state(expected), Tolerance(0, 0))

    def describe(self, value: Any) -> str:
        return "a random generator"

    def show(self, value: Any) -> str:
        return self.describe(value)

    def literal(self, value: Any, indent: int) -> str:
        """Write the seed if nothing has been drawn yet, and otherwise the whole state."""
        state = _state(value)
        if isinstance(value, np.random.Generator):
            entropy = getattr(value.bit_generator.seed_seq, "entropy", None)
            if entropy is not None:
                words = np.asarray(entropy, object).ravel().tolist()
                if self.agrees(np.random.default_rng(words), value, Tolerance(0, 0)):
                    return f"np.random.default_rng({words[0] if len(words) == 1 else words})"
            made = f"np.random.Generator(np.random.{state['bit_generator']}())"
            restore = "setattr(rng.bit_generator, 'state', state)"
        else:
            made = f"np.random.RandomState(np.random.{state['bit_generator']}())"
            restore = "rng.set_state(state)"
        return f"(lambda rng, state: {restore} or rng)({made}, {self.table.literal(state, indent)})"

    def perturb(self, value: Any) -> Any:
        advanced = copy.deepcopy(value)
        advanced.random()
        return advanced


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.bit_generator.state


def _bit_generator(state: dict[str, Any], seed: Any) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("no such random generator")
    # NumPy reads memory at these two positions without checking them.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's position is out of range")
    bits = getattr(np.random, state["bit_generator"])(seed)
    bits.state = state
    return bits
