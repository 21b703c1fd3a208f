"""The classifier inside a client's process. Training's libraries are imported only when used."""

from pathlib import Path

from nearkin.classifier.options import ClassifierOptions
from nearkin.classifier.results import ClassifierInfo
from nearkin.options import ReadOptions
from nearkin.plugins import ClassifierPlugin, Data, EventFile, RowFile, Transport
from nearkin_classifier.api.service import ClassifierService
from nearkin_classifier.release import trainer
from nearkin_common.service import InProcess


class Plugin(ClassifierPlugin):
    trainer = trainer

    def load(self, folder: Path, *, hide_rows: bool, store: str | None) -> Transport:
        return InProcess(ClassifierService(folder, hide_rows=hide_rows, store=store))

    def train(self, data: Data, folder: Path, options: ClassifierOptions) -> Transport:
        trainer.train(data, folder, options)
        return self.load(folder, hide_rows=False, store=options.store)

    def read_rows(self, file: Path, model: ClassifierInfo, options: ReadOptions) -> RowFile:
        from nearkin_classifier.data.query_file import QueryFile

        return QueryFile(file, model, options)

    def read_examples(self, file: Path, model: ClassifierInfo, options: ReadOptions) -> EventFile:
        from nearkin_classifier.data.example_file import ExampleFile

        return ExampleFile(file, model, options)


plugin = Plugin()
