"""The short ways to write a request, which mirror the Python client's arguments.

Each comes with its schema, and expands by one level into the standard form.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor as Field

from nearkin.classifier.cells import as_text, plain
from nearkin.classifier.rows import RowBatch
from nearkin.gateway.limits import MAX_COLUMNS
from nearkin.limits import MAX_BATCH_ROWS, MAX_REQUEST_BYTES, check_batch, check_range
from nearkin.recommender.attributes import value_fields

Schema = dict[str, Any]

_TESTS_OF_MANY = ("any_of", "anyOf", "not_in", "notIn")


class Form(NamedTuple):
    expand: Callable[[Any], Any]
    schema: Schema  # of the short form
    more_fields: bool = False  # the form is the standard object, with the schema's fields added


def _or_standard(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a message that is not written as an object."""
    return lambda given: given if type(given) is dict else expand(given)


def _by_name(expand: Callable[[str, Any], Iterable[Any]]) -> Callable[[Any], Any]:
    """For a list that is written as an object: `expand` gives the entries for one name.

    They are made one by one, so that too many are refused before they take memory.
    """

    def entries(given: Any) -> Iterator[Any]:
        if type(given) is not dict:
            raise ValueError("expected a list, or an object by name")
        return (entry for name, value in given.items() for entry in expand(name, value))

    return entries


def _feature(given: Any) -> dict[str, Any]:
    if type(given) is list:
        return {"vector": given}
    if type(given) is dict:
        raise ValueError("a feature is a number, a text, a list of numbers or null")
    cell = plain(given)
    return {"text" if type(cell) is str else "number": cell}


def _conditions(name: str, tests: Any) -> Iterator[Any]:
    if type(tests) is not dict:
        tests = {"any_of" if type(tests) is list else "eq": tests}
    for test, operand in tests.items():
        is_one_of_many = test in _TESTS_OF_MANY and type(operand) not in (list, dict)
        yield {test: [operand] if is_one_of_many else operand, "attribute": name}


def _flat(given: Any, rest: str, *own: str) -> Any:
    """A table's row: its fields beside the message's `own` go into the field `rest`."""
    if type(given) is not dict or rest in given:
        return given
    return {name: given.pop(name) for name in own if name in given} | {rest: given}


def _example(given: Any) -> Any:
    example = _flat(given, "features", "id", "label", "row")
    if type(example) is dict and type(label := example.get("label")) in (bool, float):
        example["label"] = as_text(plain(label))
    return example


def _batch(given: Any) -> Any:
    """`rows` stands for the flat arrays."""
    if type(given) is not dict or (rows := given.pop("rows", None)) is None:
        return given
    batch = RowBatch.of(_checked(rows))
    flat = {
        "row_count": len(batch),
        "numbers": batch.numbers.ravel().tolist(),
        "text_columns": [{"position": at, "values": texts} for at, texts in batch.texts.items()],
    }
    flat |= {"feature_names": batch.names} if batch.names else {}
    if both := flat.keys() & given.keys():
        raise ValueError(f"give either rows or {min(both)}")
    return given | flat


def _checked(rows: Any) -> list[Any]:
    """A vector becomes its text: in an array, each missing one would take its full length."""
    if type(rows) is not list or set(map(type, rows)) not in ({list}, {dict}, set()):
        raise ValueError("rows must be all lists of values, or all objects of them by name")
    width = check_range("a row's length", max(map(len, rows), default=1), 1, MAX_COLUMNS)
    check_batch(len(rows), min(MAX_BATCH_ROWS, MAX_REQUEST_BYTES // 8 // width))
    by_name = type(rows[0]) is dict
    cells = itertools.chain.from_iterable(map(dict.values, rows) if by_name else rows)
    if {list, dict} & set(map(type, cells)):
        for row in rows:
            for place, cell in row.items() if by_name else enumerate(row):
                if type(cell) in (list, dict):
                    row[place] = str(_feature(cell)["vector"])
    return rows


def _object_of(values: Schema, description: str) -> Schema:
    return {"type": "object", "additionalProperties": values, "description": description}


_ID = {"type": ["string", "integer"]}
_CELL = {"type": ["number", "string", "boolean", "array", "null"]}
_LABEL = {"description": "Its class.", "type": ["string", "number", "boolean", "null"]}
_ROWS = {
    "description": "The rows, each a list in the model's order or an object by feature name, in "
    "place of `row_count` and the columns.",
    "type": ["array", "null"],
    "items": {"type": ["array", "object"]},
}

_MESSAGES = {
    "FeatureValue": Form(_or_standard(_feature), _CELL),
    "AttributeValue": Form(
        _or_standard(lambda given: value_fields("value", given)),
        {"type": ["number", "string", "boolean", "null"]},
    ),
    "HistoryEntry": Form(
        _or_standard(lambda given: given if given is None else {"item_id": given}), _ID
    ),
    "CatalogItem": Form(
        lambda given: _flat(given, "attributes", "id", "title"),
        {"additionalProperties": _CELL},
        more_fields=True,
    ),
    "Example": Form(
        _example, {"additionalProperties": _CELL, "properties": {"label": _LABEL}}, more_fields=True
    ),
    "ClassifyBatchRequest": Form(_batch, {"properties": {"rows": _ROWS}}, more_fields=True),
}
_LISTS = {
    "FeatureValue": Form(
        _by_name(lambda name, value: [{"name": name, **_feature(value)}]),
        _object_of(_CELL, "Each feature's value by its name."),
    ),
    "Attribute": Form(
        _by_name(lambda name, value: [{"name": name, **value_fields(name, value)}]),
        _object_of(_CELL, "Each attribute's value by its name."),
    ),
    "HistoryEntry": Form(
        _by_name(lambda item, rating: [{"item_id": item, "rating": rating}]),
        _object_of({"type": ["number", "string", "null"]}, "Each item's rating by its id."),
    ),
    "Condition": Form(
        _by_name(_conditions),
        _object_of({}, 'For each attribute a value, a list of them, or tests such as {"lt": 50}.'),
    ),
}
_ONE_TEXT = Form(lambda given: [given], _ID)


@functools.cache
def of_message(kind: Any) -> Form | None:
    """A message that only wraps a list, such as `only`, may be written as that list."""
    if len(kind.fields) == 1 and kind.fields[0].is_repeated and not kind.name.endswith("Request"):
        name = kind.fields[0].name
        return Form(
            lambda given: {name: given} if type(given) is list else given, {"type": "array"}
        )
    return _MESSAGES.get(kind.name)


def of_list(field: Any) -> Form | None:
    """The form of a repeated field that is not written as a list."""
    if field.message_type:
        return _LISTS.get(field.message_type.name)
    return _ONE_TEXT if field.type == Field.TYPE_STRING else None
