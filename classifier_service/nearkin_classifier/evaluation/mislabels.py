"""Finding the rows whose labels are likely to be wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearkin.export import write_csv
from nearkin.progress import progress
from nearkin_classifier.data.dataset import Dataset
from nearkin_classifier.data.splits import folds_of, sample
from nearkin_classifier.fitting import fit
from nearkin_classifier.index.base import Neighbors
from nearkin_classifier.model import Model
from nearkin_classifier.spaces.guided import GUIDED, training_points
from nearkin_classifier.spaces.scalings import Statistics
from nearkin_classifier.tuning import SPACES
from nearkin_classifier.validation import Voters
from nearkin_common.arrays import Doubles, Longs
from nearkin_common.kernels import one_blas_thread
from nearkin_common.outputs import plain

# Both were chosen on nine tables with planted labels.
_ODDS = 5  # how many times likelier another label must be, for each other class
_USUAL_SHARE = 0.5  # a label must get under this much of what it usually gets on its own rows
_MOST_VOTERS = 50_000  # so that the time grows in proportion to the rows


class Suspect(NamedTuple):
    id: str
    row: int  # among the table's data rows, counted from 1
    label: str
    suggested: str
    probability: float  # of the suggested label
    label_probability: float


@dataclass(frozen=True)
class Mislabels:
    model: Model  # of the whole table, as `train` makes it
    indices: Longs  # of the suspects among the examples
    suspects: list[Suspect]  # the likeliest first

    def values(self) -> Iterator[dict[str, str]]:
        """Each suspect's features, as people read them."""
        examples = self.model.examples
        for index in self.indices.tolist():
            pairs = zip(examples.features, examples.values_of(index), strict=True)
            yield {each.name: plain(value) for each, value in pairs if each.kind != "vector"}

    def as_json(self) -> dict[str, Any]:
        return {
            "served_settings": self.model.settings.stored(),
            "mislabelled_count": len(self.suspects),
            "mislabelled": [suspect._asdict() for suspect in self.suspects],
        }

    def write(self, path: Path) -> None:
        """A table for `examples add`, which reads its first two columns.

        The features have other headings than their own, so that what a spreadsheet does to a value
        cannot reach the model.
        """
        examples = self.model.examples
        label = examples.label_name
        columns = [examples.ids.column or "id", label, f"suggested {label}", "its probability"]
        columns += ["row in the table", *(f"{name} (value)" for name in next(self.values(), ()))]
        rows = (
            [s.id, s.label, s.suggested, f"{s.probability:.3f}", s.row, *values.values()]
            for s, values in zip(self.suspects, self.values(), strict=True)
        )
        write_csv(path, columns, rows, mode=0o600)


@progress("Checking labels")
def find_mislabels(dataset: Dataset) -> Mislabels:
    """Judge each row by the rows of the other folds, and doubt it if they clearly contradict it.

    The more classes there are, the less likely a slip is to give this very label, so the higher the
    odds must be. A class that the model can seldom tell gets low probabilities on all its rows, so
    a row must also stand out from its class.
    """
    model = fit(dataset.examples, dataset.groups, dataset.fixed)
    examples, labels = model.examples, model.examples.labels
    with one_blas_thread():
        answers, theirs, own = _out_of_fold(model, folds_of(dataset.groups))
    usual = np.bincount(labels, own)[labels] / np.bincount(labels)[labels]
    is_contradicted = (theirs > 0.5) & (theirs > _ODDS * (len(examples.classes) - 1) * own)
    rows = np.flatnonzero(is_contradicted & (own < _USUAL_SHARE * usual))
    rows = rows[np.argsort((own[rows] / theirs[rows]).round(9), kind="stable")]
    names = np.array(examples.classes, object)
    columns = examples.numbers, names[labels], names[answers], theirs, own
    fields = (column[rows].tolist() for column in columns)
    return Mislabels(model, rows, list(map(Suspect, examples.ids_of(rows), *fields)))


def _out_of_fold(model: Model, folds: Longs) -> tuple[Longs, Doubles, Doubles]:
    """Each row's answer, the probability of that, and the probability of its own label."""
    examples, settings = model.examples, model.settings
    answers, (theirs, own) = np.empty(len(folds), np.int64), np.empty((2, len(folds)))

    def judge(asked: Longs, others: Longs) -> None:
        known, space = examples.take(others), model.space
        if settings.scale != GUIDED:  # that one places each row without its fold already
            space = SPACES[settings.scale](Statistics(known))
        voters = Voters.place(known, folds[others], space, settings.metric)

        def vote(part: Longs, found: Neighbors) -> None:
            labels, shares, _ = voters.vote.count(found, settings.k, settings.weights)
            probabilities, rows = model.calibration.probabilities(shares, labels), asked[part]
            answers[rows], theirs[rows] = labels, probabilities.max(axis=1)
            own[rows] = probabilities[np.arange(len(rows)), examples.labels[rows]]

        points = training_points(space, examples.rows[asked], folds[asked])
        voters.index.search_in_parts(points, settings.k, vote)

    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        some = sample(examples.labels[others], _MOST_VOTERS, np.random.default_rng(0))
        judge(np.flatnonzero(folds == fold), others[some])
    return answers, theirs, own
