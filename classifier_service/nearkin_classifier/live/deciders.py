"""The live examples that alone decide the label of a query with exactly their values.

Of several, the latest decides. But where many rows have the same values, as in a table of a few
categories, one more is evidence and no correction: it only votes, unless it changed a label.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.ids import Fingerprints
from nearkin_common.arrays import Doubles

MANY = 20  # examples with the same values


class Deciders:
    """Each `change` makes a new generation, and calls that are under way keep to theirs."""

    def __init__(self, examples: Examples) -> None:
        self.generation = 0
        self._fingerprints = Fingerprints(examples.features)
        self._of_row: dict[int, int] = {}  # the fingerprints of live rows
        self._of_table = self._fingerprints.of(examples.rows)
        self._sorted = np.sort(self._of_table)
        # The rest are by fingerprint.
        self._growth: defaultdict[int, int] = defaultdict(int)  # of its rows, since the table
        self._ranks: defaultdict[int, dict[int, int]] = defaultdict(dict)  # by row, oldest first
        self._history: dict[int, list[tuple[int, int | None]]] = {}  # generations and deciders
        taught = np.flatnonzero(examples.lessons)
        for row in taught[examples.lessons[taught].argsort()].tolist():
            self._ranks[self._of_table.item(row)][row] = examples.lessons.item(row)
        self._decide(self._ranks)

    def of(self, generation: int, rows: Doubles) -> list[tuple[int, int]]:
        """Pairs of one of `rows` and the example that decides it."""
        pairs = []
        for row, fingerprint in enumerate(self._fingerprints.of(rows).tolist()):
            if history := self._history.get(fingerprint):
                example = next((e for since, e in reversed(history) if since <= generation), None)
                if example is not None:
                    pairs.append((row, example))
        return pairs

    def change(self, ranks: Mapping[int, int], rows: Doubles, ended: Iterable[int]) -> None:
        """`ranks` are those of the examples that have begun, by row; and `rows` their values."""
        self.generation += 1
        touched = self._fingerprints.of(rows).tolist()
        for (row, rank), fingerprint in zip(ranks.items(), touched, strict=True):
            self._of_row[row], self._ranks[fingerprint][row] = fingerprint, rank
            self._growth[fingerprint] += 1
        for row in ended:
            touched.append(
                self._of_row.pop(row) if row in self._of_row else self._of_table.item(row)
            )
            self._ranks[touched[-1]].pop(row, None)
            self._growth[touched[-1]] -= 1
        self._decide(set(touched))

    def _decide(self, touched: Iterable[int]) -> None:
        keys = np.fromiter(touched, np.uint64)
        counts = self._sorted.searchsorted(keys, "right") - self._sorted.searchsorted(keys)
        for fingerprint, count in zip(keys.tolist(), counts.tolist(), strict=True):
            row, rank = next(reversed(self._ranks[fingerprint].items()), (None, 0))
            decides = rank % 2 or count + self._growth[fingerprint] < MANY
            self._history.setdefault(fingerprint, []).append(
                (self.generation, row if decides else None)
            )
