"""Reads the text formats whose values have names: JSON, ARFF and LIBSVM."""

import io
import json
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.errors import InvalidInput, quoted
from nearkin.options import ReadOptions
from nearkin_common.tables import limits
from nearkin_common.tables.faults import are_few, skip_advice
from nearkin_common.tables.files import TextFile
from nearkin_common.tables.table import Declared, Table, counted

Record = Mapping[str, str]  # one row's cells by name

_BATCH_CELLS = 500_000
_MAX_PREFIX = 200  # characters
_JSON_BYTES = 10  # of Python's objects, for each byte of a document
_TEXT = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_TEXT}|[^\s{{]++)\s*+(.*)")
_ARFF_CELL = re.compile(rf"""(?:^|[,\t]) *+((?:{_TEXT})(?= *+(?:[,\t]|$))|[^,\t]*+)""")
_SPARSE_CELL = re.compile(rf"(?:^|,)\s*+(\d++)\s++({_TEXT}|[^,]*+)")


def read_json(file: TextFile, options: ReadOptions, expected: Sequence[str]) -> Table:
    """An object on each line, or one document that holds them all."""
    first = [line for _, line in islice(file.lines(), 2 * (file.opened.extent.lines > 1))]
    if len(first) == 2 and any(line[0] + line[-1] == "{}" for line in first) and first[0][0] == "{":
        return _table(file, file.lines(), _json_line, options, "JSON Lines")
    file.opened.check_size(_JSON_BYTES * file.opened.extent.size)
    try:
        document = json.loads(file.whole())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"cannot read {file.source} as JSON: {error}") from error
    return _table(file, enumerate(_objects(document), 1), _flat, options, "JSON", "object")


def _json_line(line: str) -> Record:
    try:
        return _flat(json.loads(line))
    except json.JSONDecodeError as error:
        raise ValueError(f"no JSON at character {error.colno} ({error.msg})") from error


def _objects(document: Any) -> Iterable[Any]:
    """The rows of a list of objects, an object around one, or an object of rows or columns."""
    if isinstance(document, list):
        return document
    members = [*document.values()]
    lists = [each for each in members if isinstance(each, list)]
    if len(tables := [each for each in lists if each and isinstance(each[0], dict)]) == 1:
        return list(tables[0])
    if all(isinstance(each, dict) for each in members):
        if all(
            each.keys() == members[0].keys() and all(map(str.isdecimal, each)) for each in members
        ):
            return ({name: own[row] for name, own in document.items()} for row in members[0])
        return ({"id": name} | own for name, own in document.items())
    if len(lists) < len(members):
        return [document]
    if len({*map(len, lists)}) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True))
    return ({"id": name, "items": own} for name, own in document.items())


def _flat(record: Any, prefix: str = "") -> Record:
    """An object's cells. One within it gives names such as `user.id`, and a list stays JSON."""
    if not isinstance(record, dict):
        raise ValueError("not an object")
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells.update(_flat(value, f"{prefix}{name}."[-_MAX_PREFIX:]))
        elif isinstance(value, list):
            cells[prefix + name] = json.dumps(value, ensure_ascii=False)
        else:
            cells[prefix + name] = "" if value is None else str(value).strip()
    return cells


def read_arff(file: TextFile, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Weka's format. SciPy's reader takes no texts, accents or sparse rows."""
    lines = ((number, line) for number, line in file.lines() if not line.startswith("%"))
    zeros: dict[str, str] = {}  # what a sparse row means by leaving an attribute out
    declared: dict[int, Declared] = {}
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            name, kind = _unquoted(attribute[1]), attribute[2]
            if name in zeros or kind.lower().startswith("relational"):
                raise InvalidInput(f"{file.source}: {quoted(name)} is repeated, or relational")
            zeros[name] = "0"
            if kind.startswith("{"):
                zeros[name] = _unquoted(_ARFF_CELL.findall(kind.strip("{}"))[0])
                declared[len(zeros) - 1] = "category"
            limits.check_shape(file.source, 0, len(zeros))
    names = [*zeros]
    if len(names) - 1 in declared:
        declared[len(names) - 1] = "class"

    def parse(line: str) -> Record:
        if line.startswith("{"):
            given = _SPARSE_CELL.findall(line[1:].removesuffix("}"))
            if any(int(index) >= len(names) for index, _ in given) or not line.endswith("}"):
                raise ValueError("a sparse row has no end, or too high an index")
            return zeros | {names[int(index)]: _unquoted(cell) for index, cell in given}
        cells = _ARFF_CELL.findall(line.removesuffix(","))
        if len(cells) != len(names):
            raise ValueError(f"{counted(len(cells), 'cell')} where the table has {len(names):,}")
        return dict(zip(names, map(_unquoted, cells), strict=True))

    file.opened.check_width(len(names))
    table = _table(file, lines, parse, options, "ARFF")
    table.declared = declared
    return table


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] in "'\"":
        escapes = {"n": "\n", "r": "\r", "t": "\t"}
        return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), cell[1:-1]).strip()
    return "" if cell == "?" else cell


def read_libsvm(file: TextFile, options: ReadOptions, expected: Sequence[str]) -> Table:
    """A label, and then `index:value` for each feature that is not 0."""
    from sklearn.datasets import load_svmlight_file

    try:
        values, labels = load_svmlight_file(io.BytesIO(file.whole()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"cannot read {file.source} as LIBSVM: {error!s:.200}") from error
    # Rows to classify may be 0 in all of the model's first or last features.
    known = [int(name[7:]) for name in expected if re.fullmatch(r"feature[0-9]{1,5}", name)]
    first = min(1, values.indices.min(initial=1), *known)
    end = max(values.shape[1], max(known, default=0) + 1)
    limits.check_shape(file.source, len(labels), end)
    file.opened.check_size(8 * len(labels) * end)
    values.resize(len(labels), end)
    columns = [pa.chunked_array([each]) for each in (labels, *values.toarray("F").T[first:])]
    names = ["label", *(f"feature{index}" for index in range(first, end))]
    return Table(file.source, columns, names, options, "as LIBSVM")


# Each format's reader, by how its files begin.
FORMATS = {
    re.compile(rb'[\s\[]*+\{\s*+"'): read_json,
    re.compile(rb"(?i)(?:\s*+%.*+)*+\s*+@relation\s"): read_arff,
    re.compile(
        rb"(?:\s*+(?:#.*+|[-+]?[\d.]++ *+(?=[\r\n])))*+"  # comments, and rows of zeros
        rb"\s*+[-+]?[\w.]++(?:[ \t]++(?:qid|\d++):[-+.\deE]++)++[ \t]*+(?:[#\r\n]|[\d:]*+\Z)"
    ): read_libsvm,
}


def _table(
    file: TextFile,
    entries: Iterable[tuple[int, Any]],
    parse: Callable[[Any], Record],
    options: ReadOptions,
    form: str,
    unit: str = "line",
) -> Table:
    """A row for each of the numbered `entries`, and a column for each name that any has."""
    chunks: dict[str, list[pa.Array]] = {}
    batch: list[Record] = []
    lines, bad, first_fault = array("i"), 0, ""

    def flush() -> None:
        for name, own in chunks.items():
            cells = [record.get(name, "").encode(errors="replace") for record in batch]
            own.append(pa.array(cells, pa.string()))
        batch.clear()

    for line, entry in entries:
        try:
            record = parse(entry)
        except (ValueError, RecursionError) as error:
            bad, first_fault = bad + 1, first_fault or f"{unit} {line}: {error}"
            continue
        limits.check_shape(file.source, len(lines), width := len(chunks.keys() | record))
        file.opened.check_size(4 * len(lines) * width)
        for name in record if width > len(chunks) else ():
            if name not in chunks:
                chunks[name] = [pa.repeat("", len(lines) - len(batch))]
        batch.append(record)
        lines.append(line)
        if len(batch) * width > _BATCH_CELLS:
            flush()
    flush()
    if bad and not (options.skip_bad_rows and are_few(bad, bad + len(lines))):
        advice = skip_advice(bad, bad + len(lines))
        raise InvalidInput(f"{file.source}, {first_fault}{advice}", reason="RAGGED_ROW")
    return Table(
        file.source,
        [*map(pa.chunked_array, chunks.values())],
        [name.encode(errors="replace").decode() for name in chunks],
        replace(options, decimal=options.decimal or "."),
        f"as {form}",
        [f"skipped {counted(bad, 'bad row')}, the first at {first_fault}"] * bool(bad),
        np.array(lines, np.int32),
        unit,
    )
