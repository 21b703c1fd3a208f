"""Leaves nothing of forgotten users in a version."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nearkin.recommender.options import FitOptions
from nearkin_common.arrays import Flags
from nearkin_common.changelog.change import ERASE, keyed_hash
from nearkin_common.registry import Contents
from nearkin_common.registry.recipe import Purger
from nearkin_recommender.data.dataset import Dataset, Description
from nearkin_recommender.data.events import LIVE
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.interactions import Interactions, grouped
from nearkin_recommender.data.vocabulary import Vocabulary, are_whole_numbers
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.model import Model
from nearkin_recommender.training.fit import fit

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog


def purger(log: "ChangeLog") -> Purger:
    """Fits each version that holds a forgotten user again, from its own events without theirs.

    So their share in the item tables goes too, and the training files are not needed.
    """
    changes = (change for page in log.since(0) for change in page.changes)
    revisions = {change.subject: change.revision for change in changes if change.kind == ERASE}

    def purged(contents: Contents) -> Contents | None:
        model = Model.load(contents)
        seen = model.included.revision * (model.included.store_id == log.owner.store_id)
        gone = [revisions.get(keyed_hash(log.key, user), 0) > seen for user in model.users.ids]
        unused = (model.catalog.counts == 0) & ~model.catalog.listed  # format 1 kept these
        if any(gone) or (revisions and unused.any()):
            return _without(model, np.array(gone)).contents()
        return None

    return purged


def _without(model: Model, gone: Flags) -> Model:
    """The model as training would have made it without those users, on the same scale."""
    users, events, catalog, scale = model.users, model.users.events, model.catalog, model.scale
    all_ids = [*catalog.ids, *users.other_item_ids]
    rows = Interactions(users.ids, all_ids, events.users, *events[1:]).take(~gone[events.users])
    item_ids = Vocabulary.ordered(all_ids)
    outline, left = grouped(rows, scale.feedback, item_ids, are_whole_numbers(users.ids), None)
    times = rows.times[(rows.kinds < LIVE) & (rows.times != NO_TIME)]
    oldest = int(times.min()) if len(times) else NO_TIME
    ends = (scale.low, scale.high) if scale.is_rated else None
    description = Description(
        model.source, replace(model.aggregation, oldest=oldest), ends, catalog.items()
    )
    dataset = Dataset.of(description, outline.user_ids, item_ids, LocalBlocks([left]))
    options = FitOptions(method=model.parameters["method"], liked=scale.liked)
    return fit(dataset, options, model.included, like=model)
