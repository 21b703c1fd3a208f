"""Items as the words of their titles and the values of their attributes."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from nearkin_common.arrays import Floats, Ints, starts_of
from nearkin_common.kernels import kernel
from nearkin_recommender.data.attributes import Attributes, Texts, terms
from nearkin_recommender.data.titles import plain
from nearkin_recommender.linalg.csr import CSR
from nearkin_recommender.linalg.topk import top_k

_MAX_TERM_LENGTH = 60  # a longer text is prose or an address, which no other item shares


class Described(Protocol):
    @property
    def titles(self) -> Sequence[str]: ...
    @property
    def attributes(self) -> Attributes: ...


class Content:
    """The tokens of the first `size` items, with IDF weights.

    Of numbers only the price counts, by its band: a stock does not say what an item is.
    """

    def __init__(self, catalog: Described, size: int) -> None:
        self._catalog = catalog
        self._numbers: dict[str, int] = {}
        tokens = self._tokens(range(size))
        self._rarities = np.log((1 + size) / np.bincount(tokens.columns))
        self._rarest = math.log(1 + size)
        self.features = self._weighted(tokens)

    @property
    def width(self) -> int:
        return len(self._numbers)

    def features_of(self, items: Iterable[int]) -> CSR:
        """As `features`, for items as they are now. Their new tokens add to `width`."""
        return self._weighted(self._tokens(items))

    def _tokens(self, items: Iterable[int]) -> CSR:
        titles, attributes, numbers = self._catalog.titles, self._catalog.attributes, self._numbers
        texts = {key: column for key, column in attributes.items() if isinstance(column, Texts)}
        prices = attributes.get("price")
        known: dict[tuple[str, object], list[str]] = {}
        lengths, columns = [], []
        for item in items:
            tokens = plain(titles[item]).split()
            for key, column in texts.items():
                if (key, value := column.get(item)) not in known:
                    short = (term for term in terms(value) if len(term) <= _MAX_TERM_LENGTH)
                    known[key, value] = [f"{key}={term}" for term in sorted(short)]
                tokens += known[key, value]
            if prices and isinstance(price := prices.get(item), float) and price > 0:
                tokens.append(f"price={round(math.log2(price))}")
            row = sorted({numbers.setdefault(token, len(numbers)) for token in tokens})
            lengths.append(len(row))
            columns += row
        return CSR.of(starts_of(lengths), columns, np.ones(len(columns)))

    def _weighted(self, tokens: CSR) -> CSR:
        weights, is_known = (
            np.full(len(tokens.columns), self._rarest),
            tokens.columns < len(self._rarities),
        )
        weights[is_known] = self._rarities[tokens.columns[is_known]]
        rows = np.repeat(np.arange(tokens.rows), tokens.lengths)
        return tokens.with_weights(weights / np.sqrt(np.bincount(rows, weights**2))[rows])


def item_features(catalog: Described) -> CSR:
    """Items x tokens, with IDF weights. A row has unit length, or is empty."""
    return Content(catalog, len(catalog.titles)).features


@kernel()
def nearest(rows: CSR, postings: CSR, size: int, k: int) -> tuple[Ints, Floats]:
    """[rows, k]: the items with the highest cosines to each row, and those, filled up with 0.

    `postings` is tokens x items, for `size` items. It may lack the last tokens.
    """
    count = len(rows.starts) - 1
    items, cosines = np.zeros((count, k), np.int32), np.zeros((count, k), np.float32)
    sums, met = np.zeros(size, np.float32), np.empty(size + 1, np.int32)
    for row in range(count):
        found = 0
        for place in range(rows.starts[row], rows.starts[row + 1]):
            token, weight = rows.columns[place], rows.weights[place]
            if token + 1 < len(postings.starts):
                for entry in range(postings.starts[token], postings.starts[token + 1]):
                    item = met[found] = postings.columns[entry]
                    found += sums[item] == 0
                    sums[item] += weight * postings.weights[entry]
        scores = np.empty(found, np.float32)
        for place in range(found):
            scores[place], sums[met[place]] = sums[met[place]], 0
        best, best_scores = top_k(scores, met[:found], k, 0.0)
        for place in range(len(best)):
            items[row, place], cosines[row, place] = best[place], best_scores[place]
    return items, cosines
