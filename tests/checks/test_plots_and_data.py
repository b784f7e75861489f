"""The assertions on plots, splits, scores and tables, called on plain values."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from autograder.checks import (
    assert_bars,
    assert_histogram,
    assert_matches,
    assert_points,
    assert_score,
    assert_split,
)

VALUES = np.array([0.0, 0.1, 0.3, 0.3, 0.6, 0.7, 1.2])  # some lie on the edges of 4 bins
COUNTS, EDGES = np.histogram([0.0, 0.1, 0.4, 0.4, 0.7, 0.7, 1.2], np.linspace(0, 1.2, 5))
YEARS = {2021: 4, 2022: -1, 2024: 0}
X, Y = np.array([1.0, 2.0, 2.0, np.nan]), np.array([5e-9, 3e-9, 7e-9, 1e-9])


def drawn(code):
    exec(code, globals() | {"ax": (ax := Figure().subplots())})
    return ax


def verdict(assertion, *args, **kwargs):
    try:
        assertion(*args, **kwargs)
    except AssertionError as error:
        return str(error)
    return "right"


@pytest.mark.parametrize(
    ("code", "heights", "words"),
    [
        ("ax.bar(list(YEARS), YEARS.values())", YEARS, "right"),
        ("ax.barh(list(YEARS), YEARS.values(), align='edge')", YEARS, "right"),
        ("pd.Series(YEARS)[::-1].plot.bar(ax=ax)", YEARS, "right"),
        ("ax.bar(range(3), YEARS.values())", YEARS, "no bar with the label 2021"),
        ("ax.bar([900001, 900002], [3, 7])", {900001: 3, 900002: 7}, "right"),
        ("ax.bar([False, True], [3, 7])", {False: 3, True: 7}, "right"),
        ("ax.bar(['b', 'a'], [3, 7], 1, align='edge')", {"a": 7, "b": 3}, "right"),
        # The bar at place 0 is not the bar for 0.
        ("pd.Series({1: 7, 0: 3}).plot.bar(ax=ax)", {0: 3, 1: 7}, "right"),
        ("pd.Series({1: 3, 0: 7}).plot.bar(ax=ax)", {0: 3, 1: 7}, "0 shows 7, and should show 3"),
        ("ax.bar(['a', 'b'], [3, 7])", {0: 3, 1: 7}, "have the labels ['a', 'b']"),
        ("ax.bar(['a', 'b'], [3, 7])", [3, 7], "right"),
        ("ax.bar(['a', 'b'], [7, 3])", [3, 7], "Bar number 1 shows 7"),
        ("ax.bar(['a', 'b'], [3, np.nan])", [3, 7], "shows nan"),
        ("ax.bar(['a'], [3])", [3, 7], "has 1 bar, and should have 2"),
        ("ax.bar(['a', 'b'], [3, 7]); ax.axvspan(0, 1); ax.axhline(2)", [3, 7], "right"),
    ],
)
def test_bars(code, heights, words):
    assert words in verdict(assert_bars, drawn(code), heights)


def test_bars_in_a_given_order():
    axes = drawn("ax.bar(['a', 'b'], [3, 7])")
    assert_bars(axes.figure, {"a": 3, "b": 7}, ordered=True)
    assert "in the order" in verdict(assert_bars, axes, {"b": 7, "a": 3}, ordered=True)


@pytest.mark.parametrize("bins", [4, None])
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ax.hist(VALUES, 4)", "right"),
        ("ax.hist(VALUES, 4, rwidth=0.5, orientation='horizontal')", "right"),
        ("ax.hist(VALUES, 4, histtype='stepfilled')", "right"),
        ("ax.hist(VALUES, 4, histtype='step', orientation='horizontal')", "right"),
        ("ax.bar(EDGES[:-1] + 0.15, COUNTS)", "right"),
        ("ax.bar(EDGES[:-1] + 0.15, [4, 1, 1, 1], 0.3)", "right"),  # closed on the right
        ("ax.bar(EDGES[:-1], COUNTS, 0.3)", "run from -0.15 to 1.05"),
        ("ax.bar(EDGES[:-1] + 0.15, [2, 2, 1, 2], 0.3)", "from 0.6 to 0.9 shows 1"),
        ("ax.hist(VALUES, 4, cumulative=True)", "In your histogram"),
        ("ax.hist(VALUES, 4, density=True)", "shows a density"),
        ("ax.hist(VALUES, 4, range=(0, 1))", "run from 0 to 1,"),
        ("ax.hist(VALUES, 1)", "Your histogram"),
        ("ax.fill([0, 1, 2], [0, 1, 0])", "no bars"),
    ],
)
def test_histograms(code, words, bins):
    assert words in verdict(assert_histogram, drawn(code), VALUES, bins=bins)


def test_a_density_over_any_bins():
    assert_histogram(drawn("ax.hist(VALUES, [-1, 0.2, 0.5, 2], density=1)"), VALUES, density=True)
    counts = drawn("ax.hist(VALUES, 7)")
    assert "shows counts" in verdict(assert_histogram, counts, VALUES, density=True)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ax.scatter(X[::-1], Y[::-1], c=[1, 2, 3, 4]); ax.axhline(0)", "right"),
        ("ax.errorbar(X, Y, 1e-9, fmt='o', capsize=2)", "right"),
        ("ax.scatter(X.astype('float32'), Y.astype('float32')); ax.plot(1, 5e-9, 'r*')", "right"),
        ("ax.scatter(X[:2], Y[:2])", "has 2 points, and should have 3"),
        ("ax.scatter(X, Y * [1, 1, 2, 1])", "lacks the point (2, 7e-09), and has one at"),
        ("ax.scatter([*X, 1e300], [*Y, 1e300])", "has 4 points"),
        ("ax.plot(X, Y, 'o-')", "has a line"),
        ("ax.bar([1], [1])", "has no points"),
    ],
)
def test_points(code, words):
    assert words in verdict(assert_points, drawn(code), X, Y)


DATA = np.array([[1, 2.0], [1, 2.0], [3, np.nan], [4, 5.0], [6, 7.0]])
LABELS = np.array(["a", "a", "b", "c", "d"])


@pytest.mark.parametrize(
    ("train", "test", "words"),
    [
        ([4, 0, 2], [1, 3], "right"),  # a row that the data has twice may be in both
        ([0, 1, 2, 3], [4], "right"),
        ([0, 1], [2, 3, 4], "has 3 rows, and should have 2"),
        ([0, 1, 2, 3], [2, 4], "share 1 row."),
        ([0, 1, 2, 2], [3, 4], "repeats 1 row"),
        ([0, 1], [3, 4], "leaves out 1 row"),
        ([0, 1, 2, 3, 4], [], "test set has no rows"),
    ],
)
def test_splits(train, test, words):
    sets = [(pd.DataFrame(DATA[rows]), list(LABELS[rows])) for rows in (train, test)]
    assert words in verdict(assert_split, *sets, of=(DATA, LABELS), test_size=0.35)


def test_labels_must_stay_with_their_rows():
    sets = (DATA[:3], LABELS[:3]), (DATA[3:], LABELS[:2:-1])
    assert "still go with their rows" in verdict(
        assert_split, *sets, of=(DATA, LABELS), test_size=2
    )


def mean_error(labels, predicted):
    return np.abs(labels - predicted).mean()


@pytest.mark.parametrize(
    ("predicted", "words"),
    [
        ([[71.0], [82.0]], "right"),
        (pd.Series([71, 82], [5, 3]), "right"),
        ([71.0, 84.0], "mean error is 1. It must be at most 0.5."),
        ([71.0, np.nan], "is nan"),
        (76.5, "one prediction for each of 2 rows"),
        (None, "one prediction for each"),
        (["a", "b"], "not of the kind"),
    ],
)
def test_scores(predicted, words):
    options = {"at": (), "labels": [71, 82], "metric": mean_error, "at_most": 0.5}
    assert words in verdict(assert_score, lambda: predicted, **options)


SALES = pd.DataFrame({"shop": list("baab"), "day": [1, 1, 2, 2], "sold": [3.0, 1.0, 4.0, 1.5]})


@pytest.mark.parametrize(
    ("got", "expected", "is_right"),
    [
        ("s.iloc[[2, 0, 3, 1]]", "s", True),
        ("s.iloc[::-1].reset_index(drop=True)", "s.set_axis([9, 7, 7, 1])", True),
        ("s.set_index(['day', 'shop']).sort_index()", "s", True),
        ("s.set_index('day', drop=False)", "s", True),
        ("s.rename_axis('row')", "s", True),
        ("s.groupby('shop', as_index=False).size()[::-1]", "s.groupby('shop').size()", True),
        ("s.groupby('shop').sold.sum()", "s.groupby('shop')[['sold']].sum().reset_index()", True),
        ("s.sold.sort_values().reset_index(drop=True)", "s.sold", True),
        (
            "s.groupby('shop').sold.sum().set_axis(['b', 'a'])",
            "s.groupby('shop').sold.sum()",
            False,
        ),
        ("s.groupby('shop').sold.sum().rename({'a': 'c'})", "s.groupby('shop').sold.sum()", False),
        ("s.assign(sold=s.sold.values[::-1]).set_index('shop')", "s", False),
        ("s.iloc[[0, 0, 1, 2]]", "s", False),
        ("s.iloc[:3].set_index('shop')", "s", False),
        ("s.iloc[:0]", "s", False),
        ("s.drop(columns='day')", "s", False),
        ("s[['day', 'day', 'sold']]", "s", False),
        ("s.sold", "s", False),
        ("s", "s.sold", False),
        ("s.T", "s", False),
        ("s.to_numpy()", "s", False),
    ],
)
def test_a_table_under_any_index(got, expected, is_right):
    tables = (eval(each, {"s": SALES}) for each in (got, expected))
    assert (verdict(assert_matches, *tables, up_to="row order and index") == "right") == is_right


TRIPS = pd.DataFrame(
    {"id": range(4), "start": list("abbc"), "end": list("bcaa"), "km": [3.0, 1.0, 4.0, 1.5]}
).assign(year=[2026, 2027, 2027, 2026], day=pd.to_datetime(["2027-01-02", "2027-01-03"] * 2))
BY_START, BY_BOTH = "t.groupby('start').km.sum()", "t.groupby(['start', 'year']).km.sum()"
BY_LENGTH = "t.groupby(t.km > 2)[['km', 'id']].sum()"  # its index has the name of a column
FRAME = "t.groupby('start')[['km', 'id']].sum()"
BY_NUMBER, VALUE_COUNTS = "pd.Series({3: 10, 7: 20})", "pd.Series([0, 0, 1]).value_counts()"
TOTALS = "t[::{}].groupby('start', as_index=False, sort=False).km.sum().sort_values('km')"


@pytest.mark.parametrize(
    ("got", "expected", "is_right"),
    [
        ("pd.DataFrame.from_dict(e.to_dict('index'), orient='index').iloc[::-1, ::-1]", FRAME, 1),
        ("t.groupby(t.start.values)[['km', 'id']].sum()", FRAME, 1),
        ("e.rename_axis('Start')", FRAME, 1),
        ("e.set_index('start').rename_axis(None)", f"{FRAME}.reset_index()", 1),
        ("pd.Series({'c': 1.5, 'a': 3, 'b': 5})", BY_START, 1),
        ("pd.Series({'c': 1.5, 'a': 3, 'b': 5})", f"{BY_START}.reset_index()", 1),
        ("pd.DataFrame({'total': [3, 5, 1.5]}, index=t.start.unique())", BY_START, 1),
        ("pd.Series(e.to_dict())[::-1]", BY_BOTH, 1),
        ("pd.Series(e.swaplevel().to_dict())", BY_BOTH, 1),
        ("e.rename_axis(['start', None])", BY_BOTH, 1),
        ("e.set_axis(e.index.to_flat_index())", BY_BOTH, 1),
        ("e.reset_index('year').rename_axis(None)", BY_BOTH, 1),
        ("pd.Series({2027: 5, 2026: 4.5})", "t.groupby('year', as_index=False).km.sum()", 1),
        (
            "t.km.groupby(t.day.dt.date.values).sum()",
            "t.groupby('day', as_index=False).km.sum()",
            1,
        ),
        ("pd.Series(np.bincount(t.id % 2, t.km))", "t.groupby(t.id % 2).km.sum()", 1),
        ("e.rename_axis('what').reset_index(name='mean')[::-1]", "t[['km', 'id']].mean()", 1),
        ("e.rename_axis('what')", "t[['km', 'id']].mean()", 1),
        ("e[::-1]", "t[['km', 'id']].corr()", 1),
        ("e[::-1]", BY_LENGTH, 1),
        ("e.rename_axis('long').reset_index()", BY_LENGTH, 1),
        ("e.set_index('start', drop=False)", "t.set_index('id', drop=False)", 1),
        ("e.reset_index()", "t.km.groupby(t.start.rename('value')).sum()", 1),
        ("e.set_axis(e.index[::-1])", BY_LENGTH, 0),
        ("e.set_axis(e.index[::-1])", "t.groupby(t.id // 2)[['km', 'id']].sum()", 0),
        ("e.set_axis(['id', 'km'])", "t[['km', 'id']].mean()", 0),
        ("e.reset_index(drop=True)", "t[['km', 'id']].mean()", 0),
        ("e.set_axis(list('bac'))", FRAME, 0),
        ("e.set_axis(list('xyz'))", FRAME, 0),
        ("e.reset_index(drop=True)", FRAME, 0),
        ("e.rename_axis(None)[:2]", FRAME, 0),
        ("pd.Series({'c': 1.5, 'a': 3, 'B': 5})", BY_START, 0),
        ("pd.Series(e.index, e.values)", BY_START, 0),
        ("e.droplevel('year').rename_axis(None)", BY_BOTH, 0),
        ("pd.Series(e.swaplevel().to_dict())", "t.groupby(['start', 'end']).km.sum()", 0),
        ("t.set_axis([pd.NA] * t.shape[1], axis=1)", FRAME, 0),
        ("e.set_axis(pd.Index([(1, [2])] * 3, tupleize_cols=False))", FRAME, 0),
        ("t.drop(columns='id')", "t", 0),
        ("e.drop(columns='id')", "t[t.km > 2]", 0),
        ("e.reset_index()", "t[t.km > 2]", 0),
        # Unnamed integers that are keys
        ("e[::-1]", BY_NUMBER, 1),
        ("e.rename_axis('key').reset_index()", BY_NUMBER, 1),
        ("pd.Series({3: 20, 7: 10})", BY_NUMBER, 0),
        ("pd.Series({4: 10, 8: 20})", BY_NUMBER, 0),
        ("e.set_axis([pd.NA, 3])", BY_NUMBER, 0),
        ("e.reset_index()", VALUE_COUNTS, 1),
        ("pd.Series(np.bincount([0, 0, 1]))", VALUE_COUNTS, 1),
        ("pd.Series([1, 2])", VALUE_COUNTS, 0),
        ("e.reset_index(drop=True)", "pd.Series([4, 4, 9]).value_counts(normalize=True)", 0),
        ("e.set_axis([7, 3])", "pd.DataFrame({'a': [1, 2], 'b': ['x', 'y']}, [3, 7])", 0),
        ("e.set_axis([2027, 2026])", "t.groupby(t.year.values).km.sum()", 0),
        ("e.set_axis(e.index[::-1])", "pd.Series({(1, 2): 1, (3, 4): 2})", 0),
        # and that are leftover row numbers
        ("e[::-1]", "t[t.km > 2]", 1),
        ("e.reset_index(drop=True)", "t[t.km > 2]", 1),
        ("e.set_axis([5, 1])", "t.km[t.km > 2]", 1),
        ("e.reset_index(drop=True)[::-1]", "(t.km * t.id)[t.km < 2]", 1),
        ("e.reset_index(drop=True)", "t.km.sort_values()", 1),
        ("t[t.km > 9].reset_index(drop=True)", "t[t.km > 9]", 1),
        ("e.reset_index(drop=True)", "t.id.rename('count').iloc[[2, 0, 1]]", 1),
        ("e[::-1].reset_index(drop=True)", "t.id.rename('count')", 1),
        (TOTALS.format(-1), TOTALS.format(1), 1),
    ],
)
def test_keys_in_an_index_need_no_name(got, expected, is_right):
    names = {"t": TRIPS, "pd": pd, "np": np}
    expected = eval(expected, names)
    got = eval(got, names | {"e": expected})
    told = verdict(assert_matches, got, expected, up_to="row order and column order and index")
    assert (told == "right") == is_right


def test_counted_values_go_with_their_rows_even_if_they_are_0_1_2():
    counts = pd.Series([0, 0, 1]).value_counts()
    assert_matches(counts[::-1], counts, up_to="row order")
    assert verdict(assert_matches, pd.Series([1, 2]), counts, up_to="row order") != "right"


def test_columns_may_be_in_any_order_only_where_that_is_allowed():
    theirs = SALES.iloc[::-1, ::-1]
    assert_matches(theirs, SALES, up_to="row order and column order and index")
    assert_matches(theirs[::-1], SALES, up_to="index and column order")
    for up_to in ("row order and index", "column order and index"):
        assert verdict(assert_matches, theirs, SALES, up_to=up_to) != "right"
    swapped = SALES.rename(columns={"day": "sold", "sold": "day"})
    assert verdict(assert_matches, swapped, SALES, up_to="column order and index") != "right"


def test_another_index_alone_allows_no_other_order():
    assert_matches(SALES.set_axis(list("wxyz")), SALES, up_to="index")
    assert verdict(assert_matches, SALES[::-1], SALES, up_to="index") != "right"


def test_a_change_in_place_is_compared_and_a_copy_is_told():
    def descend(w, slope):
        w -= slope

    at = (np.ones(2), 0.5)
    assert_matches(descend, [0.5, 0.5], at=at, in_place=0)
    told = verdict(assert_matches, lambda w, slope: w - slope, descend, at=at, in_place=0)
    assert "does not change argument 1" in told
