"""Examples as Python holds them, and the requests that take them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from nearkin.classifier.cells import add_cells, as_text, plain
from nearkin.errors import InvalidInput, quoted
from nearkin.limits import BATCH_TOO_LARGE, MAX_BATCH_EXAMPLES
from nearkin.transport.calls import Call, in_chunks
from nearkin.v1 import classifier_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame

Examples: TypeAlias = "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame"
Id: TypeAlias = str | int

_CHUNK_BYTES = 3 * 2**20  # a larger request would not be retried


def messages_of(examples: Any) -> list[pb.Example]:
    """Every column goes as a feature. The server knows which are the id and the label."""
    if hasattr(examples, "columns"):
        if not examples.columns.is_unique:
            raise InvalidInput("the DataFrame has two columns of one name")
        levels = [name for name in examples.index.names if name and name not in examples.columns]
        examples = (examples.reset_index(levels) if levels else examples).to_dict("records")
    messages = []
    for index, row in enumerate([examples] if hasattr(examples, "keys") else examples):
        if not hasattr(row, "keys"):
            kind = type(row).__name__
            raise InvalidInput(
                f"examples[{index}]: an example is a dict, not a {kind}", index=index
            )
        messages.append(message := pb.Example())
        names = list(row.keys())
        add_cells(message, map(str, names), (plain(row[name]) for name in names))
    return messages


def sent(messages: Sequence[pb.Example]) -> Call[list[pb.AddExamplesResponse]]:
    """The replies to adding `messages`. If they need several requests, all are checked first."""
    largest = max((message.ByteSize() for message in messages), default=0) + 8
    size = max(1, min(MAX_BATCH_EXAMPLES, _CHUNK_BYTES // largest))
    if 0 < len(messages) <= size:
        try:
            return [(yield _request(messages, validate_only=False))]
        except InvalidInput as error:
            if error.reason != BATCH_TOO_LARGE:
                raise
    checked = yield from _in_chunks(messages, size, validate_only=True)
    _check_distinct([each for reply in checked for each in reply.ids])
    return (yield from _in_chunks(messages, size, validate_only=False))


def id_texts(ids: Id | Iterable[Id]) -> list[str]:
    """Each once."""
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    texts = (str(each) if hasattr(each, "__index__") else as_text(plain(each)) for each in given)
    return [*dict.fromkeys(texts)]


def _request(messages: Sequence[pb.Example], *, validate_only: bool) -> pb.AddExamplesRequest:
    request_id = os.urandom(16).hex()
    return pb.AddExamplesRequest(
        examples=messages, request_id=request_id, validate_only=validate_only
    )


def _in_chunks(
    messages: Sequence[pb.Example], size: int, *, validate_only: bool
) -> Call[list[Any]]:
    """An error gives its example's place among all of them."""
    start = 0

    def request(part: slice) -> pb.AddExamplesRequest:
        nonlocal start
        start = part.start
        return _request(messages[part], validate_only=validate_only)

    try:
        return (yield from in_chunks(len(messages), size, request))
    except InvalidInput as error:
        if "index" not in error.metadata:
            raise
        index, cause = start + int(error.metadata["index"]), str(error).partition(": ")[2]
        raise InvalidInput(
            f"examples[{index}]: {cause}", reason=error.reason, index=index
        ) from None


def _check_distinct(ids: Sequence[str]) -> None:
    firsts: dict[str, int] = {}
    for index, each in enumerate(ids):
        if firsts.setdefault(each, index) != index:
            message = f"examples[{index}]: the id {quoted(each)} is given twice"
            raise InvalidInput(message, reason="REPEATED_ID", index=index)
