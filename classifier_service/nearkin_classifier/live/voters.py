"""Which examples are at each point, as they come and go.

A point whose examples change gets a new entry at the end of the vote, and its old one stays for the
calls that are under way. Once most entries are stale, the vote is built again.
"""

from collections.abc import Sequence

import numpy as np

from nearkin_classifier.live.growing import Growing
from nearkin_classifier.live.index import LiveIndex
from nearkin_classifier.model import Model
from nearkin_classifier.vote import Vote
from nearkin_common.arrays import Doubles, Ints, Longs, starts_of


class LiveVoters:
    def __init__(self, model: Model) -> None:
        vote, sizes = model.vote, np.diff(model.vote.offsets[:, 0])
        point_of_row = np.empty(len(vote.members), np.int32)
        point_of_row[vote.members] = np.arange(len(sizes)).repeat(sizes)
        self._point_of_row, self._row_count = Growing(point_of_row), len(point_of_row)
        self._entries = Growing(np.arange(len(sizes), dtype=np.int32))
        self._live = Growing(model.space.points(model.examples.rows_at(np.arange(1)))[:0])
        self._points: dict[int, int] = {}  # the live ones, by a hash of their coordinates
        self._offsets, self._members = Growing(vote.offsets), Growing(vote.members)
        self._tallies, self.vote = Growing(vote.tallies), vote
        metric = model.settings.metric
        self.index = LiveIndex(model.index, metric, self._entries.array, self._live.array)

    def place(self, sources: Sequence[int], coordinates: Doubles) -> None:
        """Give the next rows the points of their `sources`.

        Those that are their own source have `coordinates`, and share a live point where one lies.
        """
        known, entries, places = self._point_of_row.array, self._entries.array, iter(coordinates)
        points: list[int] = []
        fresh: list[Doubles] = []
        for row, source in enumerate(sources, len(known)):
            if source != row:
                points.append(known[source] if source < len(known) else points[source - len(known)])
                continue
            place = next(places)
            point = self._points.get(key := hash(place.tobytes()))
            if point is None or (point < len(entries) and entries[point] < 0):
                point = self._points[key] = len(entries) + len(fresh)
                fresh.append(place)
            points.append(point)
        self._point_of_row.extend(points)
        self._live.extend(np.reshape(fresh, (len(fresh), self._live.array.shape[1])))

    def change(
        self, begun: Longs, ended: Longs, labels: Ints, class_count: int, *, renumbered: bool
    ) -> None:
        """Take in the rows that were just placed, and leave out the `ended` ones.

        `labels` are those of all rows. `renumbered` says that the classes have other indices now.
        """
        point_of_row, before = self._point_of_row.array, self._entries.array
        self._row_count += len(begun) - len(ended)
        touched = np.unique(point_of_row[np.concatenate([begun, ended])]).astype(np.int64)
        is_anew = renumbered or len(self._members) > 2 * self._row_count + 1_000
        old = np.flatnonzero(before >= 0) if is_anew else touched[touched < len(before)]
        rows = np.setdiff1d(np.concatenate([self._rows_in(before[old]), begun]), ended)
        if is_anew:
            self._offsets = Growing(self.vote.offsets[:1])
            self._members = Growing(self.vote.members[:0])
            self._tallies = Growing(self.vote.tallies[:0])

        # Points that are only added need no copy of all the entries.
        first = 0 if len(old) else len(before)
        added = np.full(np.count_nonzero(touched >= len(before)), -1, np.int32)
        entries = np.concatenate([before[first:], added])
        entries[old] = -1
        points, which = np.unique(point_of_row[rows], return_inverse=True)
        entries[points - first] = len(self._offsets) - 1 + np.arange(len(points))
        if len(old):
            self._entries = Growing(entries)
        else:
            self._entries.extend(entries)
        if len(rows):
            more = Vote.build(which, labels[rows], class_count)
            self._offsets.extend(self._offsets.array[-1] + more.offsets[1:])
            self._members.extend(rows[more.members])
            self._tallies.extend(more.tallies)

        self.vote = Vote(self._offsets.array, self._members.array, self._tallies.array, class_count)
        gone = touched[entries[touched - first] < 0]
        self.index = self.index.changed(self._entries.array, self._live.array, gone)

    def _rows_in(self, entries: Ints) -> Ints:
        firsts = self.vote.offsets[entries, 0]
        sizes = self.vote.offsets[entries + 1, 0] - firsts
        starts = starts_of(sizes)
        places = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(sizes)
        return np.asarray(self.vote.members[places])
