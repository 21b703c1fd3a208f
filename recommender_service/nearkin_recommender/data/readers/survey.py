"""Reads all the parts of a source, and decides what only all of them together can tell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from nearkin.errors import InvalidInput, listed
from nearkin.plugins import Data
from nearkin.progress import note, progress
from nearkin.recommender.options import FitOptions
from nearkin_common.tables.files import File
from nearkin_recommender.data.aggregation import Aggregation
from nearkin_recommender.data.dataset import Dataset, Description
from nearkin_recommender.data.events import RATING, ROW, VIEW, Events
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import Forgotten, Interactions, Outline, grouped
from nearkin_recommender.data.readers import types
from nearkin_recommender.data.readers.feedback import (
    decide_feedback,
    feedback_of_types,
    find_unrated,
)
from nearkin_recommender.data.readers.items import Items, describe_attributes, matching_items, merge
from nearkin_recommender.data.readers.parts import Part, Survey, read_part
from nearkin_recommender.data.readers.roles import Roles
from nearkin_recommender.data.readers.sources import PACKAGED, Source, opened
from nearkin_recommender.data.scale import likely_ends
from nearkin_recommender.data.vocabulary import Vocabulary, are_whole_numbers
from nearkin_recommender.linalg.blocks import Blocks, LocalBlocks

_MAX_NOTES = 12  # on the parts' layout

# Does `read_part` for each part, in order, and keeps the rows wherever they are wanted.
Reader = Callable[[Sequence[Part], Roles | None], Iterable[Survey | None]]


Group = Callable[[Interactions], tuple[Outline, Events]]


@dataclass(frozen=True)
class Findings:
    description: Description
    item_ids: Vocabulary  # all that the parts, the items file and the live changes name
    on_layout: list[str]
    on_gaps: list[str]
    on_titles: list[str]
    unrated: float | None

    def grouping(self, by_value: bool, forgotten: Forgotten | None) -> Group:
        """The function that makes a block of all the rows of some users."""
        aggregation = self.description.aggregation
        return partial(_group, aggregation, self.unrated, self.item_ids, by_value, forgotten)

    def dataset(self, outlines: Sequence[Outline], events: Blocks[Events]) -> Dataset:
        """The data set of those blocks. The user is told all that was decided."""
        source, feedback = self.description.source, self.description.aggregation.feedback
        dropped = {why: sum(each.dropped[why] for each in outlines) for why in outlines[0].dropped}
        on_rows = [*self.on_gaps, *(f"{why}: {count:,}" for why, count in dropped.items() if count)]
        if not any(outline.pairs_read for outline in outlines):
            raise InvalidInput(
                f"{source} has no {feedback} to learn from: {'; '.join(on_rows)}",
                reason="EMPTY_TABLE",
            )
        for text in [*self.on_layout, *on_rows, *self.on_titles]:
            note(text)
        user_ids = [user_id for outline in outlines for user_id in outline.user_ids]
        return Dataset.of(self.description, user_ids, self.item_ids, events)


def _group(
    aggregation: Aggregation,
    unrated: float | None,
    item_ids: Vocabulary,
    by_value: bool,
    forgotten: Forgotten | None,
    rows: Interactions,
) -> tuple[Outline, Events]:
    counts = {}
    if unrated is not None:  # such rows are views, which a model of ratings only keeps out of lists
        rated = [RATING] if aggregation.adds_up else [RATING, ROW]
        seen = (rows.values == np.float32(unrated)) & np.isin(rows.kinds, rated)
        counts[f"rows with {unrated:g}, taken as seen but unrated (see --unrated)"] = int(
            seen.sum()
        )
        values, kinds = np.where(seen, 1, rows.values), np.where(seen, VIEW, rows.kinds)
        rows = replace(rows, values=values, kinds=kinds)
    held = [rows.retyped([*aggregation.weights])]
    del rows  # so that `grouped` can free them
    outline, events = grouped(held.pop(), aggregation.feedback, item_ids, by_value, forgotten)
    outline.dropped.update(counts)
    return outline, events


def read_dataset(
    data: Data,
    options: FitOptions,
    live: Interactions | None = None,
    forgotten: Forgotten | None = None,
) -> Dataset:
    """The ratings of `data` with the `live` ones, and without those of `forgotten` users."""
    kept: list[Interactions] = []

    def read(parts: Sequence[Part], roles: Roles | None) -> Iterator[Survey | None]:
        for part in parts:
            found = read_part(part, options, roles)
            if found:
                kept.append(found[0])
            yield found[1] if found else None

    with progress("Reading"):
        with opened(data, options) as source:
            findings = survey(source, options, read, live)
        kept[:] = [Interactions.joined([*kept, live] if live else kept)]
        group = findings.grouping(are_whole_numbers(kept[0].user_ids), forgotten)
        outline, events = group(kept.pop())
    return findings.dataset([outline], LocalBlocks([events]))


def survey(
    source: Source, options: FitOptions, read: Reader, live: Interactions | None
) -> Findings:
    whole = _all_parts(source, read)
    roles, parts = whole.roles, len(source.parts)
    table = source.name if parts > 1 else roles.source
    unrated = _unrated(table, whole, options)
    if (spread := whole.spread) and unrated is not None:
        spread = whole.spread = spread.without(unrated)
    aggregation = _aggregation(table, whole, options, live)
    feedback = aggregation.feedback
    layout = [f"{part}: {text}" for text, part in islice(whole.notes.items(), _MAX_NOTES)]
    if len(whole.notes) > _MAX_NOTES:
        layout.append(f"{table}: further notes of this kind: {len(whole.notes) - _MAX_NOTES:,}")
    if parts > 1:
        layout.insert(0, f"{table}: {whole.rows:,} rows in {parts:,} parts")
    described = {one.source: one for _, one in sorted(whole.roles_by_type.items())} or {
        table: roles
    }
    layout += [f"{name}: {one.describe(feedback)}" for name, one in described.items()]
    if source.left_out:
        layout.append(f"{table}: not read, as their names tell no type: {listed(source.left_out)}")
    layout += types.describe(whole.types, aggregation.weights, options.event_weights())
    items, titles = _items(whole, source.items_file, options)
    ends = None
    if spread and spread.count and feedback == "ratings":
        ends = likely_ends(spread.low, spread.high, spread.count)
    return Findings(
        description=Description(source.name or table, aggregation, ends, items),
        item_ids=Vocabulary.ordered(chain(whole.item_ids, items, live.item_ids if live else ())),
        on_layout=[] if source.name == PACKAGED else layout,
        on_gaps=[f"rows {lack}: {n:,}, first at {at}" for lack, (n, at) in whole.gaps.items()],
        on_titles=titles,
        unrated=unrated,
    )


def _unrated(source: str, whole: Survey, options: FitOptions) -> float | None:
    """It holds only if the other values are ratings."""
    if (value := find_unrated(whole.spread, options)) is None:
        return None
    rest = whole.spread and whole.spread.without(value)
    if whole.types["rating"] or decide_feedback(source, rest, options.feedback) == "ratings":
        return value
    if options.unrated is not None:
        raise InvalidInput(
            f"--unrated needs ratings; if {source} has them, give --feedback ratings"
        )
    return None


def _aggregation(
    source: str, whole: Survey, options: FitOptions, live: Interactions | None
) -> Aggregation:
    spread, given = whole.spread, options.event_weights()
    if whole.roles.is_typed:
        has_values = whole.roles.value is not None
        feedback = feedback_of_types(source, whole.types, has_values, options.feedback)
    else:
        feedback = decide_feedback(source, spread, options.feedback)
    if given and feedback == "ratings":
        raise InvalidInput(f"{source} holds ratings, which have no types for --event to weigh")
    oldest = NO_TIME if whole.oldest is None else whole.oldest
    weights = types.weights_of(chain(whole.types, live.types if live else ()), given)
    if spread and whole.types["rating"] and spread.high > 0:
        return Aggregation(
            feedback, oldest, weights, likely_ends(spread.low, spread.high, spread.count)[1]
        )
    return Aggregation(feedback, oldest, weights)


def _all_parts(source: Source, read: Reader) -> Survey:
    """The first part that has rows is read alone, as it decides the roles for the rest."""
    parts = iter(source.parts)
    whole = next((found for part in parts for found in read([part], None) if found), None)
    if whole is None:
        raise InvalidInput(f"no part of {source.name} has any rows", reason="EMPTY_TABLE")
    if rest := list(parts):
        with progress("Reading parts", len(rest)) as advance:
            for found in read(rest, whole.roles):
                if found:
                    whole.extend(found)
                advance(1)
    return whole


def _items(whole: Survey, beside: File | None, options: FitOptions) -> tuple[Items, list[str]]:
    item_name, items, notes = whole.roles.names[whole.roles.item], whole.items, list[str]()
    if file := Path(options.items) if options.items else beside:
        try:
            filed, notes = matching_items(file, item_name, whole.item_ids, options)
            merge(items, filed)
        except InvalidInput as error:
            if options.items:
                raise
            notes = [f"nothing is taken from the file beside the ratings: {error}"]
    return items, [*notes, *describe_attributes(items)]
