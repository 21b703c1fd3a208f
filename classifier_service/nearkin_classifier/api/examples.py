"""The RPCs of ClassifierService on examples."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, Unsupported, quoted
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.replies import add_values
from nearkin_classifier.api.requests import read_value
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_classifier.data.ids import texts_of
from nearkin_classifier.encoders.base import Feature, Value, as_text
from nearkin_classifier.encoders.category import normalize
from nearkin_classifier.model import Model
from nearkin_common.changelog.change import Change, digest_of
from nearkin_common.changelog.dormant import DormantReplica
from nearkin_common.ids import plain_id

_DEFAULT_PAGE_SIZE = 1_000
_ROOM = limits.MAX_REPLY_BYTES - 2**12  # leaves some for the page token and the version
_MOST_LESSONS, _MOST_LIVE_CELLS = 1_000_000, 100_000_000  # that a version holds beside its own


class ExampleServicer:
    def __init__(self, native: ClassifierServicer, replica: DormantReplica) -> None:
        self._native, self._state, self._replica = native, native.state, replica
        self._version = native.version.name

    def add_examples(self, request: pb.AddExamplesRequest) -> pb.AddExamplesResponse:
        model, digest = self._state.model, digest_of(request)
        most = min(limits.MAX_BATCH_EXAMPLES, model.schema.max_batch_rows)
        limits.check_batch(len(request.examples), most)
        self._replica.check_writable()
        self._check_room(model, len(request.examples))
        seed = hashlib.sha256(request.SerializeToString(deterministic=True)).digest()
        reply, labels = pb.AddExamplesResponse(model_version=self._version), _Labels(model)
        changes: dict[str, Change] = {}
        for index, example in enumerate(request.examples):
            try:
                example_id, label, values = _read(example, model, self._state.roster.largest)
                example_id = example_id or (_assigned_id(seed, index) if values else "")
                change, is_new = self._change(_checked_id(example_id), labels.meant(label), values)
                if changes.setdefault(change.subject, change) is not change:
                    raise InvalidInput(
                        f"the id {quoted(example_id)} is given twice", reason="REPEATED_ID"
                    )
            except InvalidInput as error:
                cause = str(error).removeprefix("row 1, ").replace("row 1 has", "it has")
                raise InvalidInput(
                    f"examples[{index}]: {cause}", reason=error.reason, index=index
                ) from None
            reply.ids.append(change.subject)
            reply.added_count += is_new
        reply.new_classes.extend(labels.new)
        if reply.ByteSize() > _ROOM:
            limits.check_batch(len(changes), len(changes) // 2)
        if not request.validate_only:
            reply.revision, _ = self._replica.write([*changes.values()], digest)
        return reply

    def remove_examples(self, request: pb.RemoveExamplesRequest) -> pb.RemoveExamplesResponse:
        limits.check_batch(len(request.ids), limits.MAX_BATCH_EXAMPLES)
        ids = [_checked_id(text) for text in request.ids]
        self._replica.refresh()  # to find what other servers took just now
        found = {each: self._state.roster.find(each) for each in ids}
        if len({row for row, _ in found.values()} - {None}) >= len(self._state.roster) > 0:
            raise InvalidInput("that would leave no example to vote", reason="NO_EXAMPLES")
        reply = pb.RemoveExamplesResponse(model_version=self._version)
        reply.unknown_ids.extend(each for each, (row, _) in found.items() if row is None)
        if reply.ByteSize() > _ROOM:
            limits.check_batch(len(ids), len(ids) // 2)
        changes = [target.erase() for _, target in found.values()]
        reply.revision, is_retry = self._replica.write(changes, digest_of(request))
        if is_retry:
            reply.ClearField("unknown_ids")
        return reply

    def list_examples(self, request: pb.ListExamplesRequest) -> pb.ListExamplesResponse:
        """A page token is the id to start at, and so holds on any replica and after any change."""
        self._native.check_rows_shown("list them")
        size = request.page_size if request.HasField("page_size") else _DEFAULT_PAGE_SIZE
        limits.check_range("page_size", size, 1, limits.MAX_PAGE_SIZE)
        examples, rows = self._state.listed(request.page_token, size + 1, request.live_only)
        reply, room = pb.ListExamplesResponse(model_version=self._version), _ROOM
        for row, example_id in zip(rows.tolist(), examples.ids_of(rows), strict=True):
            label = examples.classes[examples.labels.item(row)]
            example = pb.Example(id=example_id, label=label, row=examples.numbers.item(row))
            add_values(example, examples, row)
            room -= example.ByteSize() + 8
            if len(reply.examples) == size or (room < 0 and reply.examples):
                reply.next_page_token = example_id
                break
            reply.examples.append(example)
        return reply

    def _change(
        self, example_id: str, label: str, values: dict[str, Value] | None
    ) -> tuple[Change, bool]:
        """The change, and whether its example is new."""
        roster = self._state.roster
        if values is None and roster.find(example_id)[0] is None:
            self._replica.refresh()
        row, target = roster.find(example_id)
        if row is not None:
            before = roster.lesson(row)
            corrects = values is None or label != before.label or before.corrects
            return target.teach(label, values, corrects), False
        if values is None:
            raise InvalidInput(
                f"no example has the id {quoted(example_id)}; give its values to add it",
                reason="UNKNOWN_EXAMPLE",
            )
        return target.teach(label, values, False), True

    def _check_room(self, model: Model, count: int) -> None:
        most = min(_MOST_LESSONS, _MOST_LIVE_CELLS // model.examples.rows.shape[1])
        if len(self._state.roster.lessons) + count > most:
            raise Unsupported(
                f"a version of this model takes {most:,} live examples; merge them with "
                "`nearkin retrain`, and then add more",
                reason="TOO_MANY_LIVE_EXAMPLES",
            )


class _Labels:
    """Takes labels for the classes that they mean, and keeps count of the new ones."""

    def __init__(self, model: Model) -> None:
        self.new: list[str] = []
        self._classes = set(model.examples.classes)
        self._size = sum(len(name.encode()) for name in self._classes)
        self._alike = {normalize(plain_id(name)): name for name in reversed(model.examples.classes)}

    def meant(self, label: str) -> str:
        if label in self._classes:
            return label
        if not (key := normalize(plain_id(label.strip()))):
            raise InvalidInput("it has no label", reason="MISSING_VALUE")
        if key not in self._alike:
            self._alike[key] = label = label.strip()
            self._size += len(label.encode())
            self.new.append(label)
            count = len(self._classes) + len(self.new)
            if count > limits.MAX_CLASSES or self._size > limits.MAX_LABEL_BYTES:
                raise InvalidInput(
                    f"a model may have {limits.MAX_CLASSES:,} classes, with "
                    f"{limits.MAX_LABEL_BYTES:,} bytes of names in all",
                    reason="TOO_MANY_CLASSES",
                )
        return self._alike[key]


def _read(
    example: pb.Example, model: Model, largest: Sequence[float]
) -> tuple[str, str, dict[str, Value] | None]:
    """Its id, its label, and its values by name. The first two may stand among its features."""
    limits.check_range("its size in bytes", example.ByteSize(), 0, limits.MAX_EXAMPLE_BYTES)
    schema, table = model.schema, model.examples
    given = [(feature.name, read_value(feature)) for feature in example.features]

    def taken(*names: str) -> str:
        """The first of these columns that it has, as text. They are no features."""
        own = [name for name in names if name and name not in schema.indices]
        found = [value for name in own for other, value in given if other == name]
        given[:] = [(name, value) for name, value in given if name not in own]
        if found and isinstance(found[0], np.ndarray):
            raise InvalidInput("an id or a label is a text or a number", reason="WRONG_TYPE")
        return as_text(found[0]) if found and found[0] == found[0] else ""

    found_id, found_label = taken(table.ids.column, "id"), taken(table.label_name, "label")
    example_id, label = example.id or found_id, example.label or found_label
    if all(name in schema.left_out for name, _ in given):
        return example_id, label, None
    values = schema.ordered([value for _, value in given], [name for name, _ in given])
    cells = schema.cells(values, largest)
    schema.check_present(cells)
    return (
        example_id,
        label,
        {
            feature.name: _lasting(feature, value, cell)
            for feature, value, cell in zip(schema.features, values, cells, strict=True)
        },
    )


def _lasting(feature: Feature, value: Value, cell: float) -> Value:
    """The value in a form that another version reads alike, such as a date in ISO 8601."""
    if math.isnan(cell):
        return None
    if cell < 0 and texts_of(feature) is not None:
        return as_text(value)
    decoded = feature.decode(cell)
    return value if decoded is None else decoded


def _checked_id(text: str) -> str:
    text = plain_id(text.strip())
    if not text:
        raise InvalidInput("an id is needed", reason="MISSING_VALUE")
    limits.check_range("an id's length", len(text), 1, limits.MAX_ID_LENGTH)
    if "\0" in text:
        raise InvalidInput(f"the id {quoted(text)} has a NUL character")
    return text


def _assigned_id(seed: bytes, index: int) -> str:
    """It follows from the request, so that a retry gets the same from any replica."""
    return "x" + hashlib.blake2b(str(index).encode(), key=seed, digest_size=8).hexdigest()[:15]
