"""The recommender inside a client's process. Training's libraries are imported only when used."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nearkin.options import ReadOptions
from nearkin.plugins import Data, EventFile, RecommenderPlugin, Transport
from nearkin.recommender.options import ColumnOptions, RecommenderOptions
from nearkin.recommender.results import RecommenderInfo
from nearkin_common.service import InProcess
from nearkin_recommender.api.service import RecommenderService
from nearkin_recommender.release import trainer


class Plugin(RecommenderPlugin):
    trainer = trainer

    def load(self, folder: Path, *, store: str | None) -> Transport:
        return InProcess(RecommenderService(folder, store=store))

    def read_items(
        self, file: Path, types: Mapping[str, str], options: ReadOptions, title_column: str | None
    ) -> Sequence[Mapping[str, Any]]:
        from nearkin_recommender.data.readers.items import items_to_put

        return items_to_put(file, types, options, title_column)

    def train(self, data: Data, folder: Path, options: RecommenderOptions) -> Transport:
        trainer.train(data, folder, options)
        return self.load(folder, store=options.store)

    def read_events(self, data: str, model: RecommenderInfo, options: ColumnOptions) -> EventFile:
        from nearkin_recommender.data.readers import recording

        return recording.EventFile(data, model.feedback, options)


plugin = Plugin()
