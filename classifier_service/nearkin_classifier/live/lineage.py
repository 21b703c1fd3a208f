"""Keeps ids meaning the same examples from one version to the next, while the table changes."""

import bisect
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.errors import InvalidInput, quoted
from nearkin.progress import note
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.data.ids import Fingerprints, Ids, texts_of
from nearkin_classifier.encoders.base import Feature
from nearkin_classifier.live.changes import Target
from nearkin_common.arrays import Longs
from nearkin_common.changelog.change import ERASE, Change

_MOST_COPIES = 2**24  # the aliases of a row's copies follow each other, and no others lie so near


def with_earlier_ids(examples: Examples, earlier: Examples, changes: Sequence[Change]) -> Examples:
    """The examples of a table, with the ids that they have in an `earlier` version."""
    ids = examples.ids
    if set(ids.features) != set(earlier.ids.features) and _can_keep(examples, earlier):
        arrays = examples.rows, examples.classes, examples.labels
        kept = Ids.derive(examples.features, *arrays, earlier.ids.features)
        ids = replace(kept, texts=ids.texts, column=ids.column) if ids.column else kept
    if ids.column or earlier.ids.column:
        return replace(examples, ids=ids)
    aliases = _sparing_copies(ids.aliases, earlier.ids.aliases, changes)
    _, own, theirs = np.intersect1d(aliases, earlier.ids.aliases, return_indices=True)
    texts = ids.texts.astype(np.result_type(ids.texts, earlier.ids.texts))
    texts[own] = earlier.ids.texts[theirs]
    return replace(examples, ids=replace(ids, texts=texts, aliases=aliases))


def check_changes_apply(
    examples: Examples, earlier: Examples, changes: Sequence[Change], *, force: bool
) -> None:
    """Refuse a table in which the live changes would miss their rows, or mean something else."""
    targets, column = [*map(Target.of, changes)], earlier.ids.column
    if examples.label_name != earlier.label_name and any(each.kind != ERASE for each in changes):
        problem = f"has live examples of {quoted(earlier.label_name)}, which is not this label"
        way = "Train into a new folder or, if the column has only been renamed, give --force"
    elif column and examples.ids.column != column and any(each.is_of_column for each in targets):
        problem = f"knows removed and corrected rows by the column {quoted(column)}"
        way = "Name it with --id-column and, if it has been renamed, give --force"
    elif any(each.is_derived for each in targets) and _kinds(examples) != _kinds(earlier):
        problem = "knows removed and corrected rows by their former features"
        way = "Make those changes in the table itself, and give --force"
    else:
        return
    if not force:
        raise InvalidInput(
            f"cannot merge the live changes with {examples.source}: the model {problem}. {way}",
            reason="CHANGES_DO_NOT_APPLY",
        )
    note(f"the model {problem}; check that no removed row is back: nearkin examples list")


def _can_keep(examples: Examples, earlier: Examples) -> bool:
    """Whether the features that ids followed from are all there, and tell as many rows apart."""
    kinds = {feature.name: _kind(feature) for feature in examples.features}
    if not _kinds(earlier).items() <= kinds.items():
        return False
    some, whole = (Fingerprints(examples.features, names) for names in (earlier.ids.features, ()))
    return len(np.unique(some.of(examples.rows))) == len(np.unique(whole.of(examples.rows)))


def _kinds(examples: Examples) -> dict[str, str]:
    """Of the features that ids follow from."""
    names = set(examples.ids.features)
    return {each.name: _kind(each) for each in examples.features if each.name in names}


def _kind(feature: Feature) -> str:
    return feature.kind if texts_of(feature) is None else "text"


def _sparing_copies(aliases: Longs, earlier: Longs, changes: Sequence[Change]) -> Longs:
    """Where the table has lost some copies of a row, those are the ones that were removed live."""
    removed = [Target.of(change).alias for change in changes if change.kind == ERASE]
    spare = np.setdiff1d(np.setdiff1d(earlier, aliases), removed).tolist()
    aliases = aliases.copy()
    for row in np.flatnonzero(np.isin(aliases, removed)).tolist():
        at = bisect.bisect(spare, aliases[row])
        if at < len(spare) and spare[at] - aliases[row] < _MOST_COPIES:
            aliases[row] = spare.pop(at)
    return aliases
