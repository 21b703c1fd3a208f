"""Turns parts, which hold any users, into blocks of whole users, all on the workers.

Every part is cut at the same ranges of user ids, and the pieces of one range are tidied into a
block. So all the rows of a user meet, in the order of the parts, and local rules settle the rest.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin.recommender.options import Feedback, FitOptions
from nearkin_recommender.data.catalog import Catalog
from nearkin_recommender.data.dataset import Dataset
from nearkin_recommender.data.histories import Histories
from nearkin_recommender.data.readers.assemble import (
    Item,
    Rows,
    are_whole_numbers,
    as_notes,
    in_order,
    recoded,
    tidied,
)
from nearkin_recommender.data.readers.rows import UNDATED, dated
from nearkin_recommender.data.readers.survey import Findings, Source, survey
from nearkin_recommender.data.vocabulary import Vocabulary
from nearkin_recommender.distributed.blocks import ClusterBlocks
from nearkin_recommender.distributed.cluster import Cluster, Held
from nearkin_recommender.distributed.parts import HeldParts, ReadPart
from nearkin_recommender.distributed.ranges import Ranges
from nearkin_recommender.distributed.shipping import Packed
from nearkin_recommender.live.changes import Changes
from nearkin_recommender.live.folding import fold_rows

MAX_BLOCK_ROWS = 8_000_000
_BYTES_A_ROW = 1_000  # of a task's memory: working on a block takes about a tenth of that


class _Outline(NamedTuple):
    """A block without its ratings."""

    user_ids: Sequence[str]
    item_ids: Sequence[str]  # also those whose ratings the live changes removed
    gone: Counter[str]
    any_read: bool  # whether it had ratings before the live changes


class _Block(NamedTuple):
    rows: Packed[Rows]
    outline: _Outline


def read_dataset(
    cluster: Cluster, source: Source, options: FitOptions, changes: Changes
) -> tuple[Dataset, list[str]]:
    """What `load_ratings` and `fold_in` give, but in blocks on the workers."""
    parts = HeldParts(cluster, options)
    findings = survey(source, options, parts.read)
    blocks, outlines = _grouped(parts, findings, changes)

    gone: Counter[str] = Counter()
    for outline in outlines:
        gone.update(outline.gone)
    notes = findings.notes(as_notes(gone), any(outline.any_read for outline in outlines))
    blocks = [block for block, outline in zip(blocks, outlines, strict=True) if outline.user_ids]
    if not blocks:
        raise InvalidInput(f"no rating of {findings.name} is left after the live changes")

    item_ids = in_order(chain(findings.catalog, *(outline.item_ids for outline in outlines)))
    items = [findings.catalog.get(item_id, Item()) for item_id in item_ids]
    dataset = Dataset(
        source=findings.name,
        feedback=findings.feedback,
        user_ids=Vocabulary(user_id for outline in outlines for user_id in outline.user_ids),
        catalog=Catalog(
            Vocabulary(item_ids), [i.title for i in items], [tuple(i.genres) for i in items]
        ),
        timed=findings.oldest != UNDATED,
        blocks=ClusterBlocks[_Block](cluster, blocks).map(partial(_histories, item_ids=item_ids)),
    )
    return dataset, notes


def _grouped(
    parts: HeldParts, findings: Findings, changes: Changes, by_value: bool = False
) -> tuple[list[Held], list[_Outline]]:
    cluster, samples = parts.cluster, parts.samples
    block_rows = min(MAX_BLOCK_ROWS, cluster.task_bytes / _BYTES_A_ROW)
    rounds = math.ceil(sum(sample.rows for sample in samples) / block_rows / cluster.lanes)
    by_value |= all(sample.are_numbers for sample in samples) and are_whole_numbers(changes.users)
    ranges = Ranges.of(samples, rounds * cluster.lanes, by_value)

    blocks = _start_blocks(parts, ranges, findings, changes)
    picked = [cluster.pick(at, attrgetter("outline"), block) for at, block in enumerate(blocks)]
    outlines: list[_Outline] = []
    with progress("Grouping ratings by user", len(blocks)) as advance:
        for held in picked:
            outlines.append(cluster.fetch(held))
            advance(1)
    if not by_value and all(are_whole_numbers(outline.user_ids) for outline in outlines):
        return _grouped(parts, findings, changes, by_value=True)  # no other id has a rating left
    return blocks, outlines


def _start_blocks(
    parts: HeldParts, ranges: Ranges, findings: Findings, changes: Changes
) -> list[Held]:
    cluster = parts.cluster
    cut = cluster.ship(partial(_cut, ranges=ranges))
    pieces: list[list[Held]] = [[] for _ in range(len(ranges))]
    for place, part in enumerate(parts.held):
        of_part = cluster.call(place, cut, part)
        for number, own in enumerate(pieces):
            own.append(cluster.pick(place, itemgetter(number), of_part))

    own_changes = [Changes() for _ in pieces]
    for user_id, user in changes.users.items():
        own_changes[ranges.place(user_id)].users[user_id] = user
    block = partial(_block, ranges=ranges, feedback=findings.feedback, oldest=findings.oldest)
    return [
        cluster.call(place, cluster.ship(partial(block, changes=own_changes[place])), *own)
        for place, own in enumerate(pieces)
    ]


def _cut(part: ReadPart, ranges: Ranges) -> list[Packed[Rows]]:
    return [Packed.of(piece) for piece in ranges.cut(part.rows.unpacked())]


def _block(
    *pieces: Packed[Rows], ranges: Ranges, feedback: Feedback, oldest: int, changes: Changes
) -> _Block:
    rows = dated(Rows.joined([piece.unpacked() for piece in pieces]), oldest)
    rows, gone = tidied(rows, feedback)
    any_read = len(rows.values) > 0
    if changes.users:
        rows, _ = tidied(fold_rows(rows, changes), feedback, rows.item_ids)
    user_ids = sorted(rows.user_ids, key=ranges.key)  # only this block's may be all numbers
    rows = replace(rows, user_ids=user_ids, users=recoded(rows.users, rows.user_ids, user_ids))
    return _Block(Packed.of(rows), _Outline(user_ids, rows.item_ids, gone, any_read))


def _histories(block: _Block, item_ids: Sequence[str]) -> Histories:
    rows = block.rows.unpacked()
    items = recoded(rows.items, rows.item_ids, item_ids)
    return Histories.of_rows(rows.users, items, rows.values, rows.times, len(rows.user_ids))
