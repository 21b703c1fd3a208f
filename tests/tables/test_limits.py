"""A small file cannot take much memory, while a large one is read."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from nearkin.errors import InvalidInput
from nearkin_common.tables import files, limits
from tests.tables.helpers import parquet_of, workbook, zipped

READ_ALL = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))  # in case it fails
from nearkin.errors import InvalidInput
from nearkin_common.tables import read_table
def reason(path):
    try:
        return len(read_table(path, baskets=None))
    except InvalidInput as error:
        return error.reason
reasons = [*map(reason, sys.argv[1:])]
print(json.dumps([reasons, open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]]))
"""
MEGABYTE = 2**20


def bombs():
    """Each would take gigabytes."""
    rows = [["user", "item"], ["u", "A"], ["v", "B"]]
    texts = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * MEGABYTE])
    zeros = pa.chunked_array([np.zeros(MEGABYTE, np.int64)] * 2)
    packed = {"compression": "zstd", "store_schema": False}
    cell = '<table:table-cell office:value-type="string" table:number-columns-repeated="9000">'
    yield parquet_of({"a": texts}, **packed)
    yield parquet_of({"a": pa.ListArray.from_arrays([0, len(texts)], texts)}, **packed)
    yield parquet_of(dict.fromkeys("abcdefghij", zeros), **packed)
    yield parquet_of({"a": pa.chunked_array([np.ones(MEGABYTE, np.int8)] * 15)})
    yield gzip.compress(b'{"a": 1}\n' * 100_000) * 40
    yield workbook(data=rows, cells={"CA1048576": "x"})
    yield zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": '<table:table table:name="s"><table:table-row '
            f'table:number-rows-repeated="9000">{cell}<text:p>x</text:p></table:table-cell>'
            "</table:table-row></table:table>",
        }
    )
    yield gzip.compress(b"user,item\nu,A\n") + gzip.compress(b"\n" * MEGABYTE) * 80
    yield gzip.compress(b"user,item\n") + gzip.compress(b"1,2\n" * MEGABYTE) * 201
    yield (b"1," * 9_000 + b"1\n") * 3 + b"\n" * MEGABYTE
    yield b"1 1:1 19000:1\n" * 50_000
    yield b'{"a": 1}\n' * 40_000 + json.dumps(dict.fromkeys(range(19_000), 1)).encode()
    attributes = "".join(f"@attribute a{n} real\n" for n in range(9_000))
    yield f"@relation r\n{attributes}@data\n".encode() + b"{}\n" * 100_000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_bombs_are_refused_within_half_a_gigabyte(save):
    paths = [save(content, str(number)) for number, content in enumerate(bombs())]
    output = subprocess.check_output([sys.executable, "-c", READ_ALL, *paths])
    reasons, kilobytes = json.loads(output)
    assert int(kilobytes) < MEGABYTE / 2
    assert reasons == ["TOO_LARGE"] * len(paths)


def test_rows_are_counted_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000)
    monkeypatch.delattr(files.TextFile, "blocks")
    for end in b"\n", b"\r":
        with pytest.raises(InvalidInput, match="over the limit of 1,000 rows"):
            read(gzip.compress((b"1,2" + end) * 1_001))


def test_texts_that_repeat_their_start_are_measured_as_they_are_decoded(read, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 0)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY", "compression": "zstd"}
    assert len(read(parquet_of({"a": [f"item {n}" for n in range(999)]}, **delta))) == 999
    with pytest.raises(InvalidInput, match="500 times its size"):
        read(parquet_of({"a": ["x" * 10_000] * 999}, **delta))


def test_real_files_stay_far_below_the_limit_on_expansion(read, data, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 0)
    monkeypatch.setattr(limits, "MAX_EXPANSION", limits.MAX_EXPANSION // 10)
    for name in "online-retail/2011-11.csv.gz", "suite/adult.parquet", "suite/digits.parquet":
        assert len(read((data / name).read_bytes())) > 1_000
