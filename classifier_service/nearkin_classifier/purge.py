"""Leaves nothing of removed examples in a version."""

from dataclasses import replace

from nearkin.classifier.options import FixedSettings
from nearkin_classifier.approximation import with_graph
from nearkin_classifier.data.splits import split_groups
from nearkin_classifier.fitting import fit
from nearkin_classifier.index.graph import Graph
from nearkin_classifier.live.changes import Included
from nearkin_classifier.live.merging import LiveChanges
from nearkin_classifier.storage import GROUPS, contents_of, model_of
from nearkin_common.registry import Contents


class _Chosen(FixedSettings):
    """Settings that validation has chosen, so that their vote is calibrated again."""

    @property
    def all_given(self) -> bool:
        return False


def purged(live: LiveChanges, contents: Contents) -> Contents | None:
    """If the version holds a removed example: it fitted again, with its settings, to its own rows
    and the live changes. So ranges, categories and words go too, and the table is not needed."""
    model = model_of(contents)
    merge = live.played(model.examples, Included.load(contents.details))
    if not merge.roster.has_erased_rows():
        return None
    examples = merge.examples()
    given = merge.carried(contents.arrays[GROUPS]) if GROUPS in contents.arrays else None
    settings = replace(model.settings, k=min(model.settings.k, len(examples))).stored()
    fixed = (_Chosen if len(model.calibration.weights) else FixedSettings)(**settings)
    fitted = fit(examples, split_groups(examples.rows, given), fixed)
    fitted = with_graph(fitted) if isinstance(model.index, Graph) else fitted
    anew = contents_of(fitted, contents.evaluation, included=live.included, groups=given)
    return replace(anew, details={**contents.details, **anew.details})
