"""Whatever a request holds, the answer is a result or a refusal that blames the request."""

import math
import random
from collections import Counter

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from nearkin_classifier.api.service import ClassifierService
from nearkin_recommender.api.service import RecommenderService
from tests.load import channel, outcome
from tests.servers import serve

REQUESTS = 5_000  # for each service
ALLOWED = {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"}

TEXTS = ["1", "2", "9", "40", "07", "Drama", "hamlet", "iris", "FP32", "FP64", "BYTES", "predict"]
TEXTS += ["sepal_length", "sepal_width", "petal_length", "petal_width", "5.1", "nan", "-1", "1e999"]
TEXTS += ["", " ", "\0", "é" * 300, "x" * 20_000, "9" * 5_000, "²", "'; --", "%s{0}", "\U0001f600"]
NUMBERS = [0, -0.0, 0.5, -1, 1e-320, 1e30, 1e308, -1e308, math.inf, -math.inf, math.nan]
WHOLE = [0, 1, 2, 4, 10, 150, 151, 1_000, 1_001, 100_000, 2**31 - 1]
BEYOND = {
    Field.CPPTYPE_INT32: [-1, -(2**31)],
    Field.CPPTYPE_INT64: [-1, 2**63 - 1, -(2**63), 253_402_300_799, -62_135_596_800],
    Field.CPPTYPE_UINT32: [2**32 - 1],
    Field.CPPTYPE_UINT64: [2**64 - 1],
}


def scalar(field, chance):
    tame = chance.random() < 0.7  # so that many requests get past the first check
    if field.type == Field.TYPE_BYTES:
        return chance.randbytes(chance.choice([0, 3, 16, 32]))
    if field.type == Field.TYPE_STRING:
        return chance.choice(TEXTS[:7] if tame else TEXTS)
    if field.cpp_type in (Field.CPPTYPE_DOUBLE, Field.CPPTYPE_FLOAT):
        return chance.choice([1, 1, 3.5, 5] if tame else NUMBERS)
    if field.cpp_type == Field.CPPTYPE_BOOL:
        return chance.random() < 0.5
    return chance.choice([1, 1, 2, 4] if tame else WHOLE + BEYOND.get(field.cpp_type, []))


def fill(message, chance):
    for field in message.DESCRIPTOR.fields:
        if chance.random() < 0.45:
            continue
        value = getattr(message, field.name)
        count = chance.choice([1, 1, 2, 4, 4, 8])
        if field.message_type and field.message_type.GetOptions().map_entry:
            fill(value[chance.choice(TEXTS)], chance)
        elif field.message_type:
            for part in [value.add() for _ in range(count)] if field.is_repeated else [value]:
                fill(part, chance)
        elif field.is_repeated:
            value.extend(scalar(field, chance) for _ in range(count))
        else:
            setattr(message, field.name, scalar(field, chance))
    return message


def payload(rpc, chance):
    request = fill(rpc.request(), chance)
    if rpc.name == "add_examples" and chance.random() < 0.5:  # chance alone makes no whole row
        for example in request.examples:
            del example.features[:]
            for _ in range(4):
                example.features.add(number=chance.choice([1, 3.5, 5] * 9 + NUMBERS))
    if rpc.name == "classify_batch" and chance.random() < 0.3:
        del request.feature_names[:], request.text_columns[:], request.vector_columns[:]
        request.row_count, request.numbers[:] = 2, chance.choices([1, 3.5, 5] * 9 + NUMBERS, k=8)
    whole = request.SerializeToString()
    at = chance.randrange(len(whole) + 1)
    spoilt = [whole[:at], whole[:at] + chance.randbytes(1) + whole[at + 1 :], chance.randbytes(20)]
    return chance.choice(spoilt) if chance.random() < 0.2 else whole


@pytest.mark.parametrize(
    ("service", "folder"),
    [(ClassifierService, "iris_folder"), (RecommenderService, "films_folder")],
)
def test_no_request_breaks_a_server(service, folder, request):
    folder, chance, statuses = request.getfixturevalue(folder), random.Random(0), Counter()
    rpcs = service(folder).rpcs()
    with serve(service.kind, folder) as server, channel(server.address) as connection:
        for _ in range(REQUESTS):
            rpc = chance.choice(rpcs)
            revision = [("nearkin-revision", chance.choice(["1", "x", "9" * 19, "9" * 5_000]))]
            sent, metadata = payload(rpc, chance), revision if chance.random() < 0.02 else []
            status, _ = outcome(connection.unary_unary(rpc.path), sent, metadata=metadata)
            assert status in ALLOWED, (rpc.name, sent[:300], server.log[-3_000:])
            statuses[rpc.name, status] += 1
    assert all(statuses[rpc.name, "INVALID_ARGUMENT"] for rpc in rpcs)
    own = [rpc.name for rpc in rpcs if rpc.path.startswith("/nearkin.")]
    assert [name for name in own if not statuses[name, "OK"]] == []
