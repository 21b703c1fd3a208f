"""The RPCs of ClassifierService on examples."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, Unsupported, quoted
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.example_requests import Labels, assigned_id, checked_id, read_example
from nearkin_classifier.api.replies import add_values
from nearkin_classifier.api.servicer import ClassifierServicer
from nearkin_classifier.encoders.base import Value
from nearkin_classifier.live.changes import Target
from nearkin_classifier.live.state import Present
from nearkin_classifier.model import Model
from nearkin_common.changelog.change import Change, digest_of
from nearkin_common.changelog.dormant import DormantReplica

_DEFAULT_PAGE_SIZE = 1_000
_ROOM = limits.MAX_REPLY_BYTES - 2**12  # leaves some for the page token and the version
_MOST_LESSONS, _MOST_LIVE_CELLS = 1_000_000, 100_000_000  # that a version holds beside its own


class ExampleServicer:
    def __init__(self, native: ClassifierServicer, replica: DormantReplica) -> None:
        self._native, self._state, self._replica = native, native.state, replica
        self._version = native.version.name

    def add_examples(self, request: pb.AddExamplesRequest) -> pb.AddExamplesResponse:
        digest, count, schema = digest_of(request), len(request.examples), self._state.model.schema
        limits.check_batch(count, min(limits.MAX_BATCH_EXAMPLES, schema.max_batch_rows))
        self._replica.prepare_write()
        model, largest, given = self._state.model, self._state.roster.largest, []
        seed = hashlib.sha256(request.SerializeToString(deterministic=True)).digest()
        for index, example in enumerate(request.examples):
            with _blaming(index):
                given.append(read_example(example, model, largest, assigned_id(seed, index)))
        labels = Labels(model.examples.classes, [each.label for each in given])
        reply = pb.AddExamplesResponse(model_version=self._version)
        changes: dict[str, Change | None] = {}
        for index, (example_id, label, values) in enumerate(given):
            with _blaming(index):
                target, present = self._state.example(example_id)
                if target.id in changes:
                    message = f"the id {quoted(example_id)} is given twice"
                    raise InvalidInput(message, reason="REPEATED_ID")
                changes[target.id] = _change(target, present, labels.meant(label), values)
            reply.added_count += present is None
        made = [change for change in changes.values() if change]
        self._check_room(model, len(made))
        reply.corrected_count = len(made) - reply.added_count
        reply.ids.extend(changes)
        reply.new_classes.extend(labels.new)
        if reply.ByteSize() > _ROOM:
            limits.check_batch(count, count // 2)
        if not request.validate_only:
            reply.revision, _ = self._replica.write(made, digest)
        return reply

    def remove_examples(self, request: pb.RemoveExamplesRequest) -> pb.RemoveExamplesResponse:
        limits.check_batch(len(request.ids), limits.MAX_BATCH_EXAMPLES)
        ids = [checked_id(text) for text in request.ids]
        self._replica.prepare_write()
        found = {each: self._state.example(each) for each in ids}
        removed = {target.id for target, present in found.values() if present}
        if removed and len(removed) >= len(self._state.roster):
            raise InvalidInput("that would leave no example to vote", reason="NO_EXAMPLES")
        reply = pb.RemoveExamplesResponse(model_version=self._version)
        reply.unknown_ids.extend(each for each, (_, present) in found.items() if not present)
        if reply.ByteSize() > _ROOM:
            limits.check_batch(len(ids), len(ids) // 2)
        changes = [target.erase() for target, _ in found.values()]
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

    def _check_room(self, model: Model, count: int) -> None:
        most = min(_MOST_LESSONS, _MOST_LIVE_CELLS // model.examples.rows.shape[1])
        if len(self._state.roster.lessons) + count > most:
            raise Unsupported(
                f"a version of this model takes {most:,} live examples; merge them with "
                "`nearkin retrain`, and then add more",
                reason="TOO_MANY_LIVE_EXAMPLES",
            )


def _change(
    target: Target, present: Present | None, label: str, values: dict[str, Value] | None
) -> Change | None:
    """The least that makes the example so. A row whose values stay goes on following its table."""
    if present is None:
        if values is None:
            raise InvalidInput(
                f"no example has the id {quoted(target.id)}; give its values to add it",
                reason="UNKNOWN_EXAMPLE",
            )
        return target.teach(label, values, corrects=False)
    has_vector = values and any(isinstance(value, np.ndarray) for value in values.values())
    if values is None or (not has_vector and [*values.values()] == present.values):
        return None if label == present.label else target.teach(label, None, corrects=True)
    return target.teach(label, values, corrects=label != present.label or present.corrects)


@contextmanager
def _blaming(index: int) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        cause = str(error).removeprefix("row 1, ").replace("row 1 has", "it has")
        raise InvalidInput(
            f"examples[{index}]: {cause}", reason=error.reason, index=index
        ) from None
