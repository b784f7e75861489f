"""What must hold for every kind of value, on seeded nested samples."""

import contextlib
import os

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from autograder.values import wire
from autograder.values.compare import (
    agrees,
    conform,
    contrast,
    describe,
    flatten,
    leaves,
    perturbed,
)
from autograder.values.printing import imports_for, literal, shown
from autograder.values.table import TABLE
from tests.values.drawn import twins

SAMPLES = int(os.environ.get("VALUE_SAMPLES", "80"))


def same(got, expected):
    return agrees(got, expected, 1e-5, 1e-6)


@pytest.fixture(scope="module")
def samples():
    return [twins(np.random.default_rng(seed)) for seed in range(SAMPLES)]


def test_the_samples_cover_the_table(samples):
    met = {type(kind).__name__ for value, _ in samples for kind, _ in TABLE.walk(value)}
    tested_elsewhere = {"Generators", "Objects", "TorchTensors", "JaxArrays"}
    assert met >= {type(kind).__name__ for kind in TABLE.kinds} - tested_elsewhere


def test_a_value_survives_the_wire_and_agrees_with_itself(samples):
    for value, _ in samples:
        data = wire.encode(value)
        arrived = wire.decode(data)
        assert wire.encode(arrived) == data
        assert agrees(arrived, value, 0, 0, exact_shape=True)
        assert same(conform(arrived, value), value)
        for theirs, ours in zip(leaves(arrived), leaves(value), strict=True):
            assert type(theirs) is type(ours)
            assert getattr(theirs, "dtype", None) == getattr(ours, "dtype", None)
            if isinstance(ours, pd.DataFrame):
                pd.testing.assert_frame_equal(theirs, ours, check_exact=True)
            elif isinstance(ours, pd.Series):
                pd.testing.assert_series_equal(theirs, ours, check_exact=True)
            elif sparse.issparse(ours):
                assert (theirs != ours).nnz == 0


def test_one_changed_leaf_label_or_mask_disagrees(samples):
    for value, twin in samples:
        assert not same(wire.decode(wire.encode(twin)), value), shown(value)
        assert not same(value, twin), shown(value)
        assert isinstance(contrast(twin, value, 1e-5, 1e-6), str)


def test_a_perturbed_value_has_the_same_form_and_disagrees(samples):
    for value, _ in samples:
        if any(leaf is not None for leaf in leaves(value)):
            other = wire.decode(wire.encode(perturbed(value)))
            conform(other, value)
            assert not same(other, value), shown(value)


@pytest.mark.slow
def test_a_value_prints_without_an_internal_name_and_can_be_pasted(samples):
    for value, _ in samples:
        assert " at 0x" not in shown(value) + describe(value)
        assert flatten(value).dtype == float
        names = {"np": np}
        exec("\n".join(imports_for(value)), names)
        assert agrees(eval(literal(value, 4), names), value, 0, 0, exact_shape=True)


@pytest.mark.slow
def test_forged_tokens_give_a_usable_value_or_are_refused(samples):
    rng = np.random.default_rng(0)
    odd = [-1, 0, 1, 2, 2**62, 1.5, None, True, b"", b"O", b"list", b"tuple", b"frame", b"f8"]
    for value, _ in samples:
        tokens = msgspec.msgpack.decode(wire.encode(value))
        for _ in range(4):
            forged = list(tokens)
            replacements = odd if rng.random() < 0.7 else tokens
            forged[rng.integers(len(forged))] = replacements[rng.integers(len(replacements))]
            with contextlib.suppress(wire.WireError):
                got = wire.decode(msgspec.msgpack.encode(forged))
                assert same(got, value) in (True, False)
                assert shown(got) + describe(got)
                assert flatten(got).ndim == 1
