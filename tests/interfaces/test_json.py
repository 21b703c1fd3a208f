"""The gateway's JSON beside protobuf's own json_format, and its short forms beside the client's."""

import json
import math
import random
from datetime import UTC, datetime

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message_factory import GetMessageClass

from nearkin import InvalidInput
from nearkin.classifier import calls as classifier
from nearkin.gateway.protos import ROUTES, TIMESTAMP, is_map, is_nested
from nearkin.gateway.replies import to_json
from nearkin.gateway.requests import from_json
from nearkin.recommender import arguments
from nearkin.v1 import classifier_pb2, recommender_pb2
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferRequest

REPLIES = [route.rpc.response for route in ROUTES]
# The others bring the types that no request has yet: enums, maps, bytes, floats and int64.
MESSAGES = [*(route.rpc.request for route in ROUTES), *REPLIES, ModelInferRequest]
VALUES = {
    Field.CPPTYPE_BOOL: [True, False],
    Field.CPPTYPE_DOUBLE: [0.0, 0.1, -3.0, 1e300, 5e-324],
    Field.CPPTYPE_FLOAT: [0.0, 0.1, -3e38],
    Field.CPPTYPE_STRING: ["", "9", "null", 'é"\n😀'],
    Field.CPPTYPE_INT32: [0, 7, -(2**31), 2**31 - 1],
    Field.CPPTYPE_INT64: [0, 7, -(2**63), 2**63 - 1],
    Field.CPPTYPE_UINT32: [0, 7, 2**32 - 1],
    Field.CPPTYPE_UINT64: [0, 7, 2**64 - 1],
}
ODD = [None, True, 1, -1, 1.5, 2.0, 10**30, 10**400, "1e2", "x", "NaN", [[1]], [1], {}, {"x": 1}]


def any_message(kind, rng, special=()):
    """`special` are further values for floating-point fields."""

    def value(field):
        if field.message_type is TIMESTAMP:
            seconds = rng.choice([-62135596800, -1, 1_800_000_000, 253402300799])
            return {"seconds": seconds, "nanos": rng.choice([0, 5_000_000, 1_000, 999_999_999])}
        if field.message_type:
            return any_message(GetMessageClass(field.message_type), rng, special)
        if field.enum_type:
            return rng.choice([*field.enum_type.values_by_number, 99])
        if field.type == Field.TYPE_BYTES:
            return rng.randbytes(rng.randrange(5))
        is_float = field.type in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT)
        return rng.choice([*VALUES[field.cpp_type], *special * is_float])

    given, fields = {}, list(kind.DESCRIPTOR.fields)
    for field in rng.sample(fields, rng.randint(0, len(fields))):
        if is_map(field):
            given[field.name] = {key: value(field.message_type.fields[1]) for key in "ba"}
        elif field.is_repeated:
            given[field.name] = [value(field) for _ in range(rng.randrange(3))]
        else:
            given[field.name] = value(field)
    return kind(**given)


def any_spelling(kind, rng):
    """A message in proto3 JSON, with any of the freedoms that this allows."""
    plain = json_format.MessageToDict(
        any_message(kind, rng, (math.nan, math.inf, -math.inf)),
        always_print_fields_with_no_presence=rng.random() < 0.5,
        preserving_proto_field_name=rng.random() < 0.5,
        use_integers_for_enums=rng.random() < 0.5,
        unquote_int64_if_possible=rng.random() < 0.5,
    )
    for holder, key, _ in list(places(kind.DESCRIPTOR, plain)):
        if type(holder[key]) in (int, float) and rng.random() < 0.3:
            holder[key] = str(holder[key])
        elif type(key) is str and rng.random() < 0.05:
            holder[key] = None
    return plain


def places(message, plain):
    """Each value's holder, its key there, and its field."""
    for key, value in plain.items():
        field = message.fields_by_name.get(key) or message.fields_by_camelcase_name[key]
        yield plain, key, field
        if type(value) is list:
            yield from ((value, index, field) for index in range(len(value)))
        if is_nested(field) and value:
            for each in value if field.is_repeated else [value]:
                yield from places(field.message_type, each)


def read(kind, plain):
    return from_json(kind, json.dumps(plain).encode())


def wire(message):
    return message.SerializeToString(deterministic=True)  # NaN equals itself here


@pytest.mark.parametrize("kind", MESSAGES, ids=lambda kind: kind.__name__)
def test_standard_json_is_read_as_json_format_reads_it(kind):
    rng = random.Random(0)
    for _ in range(60):
        plain = any_spelling(kind, rng)
        assert wire(read(kind, plain)) == wire(json_format.ParseDict(plain, kind())), plain


@pytest.mark.filterwarnings("ignore:Bool value")
@pytest.mark.parametrize("kind", [route.rpc.request for route in ROUTES], ids=lambda k: k.__name__)
def test_an_odd_value_is_refused_or_means_what_it_does_to_json_format(kind):
    rng = random.Random(1)
    for _ in range(150):
        plain = any_spelling(kind, rng)
        holder, key, _ = rng.choice([*places(kind.DESCRIPTOR, plain), (plain, "other", None)])
        odd = holder[key] = rng.choice(ODD)
        try:
            expected = wire(json_format.ParseDict(plain, kind()))
        except (json_format.ParseError, OverflowError):
            expected = None
        try:
            found = wire(read(kind, plain))
        except InvalidInput:
            assert expected is None or odd is True, plain
        else:
            assert expected in (None, found), plain  # with None, it is a short form


@pytest.mark.parametrize("kind", REPLIES, ids=lambda kind: kind.__name__)
def test_replies_are_written_as_json_format_writes_them(kind):
    rng = random.Random(2)
    for _ in range(30):
        reply = any_message(kind, rng)
        expected = json_format.MessageToJson(
            reply,
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            unquote_int64_if_possible=True,
        )
        expected = expected.replace(f'"{2**64 - 1}"', f"{2**64 - 1}")
        assert json.loads(to_json(reply)) == json.loads(expected)


@pytest.mark.parametrize(
    "time",
    ["2026-05-01T14:00:00+02:00", "2026-05-01t12:00:00z", "2026-05-01 12:00:00.0000000001Z"],
)
def test_every_form_of_rfc_3339(time):
    request = read(recommender_pb2.RateRequest, {"time": time})
    assert request.time.ToDatetime(UTC) == datetime(2026, 5, 1, 12, tzinfo=UTC)


def test_a_body_may_begin_with_a_byte_order_mark():
    assert (
        from_json(recommender_pb2.RateRequest, '{"userId": 9}'.encode("utf-8-sig")).user_id == "9"
    )


ROW = {"plan": "pro", "age": 3, "paid": True, "code": 2**60, "gap": None, "place": [0.5, 1]}


@pytest.mark.parametrize("row", [ROW, list(ROW.values())])
def test_a_row_means_what_it_does_to_the_client(row):
    found = read(classifier_pb2.ClassifyRequest, {"features": row})
    assert wire(found) == wire(next(classifier.classify(row)))


def test_rows_mean_what_they_do_to_the_client():
    rows = [{"plan": "pro", "age": 3, "paid": True}, {"paid": None, "plan": 7, "age": None}]
    for given in rows, [list(rows[0].values())], [[1, 2.5], [None, 4]]:
        found = read(classifier_pb2.ClassifyBatchRequest, {"rows": given, "k": 2})
        assert wire(found) == wire(next(classifier.classify_batch(given, k=2)))
    found = read(classifier_pb2.ClassifyBatchRequest, {"rows": [[[0.5, 1]], [None]]})
    assert found.text_columns[0].values == ["[0.5, 1]", ""]


@pytest.mark.parametrize("history", [["MUG", 7], {"MUG": 4.5, "7": None}])
def test_a_query_means_what_it_does_to_the_client(history):
    where = {"price": {"lt": 50, "ge": 2.5}, "brand": ["Acme", 3], "sale": True}
    where |= {"colour": {"not_in": "red"}, "added": {"gt": "2026-01-01"}}
    options = {"where": where, "only": ["MUG", 7], "exclude": 9, "genres": "Drama"}
    body = {"user_id": 9, "history": history, "cart": [1, "TEA"], "options": {"n": 3, **options}}
    assert read(recommender_pb2.RecommendRequest, body) == recommender_pb2.RecommendRequest(
        user_id="9",
        history=arguments.history_entries(history),
        cart=["1", "TEA"],
        options=arguments.recommend_options(3, options),
    )


def test_items_mean_what_they_do_to_the_client():
    own = {"id": 7, "title": "Tea pot"}
    attributes = {"price": 19, "sale": False, "brand": "Acme", "tags": ["a", "b"], "old": None}
    expected = arguments.catalog_items([own | attributes])
    for item in own | attributes, own | {"attributes": attributes}:
        assert read(recommender_pb2.PutItemsRequest, {"items": [item]}).items == expected


def test_an_example_may_be_a_row_of_the_table():
    features = [{"name": "text", "text": "no card"}, {"name": "tries", "number": 2}]
    for label, text in [("late", "late"), (7, "7"), (0.5, "0.5"), (True, "True")]:
        expected = [classifier_pb2.Example(id="9", label=text, features=features)]
        own, row = {"id": 9, "label": label}, {"text": "no card", "tries": 2}
        for given in own | row, own | {"features": row}:
            assert (
                read(classifier_pb2.AddExamplesRequest, {"examples": [given]}).examples == expected
            )
