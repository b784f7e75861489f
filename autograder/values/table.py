"""The one table of the kinds of value."""

from autograder.values.conversions import conversion_for
from autograder.values.kind import Table
from autograder.values.kinds.arrays import MaskedArrays, OtherArrays
from autograder.values.kinds.containers import Dicts, Generators, Sequences
from autograder.values.kinds.frames import DataFrames, PandasTimes, Series
from autograder.values.kinds.numbers import Numbers
from autograder.values.kinds.objects import Objects
from autograder.values.kinds.randomness import RandomGenerators
from autograder.values.kinds.sets import Sets
from autograder.values.kinds.sparse import SparseArrays
from autograder.values.kinds.tensors import JaxArrays, TorchTensors
from autograder.values.kinds.text import Bytes, Nothing, Text
from autograder.values.kinds.times import Times

TABLE = Table(
    [
        Numbers,
        Nothing,
        Text,
        Bytes,
        Sequences,
        SparseArrays,  # before Dicts: a dok_array is a dict too
        Dicts,
        Sets,
        Generators,
        PandasTimes,  # before Times, whose types these extend
        Times,
        MaskedArrays,
        OtherArrays,
        Series,
        DataFrames,
        TorchTensors,
        JaxArrays,
        RandomGenerators,
        Objects,  # last: it takes whatever is left
    ],
    conversion_for,
)
