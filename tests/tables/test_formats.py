"""Compression, encodings, workbooks, Parquet, DataFrames, limits, and real files."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin.errors import InvalidInput, NearkinError, NotFound
from nearkin_common.tables import ReadOptions, files, limits, read_table
from tests.tables.helpers import workbook, zipped

CSV = b"x,kind\n1.5,a\n2,01\n,b\n"
EXPECTED = {"x": [1.5, 2, None], "kind": ["a", "01", "b"]}


ROWS = [["x", "kind"], [1.5, "a"], [2, "01"], [None, "b"]]
FORMS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"d/t.csv": CSV, "__MACOSX/d/._t.csv": b"\0", "README.txt": b"hello"}),
    "parquet": pd.DataFrame(EXPECTED, index=[7, 3, 5]).to_parquet(),
    "xlsx": workbook(data=ROWS, about=[["Made in May"]]),
    "xlsx with a title": workbook(data=[[None, "Flowers"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_format_is_known_by_its_content(read, columns, form):
    assert columns(read(FORMS[form])) == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_short_is_refused(read, form):
    with pytest.raises(InvalidInput, match="cannot read"):
        read(FORMS[form][:-30])


@given(form=st.sampled_from([CSV, *FORMS.values()]), place=st.floats(0, 1), junk=st.binary())
def test_a_damaged_file_raises_only_our_errors(tmp_path_factory, columns, form, place, junk):
    path, at = tmp_path_factory.mktemp("damaged") / "t", int(place * len(form))
    path.write_bytes(form[:at] + junk + form[at + len(junk) :])
    try:
        table = read_table(path)
        assert {len(column) for column in columns(table).values()} == {len(table)}
    except NearkinError:
        pass


def test_a_choice_of_sheets_or_files_needs_the_option(read):
    other = [["y", "z"], [1, 2]]
    for content, name in [
        (workbook(first=other, second=ROWS), "Second"),
        (zipped({"first.csv": b"y,z\n1,2\n", "second.csv": CSV}), "second.csv"),
    ]:
        with pytest.raises(InvalidInput, match=r"'first.*'second.*--sheet"):
            read(content)
        assert read(content, sheet=name).names == ["x", "kind"]


def test_a_sheet_is_read_as_it_shows(read):
    rows = [
        ["id", "kind", "at"],
        [7, "a", datetime(1970, 1, 2)],
        [8, None, datetime(1970, 1, 3, 1)],
    ]
    table = read(workbook(data=[["Title"], *rows], merge="B3:B4"))
    assert table.codes(0)[1] == ["7", "8"]
    assert table.codes(1)[0].tolist() == [0, 0]
    assert table.times(2).tolist() == [86_400, 2 * 86_400 + 3600]
    assert table.where(1, 0) == "table.csv, row 4, column 'id'"


def test_an_open_document_sheet(read, columns):
    def cell(text):
        kind = f'"float" office:value="{int(text)}"' if text.isdigit() else '"string"'
        content = f"<text:p>{text}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{content}</table:table-cell>"

    rows = (
        f"<table:table-row>{cell(a)}{cell(b)}</table:table-row>" for a, b in ["xy", ("001", "a")]
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="s">{"".join(rows)}</table:table>',
    }
    assert columns(read(zipped(members))) == {"x": [1], "y": ["a"]}
    ids = [read(zipped(members), cell_formats=each).texts(0) for each in (True, False)]
    assert ids == [["001"], ["1"]]


def test_a_data_frame(columns):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "kind": pd.Categorical(["a", None]),
            "mixed": [1, "b"],
            "flag": [True, False],
            "nothing": [None, None],
        },
        index=pd.Index([2**53 + 1, 7], name="id"),
    )
    table = read_table(frame)
    assert table.codes(0)[1] == ["9007199254740993", "7"]
    assert list(columns(table).values())[1:] == [
        [1, None],
        ["a", None],
        ["1", "b"],
        ["True", "False"],
        [None, None],
    ]
    assert not read_table(pd.DataFrame(np.eye(2))).has_header
    assert read_table(pd.DataFrame({"bin": pd.cut([1], [0, 2])})).codes(0)[1] == ["(0, 2]"]
    times = pd.DataFrame({"at": pd.to_datetime(["1970-01-01 01:01:00.5+01:00", None])})
    np.testing.assert_array_equal(read_table(times).times(0), [60, np.nan])
    with pytest.raises(InvalidInput, match="column 'a': holds list"):
        read_table(pd.DataFrame({"a": [[1], [2]]})).codes(0)


def test_a_pipe(columns):
    out, into = os.pipe()
    os.write(into, CSV)
    os.close(into)
    assert columns(read_table(f"/dev/fd/{out}")) == EXPECTED
    os.close(out)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "word", ["Café", "é", "Ångström", "£5 – ½", "Müller’s Größe", "À", "naïve"]
)
@pytest.mark.parametrize("rows_before", [0, 500])
def test_the_encoding_is_found_wherever_it_shows(read, monkeypatch, encoding, word, rows_before):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    text = "n,word\n" + "1,plain\n" * rows_before + f"2,{word}\n"
    assert read(text.encode(encoding)).codes(1)[1][-1] == word


@given(st.text(st.characters(min_codepoint=0xA1, categories="LNPS"), min_size=1, max_size=6))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, word):
    path = tmp_path_factory.mktemp("utf8") / "t.csv"
    path.write_bytes(f"n,word\n1,{word}\n".encode())
    assert read_table(path).codes(1)[1] == [word]


def test_utf_8_wins_where_windows_1252_would_look_more_like_prose(read):
    assert read("n;x\n0;1 2\n1;1\u00a0000\n2;\u22122\n").codes(1)[1][-1] == "\u22122"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("block_bytes", [61, 64, 2**20])
def test_a_title_is_the_same_in_every_usual_encoding(read, monkeypatch, encoding, block_bytes):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    table = read(("1::Café (1990)::Drama\r\n" * 9).encode(encoding))
    assert table.codes(1)[1] == ["Café (1990)"]
    assert table.where(8, 1) == "table.csv, line 9, column 2"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_is_found_from_one_late_letter_in_a_large_file(read, encoding):
    text = "n,word\n" + f"1,{'x' * 997}\n" * 7000 + "2,Café\n"
    assert read(text.encode(encoding)).codes(1)[1][-1] == "Café"


def test_a_character_at_the_end_of_a_block_is_not_cut(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", len("n,word\n1,Caf") + 1)
    assert read("n,word\n1,Café\n").codes(1)[1] == ["Café"]


def test_other_encodings_need_the_option(read):
    content = "n,word\n1,роза\n".encode("cp1251")
    assert read(content, encoding="cp1251").codes(1)[1] == ["роза"]
    assert "read as Windows-1252" in "\n".join(read(content).notes)
    for encoding, message in [("utf-8", "not all utf-8"), ("nope", "unknown"), ("hex", "text")]:
        with pytest.raises(InvalidInput, match=message):
            read(content, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not a table"),
        (b"<!DOCTYPE html>\n<html>\n<p>Not found</p>\n", "HTML"),
    ],
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(NotFound, match=r"no file .*nope\.csv"):
        read_table(tmp_path / "nope.csv")
    with pytest.raises(InvalidInput, match="directory"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
@pytest.mark.parametrize("form", FORMS)
def test_limits_hold_in_every_format(read, monkeypatch, limit, form):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InvalidInput, match="over the limit of 1 "):
        read(FORMS[form])


def test_limits_count_decompressed_bytes(read, monkeypatch):
    with pytest.raises(InvalidInput, match="bytes in a row"):
        read(gzip.compress(b"x" * 3 * limits.MAX_ROW_BYTES, 1))
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10_000)
    for content in [gzip.compress(CSV * 1000), zipped({"t": CSV * 1000}), FORMS["xlsx"]]:
        assert len(content) < 10_000
        with pytest.raises(InvalidInput, match="over the limit of 10,000 bytes"):
            read(content)


def test_options_import_no_table_library():
    modules = "nearkin_common.tables.missing, nearkin.recommender.options"
    code = f"import sys, {modules}, nearkin_recommender.data.interactions; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow"} & set(imported)


@pytest.mark.parametrize(
    ("name", "pandas_options"),
    [
        ("breast-cancer-wisconsin/breast-cancer-wisconsin.data", {"header": None}),
        ("ionosphere/ionosphere.csv", {"header": None}),
        ("iris/Iris.csv", {}),
        ("iris/Iris_kaggle_with_blank_cells.csv", {}),
        ("iris/Iris_kaggle_with_prose.csv", {"skiprows": 3, "nrows": 150}),
        ("iris/iris.data", {"header": None}),
        ("iris/iris_r_layout.csv", {}),
        ("pendigits/pendigits.tes", {"header": None}),
        ("pendigits/pendigits.tra", {"header": None}),
        ("pendigits/pendigits_R_writecsv.csv", {}),
        ("penguins/penguins.csv", {}),
        ("penguins/penguins_raw.csv", {}),
        ("sonar/sonar.csv", {"header": None}),
        ("wine/wine.data", {"header": None}),
        ("winequality/winequality-red.csv", {"sep": ";"}),
    ],
)
def test_real_tables_read_as_pandas_does_when_told_how(data, columns, name, pandas_options):
    path = data / "tables" / name
    frame = pd.read_csv(path, na_values="?", **pandas_options)
    expected = frame.astype(object).where(frame.notna(), None).T.to_numpy().tolist()
    found = columns(read_table(path, ReadOptions())).values()
    assert [[None if cell == "NA" else cell for cell in column] for column in found] == expected


def test_a_stray_nul_is_named_and_not_taken_for_utf_16(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,b,label\n1,2,x\n3,4,y\0z\n5,6,x\n")
    with pytest.raises(InvalidInput, match="NUL"):
        read_table(tmp_path / "t.csv")
