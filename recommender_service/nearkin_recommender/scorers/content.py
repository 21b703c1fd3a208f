"""Items as the words of their titles and the values of their attributes."""

import numpy as np

from nearkin_common.arrays import starts_of
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.titles import plain
from nearkin_recommender.linalg.csr import CSR


def item_features(catalog: Catalog) -> CSR:
    """Items x tokens, with IDF weights. A row has unit length, or is empty."""
    numbers: dict[tuple[str, str], int] = {}
    rows = []
    for title, genres in zip(catalog.titles, catalog.genres, strict=True):
        tokens = [("title", word) for word in plain(title).split()]
        tokens += [("genres", genre.casefold()) for genre in genres]
        rows.append(sorted({numbers.setdefault(token, len(numbers)) for token in tokens}))
    lengths = [len(row) for row in rows]
    columns = np.array([column for row in rows for column in row], np.int32)
    weights = np.log((1 + len(rows)) / np.bincount(columns))[columns]
    items = np.repeat(np.arange(len(rows)), lengths)
    norms = np.sqrt(np.bincount(items, weights**2))
    return CSR.of(starts_of(lengths), columns, weights / norms[items])
