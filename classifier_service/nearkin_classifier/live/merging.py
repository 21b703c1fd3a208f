"""Merges live changes with a table's examples, for a model to be fitted to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from nearkin.errors import InvalidInput, listed, quoted
from nearkin.progress import note
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.ids import as_texts, texts_of
from nearkin_classifier.data.schema import Schema
from nearkin_classifier.encoders.base import Feature, Value, as_text
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.encoders.text import TextFeature
from nearkin_classifier.live.changes import Included
from nearkin_classifier.live.roster import Roster, classes_of
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.changelog.change import Change

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog


class LiveChanges(NamedTuple):
    changes: Sequence[Change]
    key: bytes
    included: Included  # by a version that has merged them

    @classmethod
    def read(cls, log: "ChangeLog") -> Self:
        pages = list(log.since(0))
        changes = [change for page in pages for change in page.changes]
        return cls(changes, log.key, Included(log.owner.store_id, pages[-1].end if pages else 0))

    def played(self, examples: Examples, having: Included) -> "Merge":
        """What they make of `examples`, which are `having` some of them already."""
        start, roster = having.start(self.included.store_id), Roster(examples)
        outcome = roster.apply((each for each in self.changes if each.revision > start), self.key)
        return Merge(roster, outcome.values)


class Merge(NamedTuple):
    roster: Roster
    values: dict[int, list[Value]]  # of the live rows that brought their own

    def class_sizes(self) -> Counter[str]:
        table = self.roster.examples
        counts = np.bincount(table.labels[self.roster.kept()], minlength=len(table.classes))
        sizes = Counter(dict(zip(table.classes, counts.tolist(), strict=True)))
        return sizes + Counter(lesson.label for lesson in self.roster.standing().values())

    def describe(self) -> None:
        for what, count in self.roster.counts().items():
            note(f"live {what}: {count:,}")
        if names := sorted(self.roster.newer_features):
            note(f"some live examples are older than {listed(names)}, which is missing in them")
        if misfits := self.roster.misfits:
            example_id, cause = next(iter(misfits.items()))
            note(
                "live examples whose values no longer fit, and stay only in the store: "
                f"{len(misfits):,}; the first is {quoted(example_id)}: {cause}"
            )

    def carried(self, groups: Longs) -> Longs:
        """The groups of the table's rows, for the merged examples. A new one has none: -1."""
        return np.append(groups, -1)[self._origins()]

    def _origins(self) -> Longs:
        """For each of the merged examples, the table's row that it is or stands in for, or -1."""
        live = [lesson.origin for lesson in self.roster.standing().values()]
        return np.concatenate([self.roster.kept(), np.array(live, np.int64)])

    def examples(self) -> Examples:
        """The table's rows that are left, and then the live ones. Their features have still to be
        fitted, and know no text or category of any other row."""
        table, kept = self.roster.examples, self.roster.kept()
        lessons, classes = [*self.roster.standing().values()], classes_of(self.class_sizes())
        if len(classes) < 2:
            raise InvalidInput(
                f"fewer than two classes of {table.source} are left after the live changes",
                reason="TOO_FEW_CLASSES",
            )
        sources = np.concatenate([kept, np.array([each.source for each in lessons], np.int64)])
        features, rows = _encoded(table, sources, self.values)

        indices = {name: index for index, name in enumerate(classes)}
        renumbered = np.array([indices.get(name, 0) for name in table.classes])
        labels = _followed_by(renumbered[table.labels[kept]], [indices[e.label] for e in lessons])
        ids, origins = table.ids.take(kept), self._origins()
        return replace(
            table,
            features=features,
            classes=classes,
            rows=rows,
            labels=labels.astype(np.int32),
            numbers=np.where(origins < 0, 0, table.numbers[origins]),
            ids=replace(
                ids,
                texts=np.concatenate([ids.texts, as_texts([each.id for each in lessons])]),
                aliases=_followed_by(ids.aliases, [each.alias for each in lessons]),
            ),
            lessons=_followed_by(table.lessons[kept], [each.rank for each in lessons]),
        )


def _followed_by(first: Longs, more: Sequence[int]) -> Longs:
    return np.concatenate([first, np.array(more, np.int64)])


def _encoded(
    table: Examples, sources: Longs, values: dict[int, list[Value]]
) -> tuple[list[Feature], Doubles]:
    """The rows with the values of these `sources`, and the features that encode them."""
    unfitted = [
        TextFeature(each.name, each.may_be_missing, ()) if isinstance(each, TextFeature) else each
        for each in table.features
    ]
    are_fitted = [isinstance(each, TextFeature) for each in table.features]
    is_kept = ~np.repeat(are_fitted, [each.width for each in table.features])
    columns = np.flatnonzero(np.concatenate([np.ones(len(unfitted), bool), is_kept]))
    is_live = sources >= len(table)
    given = [values[row] for row in sources[is_live].tolist()]
    rows = np.empty((len(sources), len(columns)))
    rows[~is_live] = table.rows[np.ix_(sources[~is_live], columns)]
    if given:
        rows[is_live] = Schema(unfitted).rows_of(given)

    features = [*table.features]
    for index, feature in enumerate(table.features):
        cells = rows[:, index]
        if (known := texts_of(feature)) is not None:
            codes = {text: code for code, text in enumerate(known)}
            for row, own in zip(np.flatnonzero(is_live).tolist(), given, strict=True):
                if cells[row] < 0:
                    cells[row] = codes.setdefault(as_text(own[index]), len(codes))
            features[index] = _with_texts(feature, cells, [*codes])
        if np.isnan(cells).any():
            features[index] = replace(features[index], may_be_missing=True)
    return features, rows


def _with_texts(feature: Feature, cells: Doubles, texts: Sequence[str]) -> Feature:
    """The feature with those of `texts` that `cells` use, most frequent first. Recodes `cells`."""
    is_known = ~np.isnan(cells)
    codes = cells[is_known].astype(np.int64)
    counts = np.bincount(codes, minlength=len(texts))
    order = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], texts[code]))
    recoded = np.zeros(len(texts))
    recoded[order] = np.arange(len(order))
    cells[is_known], used = recoded[codes], [texts[code] for code in order]
    if isinstance(feature, CategoricalFeature):
        return replace(feature, categories=used)
    assert isinstance(feature, TextFeature)
    return feature.with_texts(used)
