"""Turns parts, which hold any users, into blocks of whole users, all on the workers.

Every part is cut at the same ranges of user ids, and the pieces of one range are grouped into a
block. So all the rows of a user meet, in the order of the parts, and the local code does the rest.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter

from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin.recommender.options import FitOptions
from nearkin_common.tables.table import counted
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.interactions import Forgotten, Interactions, Outline
from nearkin_recommender.data.readers.sources import Source, opened
from nearkin_recommender.data.readers.survey import Group, survey
from nearkin_recommender.distributed.blocks import ClusterBlocks
from nearkin_recommender.distributed.cluster import Cluster, Held, connected
from nearkin_recommender.distributed.parts import HeldParts, ReadPart
from nearkin_recommender.distributed.ranges import Ranges
from nearkin_recommender.distributed.shipping import Packed

MAX_BLOCK_ROWS = 8_000_000
_BYTES_A_ROW = 1_000  # of a task's memory: working on a block takes about a tenth of that


@contextmanager
def on_cluster(
    scheduler: str,
    data: Data,
    options: FitOptions,
    live: Interactions | None,
    forgotten: Forgotten | None,
) -> Iterator[Dataset]:
    """What `read_dataset` gives, but in blocks on the workers of a cluster."""
    with opened(data, options) as source, connected(scheduler) as cluster:
        dataset = spread(cluster, source, options, live, forgotten)
        note(f"training on {counted(cluster.lanes, 'worker')}")
        yield dataset


def spread(
    cluster: Cluster,
    source: Source,
    options: FitOptions,
    live: Interactions | None,
    forgotten: Forgotten | None,
) -> Dataset:
    parts = HeldParts(cluster, options)
    findings = survey(source, options, parts.read, live)
    if live:
        parts.add(live)
    block_rows = min(MAX_BLOCK_ROWS, cluster.task_bytes / _BYTES_A_ROW)
    rounds = math.ceil(sum(sample.rows for sample in parts.samples) / block_rows / cluster.lanes)
    ranges = Ranges.of(parts.samples, rounds * cluster.lanes)

    held = _start_blocks(parts, ranges, findings.grouping(ranges.by_value, forgotten))
    del parts
    outlines, blocks = [], []
    with progress("Grouping ratings by user", len(held)) as advance:
        while held:
            outline, events = held.pop(0)
            outlines.append(cluster.fetch(outline).unpacked())
            blocks += [events] * bool(outlines[-1].user_ids)
            advance(1)
    return findings.dataset(outlines, ClusterBlocks(cluster, blocks))


def _start_blocks(parts: HeldParts, ranges: Ranges, group: Group) -> list[tuple[Held, Held]]:
    """Each range's outline and events."""
    cluster = parts.cluster
    cut = cluster.ship(partial(_cut, ranges=ranges))
    pieces: list[list[Held]] = [[] for _ in range(len(ranges))]
    for place, part in enumerate(parts.held):
        of_part = cluster.call(place, cut, part)
        for number, own in enumerate(pieces):
            own.append(cluster.pick(place, itemgetter(number), of_part))
    block = cluster.ship(partial(_block, group))
    blocks = (cluster.call(place, block, *own) for place, own in enumerate(pieces))
    return [
        (cluster.pick(place, itemgetter(0), both), cluster.pick(place, itemgetter(1), both))
        for place, both in enumerate(blocks)
    ]


def _cut(part: ReadPart, ranges: Ranges) -> list[Packed[Interactions]]:
    return [Packed.of(piece) for piece in ranges.cut(part.rows.unpacked())]


def _block(group: Group, *pieces: Packed[Interactions]) -> tuple[Packed[Outline], Events]:
    outline, events = group(Interactions.joined([piece.unpacked() for piece in pieces]))
    return Packed.of(outline), events
