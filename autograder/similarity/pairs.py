"""Finds the pairs of authors who share more rare fingerprints than chance explains.

Each exercise or question is one piece of evidence. The fingerprints that two answers share are
weighed by their rarity, and the class itself then says how much that is: if only one pair in 5,000
shares as much, that is the chance of it. So the textbook's line counts for nothing, and one short
answer is never enough, since some pair must be the most alike. The chances of a pair's answers are
combined as in Fisher's method, allowing for the number of pairs and of answers that were searched.
A *surprise* is minus the logarithm of such a chance.

Fingerprints that many have are dropped, and the rest are indexed in a sparse matrix. Its product
with itself touches only the pairs that share one, so the time grows as the class does.
"""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import comb, gammaincc

from autograder.similarity.answers import OTHER_CODE, OTHER_TEXT, Answer, Span, Trait

MAX_HOLDERS = 50  # a fingerprint that more have, or more than a third of the class, is common
MAX_HOLDERS_OF_A_RESULT = 3  # a wrong result that more have is a common mistake
FEW = 5  # authors
MIN_OVERLAP = 0.3  # of the rare part of the shorter answer
RESULT_WEIGHT = 30  # a wrong result counts as this many other fingerprints
# A long match is unlikely even in a class too small to show it. So this is the least surprise, for
# each shared fingerprint that few have.
SURPRISE_OF_ONE = {
    Trait.RESULT: 5.0,
    Trait.STRUCTURE: 0.05,
    Trait.COMMENTS: 0.2,
    Trait.NAMES: 0.2,
    Trait.WORDING: 0.5,
}
# Chance repeats a line or two, and no long passage. So past this many fingerprints in one answer
# that at most three authors have, each further one adds more.
LONG = {Trait.STRUCTURE: 30, Trait.WORDING: 15}
SURPRISE_PAST_LONG = 0.3
# The surprise that lists a pair. Honest answers to related exercises are not independent, so two
# students whose other work differs need the higher one.
LOW_BAR, HIGH_BAR = 0.0, 10.0
BAR_FOR_RESULTS = 2.0  # with several wrong results in common, whatever their code is
UNLIKE, ALIKE = 0.8, 0.95  # the shares of all their code between which the bar falls
SEVERAL = 3  # answers
NEARLY_ALL, MOST = 0.9, 0.6  # the shares of a match by which a reason is worded
MAX_QUOTED = 60  # characters

Array = Any  # dense or sparse


@dataclass(frozen=True)
class Author:
    """A student, or the author of other work that the class is compared with."""

    name: str
    answers: dict[str, Answer]
    people: frozenset[str] = frozenset()  # two authors who have one in common are no pair
    in_class: bool = True

    def fingerprints(self, trait: Trait) -> set[int]:
        return {key for each in self.answers.values() for key in each.fingerprints.get(trait, ())}


class Match(NamedTuple):
    """What two answers to one item share."""

    item: str
    reasons: dict[Trait, str]
    answers: tuple[Answer, Answer]
    spans: tuple[list[Span], list[Span]]  # the shared parts of each text


class Pair(NamedTuple):
    """Two authors, with their matches. The first is in the class."""

    names: tuple[str, str]
    matches: list[Match]  # the strongest first

    @property
    def reasons(self) -> list[str]:
        return [reason for match in self.matches for reason in match.reasons.values()]


def find_pairs(authors: Sequence[Author]) -> list[Pair]:
    """List the pairs that chance does not explain, the strongest first."""
    authors = sorted(authors, key=lambda each: (not each.in_class, each.name))
    students = sum(each.in_class for each in authors)
    searched = math.comb(len(authors), 2) - math.comb(len(authors) - students, 2)
    names = sorted({item for each in authors for item in each.answers})
    if not (searched and names):
        return []
    people = _Index([each.people for each in authors]).has
    related = (people @ people.T) > 0
    anywhere = {trait: _Index([each.fingerprints(trait) for each in authors]) for trait in Trait}
    items = [_Item(name, authors, students, related, anywhere) for name in names]
    totals: Array = sum(item.surprise for item in items)
    firsts, seconds = (totals > math.log(searched) + LOW_BAR).nonzero()
    if not len(firsts):
        return []
    surprises = np.stack([item.surprise[firsts, seconds] for item in items], axis=1)
    combined = _combined(surprises) - math.log(searched)
    found = []
    for row in np.flatnonzero(combined > LOW_BAR):
        first, second = firsts[row], seconds[row]
        best = [
            items[at] for at in np.argsort(-surprises[row], kind="stable") if surprises[row, at]
        ]
        matches = [match for item in best if (match := item.match(first, second)).reasons]
        excess = combined[row] - _bar(authors[first], authors[second], matches)
        if excess > 0:
            pair = Pair((authors[first].name, authors[second].name), matches)
            found.append((-round(excess, 6), pair.names, pair))
    return [pair for _, _, pair in sorted(found, key=lambda each: each[:2])]


def _combined(surprises: Array) -> Array:
    """Return for each row the surprise that any few of its answers match as well as its best do."""
    counts = np.arange(1, surprises.shape[1] + 1)
    totals = np.cumsum(-np.sort(-surprises), axis=1)
    chances = comb(counts[-1], counts) * gammaincc(counts, totals)
    return -np.log(chances.min(axis=1).clip(1e-300))


def _bar(first: Author, second: Author, matches: list[Match]) -> float:
    """Return the surprise that a pair needs."""
    shares = []
    for item in first.answers.keys() & second.answers.keys():
        ours, theirs = (each.answers[item].fingerprints for each in (first, second))
        if Trait.STRUCTURE in ours and Trait.STRUCTURE in theirs:
            one, other = ours[Trait.STRUCTURE].keys(), theirs[Trait.STRUCTURE].keys()
            shares.append(len(one & other) / min(len(one), len(other)))
    alike = math.fsum(shares) / len(shares) if shares and len(matches) >= SEVERAL else 0
    results = sum(Trait.RESULT in match.reasons for match in matches)
    highest = BAR_FOR_RESULTS if results >= SEVERAL else HIGH_BAR
    return float(np.interp(alike, [UNLIKE, ALIKE], [highest, LOW_BAR]))


class _Index:
    """A matrix with a row for each author and a column for each key, which is 1 if they have it."""

    def __init__(self, rows: Sequence[Collection[Hashable]]) -> None:
        self.column: dict[Hashable, int] = {}
        columns = [self.column.setdefault(key, len(self.column)) for row in rows for key in row]
        starts = np.cumsum([0, *map(len, rows)])
        shape = (len(rows), len(self.column))
        self.has = sparse.csr_array((np.ones(len(columns)), columns, starts), shape).tocsc()
        self.holders = np.diff(self.has.indptr)  # of each column

    def shares_of(self, keys: list[int]) -> Array:
        """Return the share of these keys that each author has."""
        return self.has[:, [self.column[key] for key in keys]].sum(axis=1) / len(keys)


class _Item:
    """Everyone's answers to one exercise or question, and the `surprise` of each matching pair.

    `anywhere` indexes whole submissions, since students paste the same helper in different places.
    """

    def __init__(
        self,
        name: str,
        authors: Sequence[Author],
        students: int,
        related: Array,
        anywhere: dict[Trait, _Index],
    ) -> None:
        self._name, self._anywhere = name, anywhere
        self._answers = [each.answers.get(name) or Answer() for each in authors]
        self._answered = sum(bool(each.fingerprints) for each in self._answers)
        self._indexes: dict[Trait, _Index] = {}
        self._matching: dict[Trait, Array] = {}
        by_length = weight = sparse.csr_array(related.shape)
        for trait in Trait:
            self._indexes[trait] = _Index([a.fingerprints.get(trait, ()) for a in self._answers])
            shared = self._shared(trait)
            shared = shared - shared.multiply(related)
            self._matching[trait] = shared > 0
            weight = weight + shared * (RESULT_WEIGHT if trait is Trait.RESULT else 1)
            by_length = by_length + self._by_length(trait).multiply(shared > 0)

        pairs = weight[:students].tocoo()
        weights = pairs.data.round(6)
        as_alike = len(weights) - np.searchsorted(np.sort(weights), weights)
        of_the_best = math.log(max(1, math.comb(self._answered, 2)))
        least = by_length[pairs.coords] if pairs.nnz else weights
        surprise = np.maximum(of_the_best, least) - np.log(as_alike)
        self.surprise = sparse.csr_array((surprise.clip(0), pairs.coords), weight.shape)

    def _limit(self, trait: Trait) -> int:
        """Return the most authors that a rare fingerprint can have."""
        if trait is Trait.RESULT:
            return MAX_HOLDERS_OF_A_RESULT
        return min(MAX_HOLDERS, max(3, self._answered // 3))

    def _shared(self, trait: Trait) -> Array:
        """Weigh what each pair shares.

        Two short answers that are the same weigh more than two long ones that have a part alike.
        """
        index = self._indexes[trait]
        is_rare = index.holders <= self._limit(trait)
        rare, holders = index.has[:, is_rare], index.holders[is_rare]
        weighed = rare.multiply(np.log((self._answered + 1) / holders)).tocsr()
        pairs = sparse.triu(weighed @ rare.T, 1, format="coo")
        sizes = weighed.sum(axis=1)
        overlap = pairs.data / np.minimum(sizes[pairs.row], sizes[pairs.col])
        pairs.data *= overlap**2 * (overlap >= MIN_OVERLAP)
        pairs.eliminate_zeros()
        return pairs.tocsr()

    def _by_length(self, trait: Trait) -> Array:
        """Return each pair's surprise from how much they share that few have anywhere."""
        index, anywhere = self._indexes[trait], self._anywhere[trait]
        holders = anywhere.holders[[anywhere.column[key] for key in index.column]]
        few = index.has[:, holders <= min(FEW, self._limit(trait))]
        surprise = few @ few.T * SURPRISE_OF_ONE[trait]
        if trait in LONG:
            fewest = index.has[:, holders <= min(3, self._answered // 4)]
            past = fewest @ fewest.T
            past.data = (past.data - LONG[trait]).clip(0)
            surprise = surprise + past * SURPRISE_PAST_LONG
        return surprise

    def match(self, first: int, second: int) -> Match:
        """Say what two authors share here."""
        answers = self._answers[first], self._answers[second]
        match = Match(self._name, {}, answers, ([], []))
        for trait in (each for each in Trait if self._matching[each][first, second]):
            index, limit = self._indexes[trait], self._limit(trait)
            ours, theirs = (each.fingerprints[trait] for each in answers)
            keys = [k for k in ours if k in theirs and index.holders[index.column[k]] <= limit]
            spans = merged([ours[key] for key in keys])
            quotes = [answers[0].text[start:end] for start, end in spans]
            others = np.delete(self._anywhere[trait].shares_of(keys), [first, second])
            if trait is not Trait.NAMES or (others >= MOST).sum() + 2 <= FEW:
                is_whole = len(ours.keys() & theirs) >= NEARLY_ALL * min(len(ours), len(theirs))
                what = _what(self._name, trait, quotes, is_whole)
                match.reasons[trait] = f"{what}, {_who_else(others)}"
                match.spans[0].extend(ours[key] for key in keys)
                match.spans[1].extend(theirs[key] for key in keys)
        return match


def _what(item: str, trait: Trait, quotes: list[str], is_whole: bool) -> str:
    item = f"their {item}" if item in (OTHER_CODE, OTHER_TEXT) else f"`{item}`"
    quote = " ".join(max(quotes, key=len, default="").split())
    quote = quote if len(quote) <= MAX_QUOTED else f"{quote[:MAX_QUOTED]}…"
    names = ", ".join(f"`{name[:MAX_QUOTED]}`" for name in quotes[:FEW])
    return {
        Trait.RESULT: f"the same wrong result on {item}",
        Trait.STRUCTURE: f"code {'of' if is_whole else 'partly of'} the same structure in {item}",
        Trait.COMMENTS: f'the same words in comments on {item} ("{quote}")',
        Trait.NAMES: f"the same {'names' if quotes[1:] else 'name'} in {item} ({names})",
        Trait.WORDING: f'the same words in {item} ("{quote}")',
    }[trait]


def _who_else(shares: Array) -> str:
    """Say how many have a match too, given the share of it that each other author has."""
    others = int((shares >= MOST).sum())
    who = {0: "nobody else has", 1: "1 other has"}.get(others, f"{others} others have")
    return f"which {who}" if others == (shares >= NEARLY_ALL).sum() else f"most of which {who}"


def merged(spans: list[Span]) -> Iterator[Span]:
    """Join the spans that overlap, and leave out the empty ones."""
    start = end = 0
    for next_start, next_end in sorted(spans):
        if next_start > end:
            yield from [(start, end)] if start < end else []
            start = next_start
        end = max(end, next_end)
    yield from [(start, end)] if start < end else []


def clusters(pairs: Sequence[tuple[str, str]]) -> list[list[str]]:
    """Find the sets of three or more that pairs link, in the order of their first pairs."""
    linked: dict[str, frozenset[str]] = {}
    for pair in pairs:
        both = frozenset(pair).union(*(linked.get(name, ()) for name in pair))
        linked.update(dict.fromkeys(both, both))
    found = dict.fromkeys(linked[first] for first, _ in pairs)
    return [sorted(each) for each in found if len(each) > 2]
