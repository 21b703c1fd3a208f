"""The default method: the taste and sequence tables, and the trend, mixed by their settings."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.sparse import diags_array

from nearkin.progress import progress
from nearkin_common.arrays import Longs, frozen
from nearkin_recommender.fitting.blocks import Blocks
from nearkin_recommender.fitting.neighbors import SIMILAR_KEPT, Cosines
from nearkin_recommender.fitting.sequence import fit_sequence
from nearkin_recommender.fitting.sparse import as_matrix, as_table, leading, user_rows
from nearkin_recommender.fitting.taste import Taste
from nearkin_recommender.fitting.trend import Trend, fit_trend
from nearkin_recommender.model.histories import NO_TIME, Histories
from nearkin_recommender.model.ranker import Ranker
from nearkin_recommender.model.scale import Scale
from nearkin_recommender.model.table import Table

# A regression's cost is cubic in items, so each covers a head: the items with enough ratings, but
# always the first _MIN_HEAD and never more than its limit.
_MIN_HEAD = 2_000
_TASTE_RATINGS, MAX_TASTE_HEAD = 2, 12_000
_SEQUENCE_RATINGS, _MAX_SEQUENCE_HEAD = 5, 8_000

_SIMILAR_PRIOR = 10.0  # raters added to each item's norm
_FIRST_RATER_DOUBT = 0.95  # the share of two items' first shared rater that may well be chance
_NOT_LIKED = 0.5  # what a rating that is no like counts for in similarity
_STAND_IN = 0.15  # a similarity's worth as a taste weight
_RARE, _RARE_SOURCES = 10, 20  # an item with fewer ratings is pointed to by so many others


@dataclass(frozen=True)
class Settings:
    """See FitOptions. These defaults are where tuning starts."""

    ridge: float = 100.0
    ridge_slope: float = 0.5
    damping: float = 0.0
    visit_share: float = 0.75
    return_share: float = 0.3
    half_life: float = 0.1
    trend: float = 0.0
    popular_share: float = 0.0
    agreement: float = 1.0

    def described(self, timed: bool, rated: bool) -> dict[str, float]:
        """The settings that have a say."""
        idle = [] if timed else ["visit_share", "return_share", "half_life", "trend"]
        idle += [] if rated else ["agreement"]
        return {name: value for name, value in asdict(self).items() if name not in idle}


class Blend:
    """Rankers for one set of ratings. Each part is fitted once, however many settings are tried."""

    def __init__(
        self,
        blocks: Blocks[Histories],
        counts: Longs,
        scale: Scale,
        timed: bool,
        keep: int,
        max_head: int = MAX_TASTE_HEAD,
    ) -> None:
        self._blocks, self._counts, self._scale = blocks, counts, scale
        self._timed, self._keep, self._max_head = timed, keep, max_head
        self._taste_tables: dict[tuple[float, float], Table] = {}
        self._trend = cache(partial(fit_trend, blocks, counts, scale))

    def ranker(self, settings: Settings) -> Ranker:
        trend, scale = self.trend(settings.half_life), self._scale
        taste = self._taste_table(settings.ridge, settings.ridge_slope)
        if settings.damping:
            factors = (np.maximum(self._counts, 1) ** -settings.damping).astype(np.float32)
            taste = taste.with_weights(taste.weights * factors[taste.columns])
        ranker = Ranker.of(taste, scale.liking, trend.popularity)._replace(
            blended=True, popular_share=float(settings.popular_share)
        )
        if not self._timed:
            return ranker
        return ranker._replace(
            sequence=self._sequence,
            per_star=1 / scale.spread if scale.is_rated else 0.0,
            visit_share=float(settings.visit_share),
            return_share=float(settings.return_share),
            boost=frozen(trend.rise**settings.trend, np.float32),
            lately=trend.since if settings.trend or settings.popular_share else NO_TIME,
        )

    def trend(self, half_life: float) -> Trend:
        return self._trend(half_life if self._timed else None)

    @cached_property
    def similar(self) -> Table:
        """Each item's nearest neighbours by a shrunk cosine of who liked it."""
        liked = self._scale.liking.liked
        rows = self._blocks.map(lambda b: user_rows(b, np.where(b.values >= liked, 1, _NOT_LIKED)))
        return Cosines(rows, self._counts, _SIMILAR_PRIOR).nearest(SIMILAR_KEPT, _FIRST_RATER_DOUBT)

    @cached_property
    def _sequence(self) -> Table:
        head = self._head(_SEQUENCE_RATINGS, _MAX_SEQUENCE_HEAD)
        with progress("Learning what follows what"):
            table = fit_sequence(self._blocks, head, self._scale, self._keep)
        return self._for_all_items(table)

    @cached_property
    def _taste(self) -> Taste:
        return Taste(self._blocks, self._head(_TASTE_RATINGS, MAX_TASTE_HEAD), self._scale.liking)

    def _taste_table(self, ridge: float, ridge_slope: float) -> Table:
        if (ridge, ridge_slope) not in self._taste_tables:
            with progress("Learning tastes"):
                table = self._for_all_items(self._taste.solve(ridge, ridge_slope, self._keep))
            self._taste_tables[ridge, ridge_slope] = self._with_rare_items(table)
        return self._taste_tables[ridge, ridge_slope]

    def _with_rare_items(self, table: Table) -> Table:
        """Similarities stand in for the weights that the regression lacks, or that were pruned.

        An item that it knows no like of points to its similar items, and a rare item is pointed to
        by its nearest ones.
        """
        counts, size = self._counts, len(self._counts)
        head = len(self._taste.liked)
        unknown = ~np.pad(self._taste.liked, (0, size - head))
        rare = (counts > 1) & ((np.arange(size) >= head) | (~unknown & (counts < _RARE)))
        outgoing = diags_array(unknown, dtype=np.float32) @ as_matrix(self.similar, size)
        incoming = diags_array(rare, dtype=np.float32) @ as_matrix(
            leading(self.similar, _RARE_SOURCES), size
        )
        weights, stand_ins = as_matrix(table, size), outgoing.maximum(incoming.T)
        stand_ins -= stand_ins.multiply(weights.astype(np.bool_))
        return as_table(weights + np.float32(_STAND_IN) * stand_ins)

    def _head(self, min_ratings: int, limit: int) -> Longs:
        """The counts of the items that a regression covers."""
        counts = self._counts[: min(limit, self._max_head)]
        return counts[
            (counts >= min_ratings) | ((counts > 0) & (np.arange(len(counts)) < _MIN_HEAD))
        ]

    def _for_all_items(self, table: Table) -> Table:
        return Table.stacked([table, Table.empty(len(self._counts) - table.rows)])
