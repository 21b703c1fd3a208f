"""New items, which had no events in training, and the trained items that are most like them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin_common.arrays import Flags, Floats, Ints, frozen
from nearkin_recommender.data.catalog import LISTED, PUT
from nearkin_recommender.linalg.csr import CSR, dense_product
from nearkin_recommender.live.catalog import LiveCatalog
from nearkin_recommender.scorers.content import Content, nearest

# Chosen with `benchmarks.catalog --date 2011-09-01 --seed 1`, which is not the split it reports.
_PROXIES = 20
_SHARPNESS = 3  # a proxy's weight is its cosine to this power

_MAX_POSTINGS = 5_000  # a token leads to no more than these, its most rated items
_STALE = 0.02  # the share of trained items that may have other words before all is indexed again


@dataclass(frozen=True)
class NewItems:
    """Each array has a row for each new item."""

    items: Ints
    features: CSR
    proxies: Ints  # the nearest trained items by content, nearest first
    weights: Floats  # of those. They add up to 1, or are all 0 for an item like no other
    postings: CSR  # tokens x trained items
    size: int  # of the version's catalog

    @cached_property
    def rows(self) -> Ints:
        """For each item, its row or -1. The last entry stands for all later items."""
        rows = np.full(max(self.size, self.items.max(initial=0) + 1) + 1, -1, np.int32)
        rows[self.items] = np.arange(len(self.items))
        return rows

    @cached_property
    def is_trained(self) -> Flags:
        """For each item of the version; then False, for all later ones."""
        return np.append(self.rows[: self.size] < 0, False)

    @cached_property
    def is_known(self) -> Flags:
        """As `rows`: whether the item is trained or new, and not one that only events named."""
        return (np.arange(len(self.rows)) < self.size) | (self.rows >= 0)

    def are_trained(self, items: Ints) -> Flags:
        return self.is_trained.take(items, mode="clip")

    def row(self, item: int) -> int:
        return int(self.rows.take(item, mode="clip"))

    def as_trained(self, item: int) -> tuple[Ints, Floats]:
        """Any item as trained items with weights: itself, or its proxies, or none."""
        if (row := self.row(item)) >= 0:
            return self.proxies[row][self.weights[row] > 0], self.weights[row][
                self.weights[row] > 0
            ]
        own = [item] * (item < self.size)
        return np.array(own, np.int32), np.ones(len(own), np.float32)

    def means(self, values: Floats) -> Floats:
        """For each new item, the weighted mean of its proxies' `values`."""
        return dense_product(self._by_proxy, frozen(values, np.float32))

    def cosines(self, row: int) -> tuple[Floats, Floats]:
        """Those of one new item's content to each item of the version, and to each new one."""
        width = max(self.postings.rows, int(self.features.columns.max(initial=0)) + 1)
        tokens, weights = self.features.row(row)
        own = np.zeros(width, np.float32)
        own[tokens] = weights
        indexed = tokens[tokens < self.postings.rows]
        trained = own[indexed] @ self.postings.scipy(self.size)[indexed]
        return np.asarray(trained), np.asarray(self.features.scipy(width) @ own)

    @cached_property
    def _by_proxy(self) -> CSR:
        lengths = (self.weights > 0).sum(axis=1)
        return CSR.of_padded(self.proxies, self.weights, lengths)


class NewItemIndex:
    """Follows a catalog. Nothing is indexed until there is a new item, and each is placed once.

    Unless it is to take the `listed` ones too, only items that were put count as new.
    """

    def __init__(self, catalog: LiveCatalog, listed: bool) -> None:
        self._catalog, self._least_status = catalog, LISTED if listed else PUT
        self._trained = catalog.stored.counts > 0
        self._new: NewItems | None = None
        self._stale: set[int] = set()
        with catalog.lock:
            self._followed = len(catalog.reworded)
            self._index()

    def current(self) -> NewItems | None:
        """None as long as there have been none."""
        reworded = self._catalog.reworded
        if self._followed < len(reworded):
            with self._catalog.lock:
                if changed := reworded[self._followed :]:
                    self._follow(np.unique(changed).astype(np.int32))
                    self._followed = len(reworded)
        return self._new

    def _follow(self, changed: Ints) -> None:
        old, is_new = self._new, self._are_new(changed)
        self._stale.update(changed[self._are_trained(changed)].tolist())
        if old is None:
            if is_new.any() or changed.max() >= len(self._trained):
                self._index()
        elif len(self._stale) > _STALE * self._trained.sum():
            self._index()
        elif not (kept := ~np.isin(old.items, changed)).all() or is_new.any():
            added = self._placed(changed[is_new], old.postings)
            features = old.features.scipy(self._content.width)[np.flatnonzero(kept)]
            self._new = NewItems(
                np.concatenate([old.items[kept], added.items]),
                CSR.stacked([CSR.of_scipy(features), added.features]),
                np.concatenate([old.proxies[kept], added.proxies]),
                np.concatenate([old.weights[kept], added.weights]),
                old.postings,
                old.size,
            )

    def _index(self) -> None:
        everything = np.arange(len(self._catalog.ids), dtype=np.int32)
        items, size = everything[self._are_new(everything)], len(self._trained)
        if not (len(items) or self._followed < len(self._catalog.reworded)):
            return
        self._content, self._stale = Content(self._catalog, size), set()
        features = self._content.features
        weights = features.weights * np.repeat(self._trained, features.lengths)
        postings = features.with_weights(weights).transposed(self._content.width)
        self._new = self._placed(items, postings.between(0, size).leading(_MAX_POSTINGS))

    def _placed(self, items: Ints, postings: CSR) -> NewItems:
        features, size = self._content.features_of(items.tolist()), len(self._trained)
        proxies, cosines = nearest(features, postings, size, _PROXIES)
        weights = cosines**_SHARPNESS
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        return NewItems(items, features, proxies, weights, postings, size)

    def _are_trained(self, items: Ints) -> Flags:
        return np.append(self._trained, False).take(items, mode="clip")

    def _are_new(self, items: Ints) -> Flags:
        return ~self._are_trained(items) & (self._catalog.statuses[items] >= self._least_status)
