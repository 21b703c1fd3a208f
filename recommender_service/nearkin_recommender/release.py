"""What the registry needs to know of recommenders. Serving imports no table reader through it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.errors import quoted
from nearkin.plugins import Data
from nearkin.recommender.options import RecommenderOptions
from nearkin_common.arrays import Longs
from nearkin_common.changelog.change import Change
from nearkin_common.registry import Contents, Version
from nearkin_common.registry.facts import (
    Attribute,
    Choices,
    Constant,
    Estimate,
    Facts,
    Range,
    Score,
    Size,
)
from nearkin_common.registry.recipe import Purger, Trainer
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.histories import NO_TIME
from nearkin_recommender.data.training_set import TrainingSet
from nearkin_recommender.linalg.blocks import LocalBlocks
from nearkin_recommender.live.export import exported
from nearkin_recommender.model import Model
from nearkin_recommender.scorers.base import Settings

if TYPE_CHECKING:
    from nearkin_common.changelog.log import ChangeLog

_NAMES = re.compile(r"movielens|ml-[a-z0-9-]+")
_VALUES = ("feedback", "value_column", "event_column", "unrated", "layout")
_ROWS = ("live", "user_column", "item_column", "event", *_VALUES)
_SETTINGS = [field.name for field in fields(Settings)]
_SCORE = (*_ROWS, *_SETTINGS, "time_column", "method", "liked", "tune")
_DRIFT = 0.2  # the share of nDCG that may be lost; `benchmarks.gate` tries it on real data


class RecommenderTrainer(Trainer[RecommenderOptions]):
    kind = "recommender"
    options = RecommenderOptions
    file_options = ("items",)

    def train(self, data: Data, out: Path, options: RecommenderOptions) -> Version:
        from nearkin_recommender.training.train import train

        return train(data, out, options)

    def purger(self, log: "ChangeLog") -> Purger:
        from nearkin_recommender.training.purge import purger

        return purger(log)

    def exported(self, changes: Iterable[Change]) -> Iterator[Sequence[object]]:
        return exported(changes)

    def is_named(self, data: str) -> bool:
        return bool(_NAMES.fullmatch(data)) and not os.path.exists(data)  # noqa: PTH110

    def files(self, path: Path, options: Mapping[str, Any]) -> Sequence[Path]:
        from nearkin_recommender.data.readers.folders import located

        with located(path, options.get("sheet")) as (parts, beside, *_):
            read = [*parts, *([beside] if beside and "items" not in options else [])]
            return [file if isinstance(file, Path) else path for file in read]

    def facts(
        self, contents: Contents, forgotten: Callable[[Iterable[str]], Longs] | None = None
    ) -> Facts:
        """`forgotten` gives the time at which each user was forgotten. Such users are left out, so
        that a version which lacks them has lost nothing."""
        model = Model.load(contents)
        scale, catalog = model.scale, model.catalog
        events = model.aggregation.timelines(model.users.events, len(catalog))
        if forgotten:
            events = events.take(np.flatnonzero(forgotten(model.users.ids) < NO_TIME))
        histories = model.aggregation.histories(events, tallied=False)
        counts = np.bincount(histories.items, minlength=len(catalog))

        def share(values: Sequence[object]) -> float:
            return float(counts[[*map(bool, values)]].sum() / max(counts.sum(), 1))

        attributes = catalog.attributes
        others = {key: c.kind for key, c in attributes.items() if c is not attributes.genres}
        ends = [Range("rating scale", scale.low, scale.high, set_by=_VALUES)]
        return Facts(
            sizes=[
                Size("ratings", len(histories.items), set_by=_ROWS),
                Size("users", int(np.count_nonzero(histories.lengths)), set_by=_ROWS),
            ],
            interface=[
                Constant("feedback", scale.feedback, set_by=_VALUES),
                *(ends if scale.is_rated else []),
                Attribute("titles", share(catalog.titles)),
                Attribute("genres", share(catalog.genres)),
                Choices("attributes", [*others]),
                *(Constant(f"type of {quoted(key)}", kind) for key, kind in others.items()),
            ],
            scores=[Score("nDCG@10", partial(_ndcg, model, events), _DRIFT, set_by=_SCORE)],
            settings={**model.parameters, "feedback": scale.feedback, "liked": scale.liked},
            headline="validation nDCG@10",
        )


def _ndcg(model: Model, events: Events) -> Estimate | None:
    """Measured afresh, so that versions of any release, tuned or not, are measured alike."""
    from nearkin_recommender.training.tuning import validate

    if not len(events.items):
        return None
    blocks, aggregation, method = (
        LocalBlocks([events]),
        model.aggregation,
        model.parameters["method"],
    )
    data = TrainingSet.of(blocks, len(model.catalog), model.scale, aggregation, model.habits)
    scores = validate(data, method, model.settings)
    if not len(scores):
        return None
    return Estimate(float(scores.mean()), float(scores.std() / np.sqrt(len(scores))))


trainer = RecommenderTrainer()
