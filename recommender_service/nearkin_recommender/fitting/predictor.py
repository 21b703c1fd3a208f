"""Fits what the rating predictor needs: items' biases, and how pairs of items go together."""

from functools import partial

import numpy as np

from nearkin_common.arrays import Doubles, Floats, Longs, frozen
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.gram import Gram
from nearkin_recommender.fitting.sparse import columns_between, user_rows
from nearkin_recommender.fitting.statistics import item_sums
from nearkin_recommender.model.histories import Histories
from nearkin_recommender.model.predictor import BIAS_PRIOR, Predictor, residuals
from nearkin_recommender.model.scale import Scale
from nearkin_recommender.model.table import Table

_HEAD = 4_000  # the most rated items, whose pairs are kept: 64 MB
_BIAS_PASSES = 6


def fit_predictor(blocks: Blocks[Histories], counts: Longs, scale: Scale) -> Predictor:
    fame = np.log(counts + 1.0)
    fame -= np.average(fame, weights=counts)
    bias = _fit_bias(blocks, counts, fame, scale)

    head = counts[:_HEAD][counts[:_HEAD] > 0]

    def products(block: Histories, weights: np.ndarray) -> Table:
        return columns_between(user_rows(block, weights), 0, len(head))

    pairs = (
        Gram(blocks.map(lambda b: products(b, residuals(b, scale, bias))), head).symmetric().whole()
    )
    raters = (
        Gram(blocks.map(lambda b: products(b, np.ones_like(b.values))), head).symmetric().whole()
    )
    np.copyto(pairs, raters, where=~np.tri(len(head), dtype=np.bool_))
    single = partial(frozen, dtype=np.float32)
    return Predictor(single(bias), single(fame), single(counts), single(pairs))


def _fit_bias(blocks: Blocks[Histories], counts: Longs, fame: Doubles, scale: Scale) -> Floats:
    """Items' and users' biases in turn. An item's shrinks toward a line in its log popularity."""
    bias = np.zeros(len(counts), np.float32)
    line = np.column_stack([np.ones(len(counts)), fame])
    trust = counts / (counts + BIAS_PRIOR)
    for _ in range(_BIAS_PASSES):
        sums = blocks.sum(partial(_residual_sums, scale=scale, bias=bias)) + counts * bias
        means = sums / np.maximum(counts, 1)
        slopes = np.linalg.solve((line.T * trust) @ line + np.eye(2), (line.T * trust) @ means)
        bias = (trust * means + (1 - trust) * (line @ slopes)).astype(np.float32)
    return bias


def _residual_sums(block: Histories, scale: Scale, bias: Floats) -> Doubles:
    return item_sums(block, residuals(block, scale, bias), len(bias))
