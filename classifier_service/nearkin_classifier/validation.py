"""Asking training rows about themselves: each is answered without its own vote, or its group's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.splits import distinct, split
from nearkin_classifier.index import build_index
from nearkin_classifier.index.base import Index, Neighbors, Result
from nearkin_classifier.spaces.guided import AnySpace, GuidedSpace, training_points
from nearkin_classifier.spaces.space import Space
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Doubles, Ints, Longs

_LARGEST_GROUP = 100  # distinct rows; with larger groups, hold some groups out instead

# Gets some queries' neighbours, with the vote that knows them, and those queries' labels.
Use = Callable[[Vote, Neighbors, Ints], Result]


@dataclass(frozen=True)
class Voters:
    """Rows that are ready to be searched, and to vote."""

    index: Index
    vote: Vote
    point_of_row: Longs

    @classmethod
    def place(cls, examples: Examples, folds: Longs, space: AnySpace, metric: str) -> Self:
        points = training_points(space, examples.rows, folds)
        firsts, point_of_row = distinct(points)
        if len(firsts) < len(points):
            points = points[firsts]
        is_guided = isinstance(space, GuidedSpace)
        index, order = build_index(points, metric == "manhattan", is_guided=is_guided)
        renumbered = np.empty_like(order)
        renumbered[order] = np.arange(len(order))
        point_of_row = renumbered[point_of_row]
        return cls(
            index, Vote.build(point_of_row, examples.labels, len(examples.classes)), point_of_row
        )


class Candidate(NamedTuple):
    """A space to measure.

    One that has learnt from the labels of few rows suits those rows better than new ones. Each fold
    is then asked in a stand-in for it, which was fitted to the other folds.
    """

    space: AnySpace
    stand_ins: Sequence[Space] = ()


class Validation:
    """Queries with known labels, and the references among which they seek neighbours.

    Both are indices into the examples, and the queries are usually some of the references.
    """

    def __init__(
        self,
        examples: Examples,
        groups: Longs,
        folds: Longs,
        choose_references: Callable[[Longs], Longs],
        choose_queries: Callable[[Longs], Longs],
    ) -> None:
        """The two functions thin out the rows that they are given, and keep their order."""
        self._examples, self._groups, self._folds = examples, groups, folds
        self.references = asked = choose_references(np.arange(len(examples)))
        sizes = _distinct_rows_by_group(examples, groups, self.references)
        if sizes.max() > _LARGEST_GROUP:
            kept, asked = split(groups, 0.7 * len(groups), np.random.default_rng(0))
            self.references, sizes[:] = choose_references(kept), 0
        self.queries = choose_queries(asked)
        self._skipped = int(sizes[groups[self.queries]].max())  # the most points that a query skips

    def ask(
        self,
        candidate: Candidate,
        metric: str,
        k: int,
        use: Use[Result],
        whole: Voters | None = None,
    ) -> list[Result]:
        """Search for the queries, a part at a time. `whole` may spare placing all examples."""
        if not candidate.stand_ins:
            is_usable = whole and len(self.references) == len(self._examples)
            voters = whole if whole and is_usable else self._voters(candidate.space, metric)
            return self._search(candidate.space, voters, self.queries, k, use)
        results = []
        for fold, space in enumerate(candidate.stand_ins):
            if len(queries := self.queries[self._folds[self.queries] == fold]):
                results += self._search(space, self._voters(space, metric), queries, k, use)
        return results

    def points(self, space: AnySpace, chosen: Longs) -> Doubles:
        return training_points(space, self._examples.rows[chosen], self._folds[chosen])

    def _voters(self, space: AnySpace, metric: str) -> Voters:
        examples, folds = self._examples.take(self.references), self._folds[self.references]
        return Voters.place(examples, folds, space, metric)

    def _search(
        self, space: AnySpace, voters: Voters, queries: Longs, k: int, use: Use[Result]
    ) -> list[Result]:
        """A query skips the points of its own group.

        If its own point also holds rows of other groups, it gets a copy that lacks its vote.
        """
        vote, point_of_row = voters.vote, voters.point_of_row
        groups, point_count = self._groups[self.references], len(vote.offsets) - 1
        owners = np.empty(point_count, np.int64)  # the group of each point, or -1 for several
        owners[point_of_row] = groups
        owners[point_of_row[owners[point_of_row] != groups]] = -1
        truths, own_points = self._examples.labels[queries], np.full(len(queries), -1)
        if self._skipped and owners.min() < 0:
            own_points = point_of_row[np.searchsorted(self.references, queries)]
            vote = vote.with_copies(own_points, without=truths)

        def leave_out(part: Longs, found: Neighbors) -> Result:
            starts, points, distances = found
            points, query = points[: starts[-1]], part.repeat(np.diff(starts))
            kept = np.flatnonzero(owners[points] != self._groups[queries[query]])
            points = np.where(points == own_points[query], point_count + query, points)
            others = np.searchsorted(kept, starts), points[kept], distances[kept]
            return use(vote, others, truths[part])

        return voters.index.search_in_parts(
            self.points(space, queries), k + self._skipped, leave_out
        )


def _distinct_rows_by_group(examples: Examples, groups: Longs, chosen: Longs) -> Longs:
    """How many different rows each group has among the chosen."""
    sizes = np.bincount(groups[chosen], minlength=groups.max() + 1)
    shared = chosen[sizes[groups[chosen]] > 1]
    which = distinct(examples.rows[shared])[1]
    copies = np.ones(len(shared), bool)
    copies[np.unique(groups[shared] * len(examples) + which, return_index=True)[1]] = False
    return sizes - np.bincount(groups[shared[copies]], minlength=len(sizes))
