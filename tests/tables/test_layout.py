"""Separators, headers, and the text that people put around a table."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin.errors import InvalidInput
from nearkin_common.tables import ReadOptions, files, read_table

HEADER = "length,width,kind\n"
BODY = "5.1,3.5,rose\n4.9,3,rose\n6.3,2.5,été\n5.8,2.7,été\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "length": [5.1, 4.9, 6.3, 5.8],
    "width": [3.5, 3, 2.5, 2.7],
    "kind": ["rose", "rose", "été", "été"],
}
DIALECTS = {
    "commas": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "double colons": lambda text: text.replace(",", "::"),
    "runs of spaces": lambda text: text.replace(",", "  \t ").replace("\n", " \n  "),
    "padding": lambda text: text.replace(",", " ,  "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": lambda text: text.replace(",", " ").replace(".", ","),
    "decimal commas and bars": lambda text: text.replace(",", "|").replace(".", ","),
    "padded quotes": lambda text: "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in text.splitlines()
    ),
    "closing separators": lambda text: text.replace("\n", ",\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": str.rstrip,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("header", [HEADER, ""])
def test_every_dialect_gives_the_same_table(read, columns, dialect, header):
    table = read(DIALECTS[dialect](header + BODY))
    assert table.has_header == bool(header)
    assert list(columns(table).values()) == list(EXPECTED.values())


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("My flowers\n\n" + CLEAN, "1 line above the table ('My flowers')"),
        ("My flowers,,\n,,\n" + CLEAN, "1 line above"),
        ("Picked in May, dried, and measured\n\n" + CLEAN, "1 line above"),
        ("Roses, tulips, irises, and more of them\n" + CLEAN, "1 line above"),
        ("Petal,,Name\nRoses, tulips, irises, and more\n" + CLEAN, "2 lines above"),
        ("Exported,2024-01-02\nBy,Ann\n" + CLEAN, "2 lines above"),
        ("Petal,,Name\n" + CLEAN, "1 line above"),
        (HEADER + "cm,cm,\n" + BODY, "1 row of units"),
        (HEADER + "cm,-,\n" + BODY, "1 row of units"),
        (HEADER + "---,---:,---\n" + BODY, "1 row of units"),
        (
            "# A report\n\n" + HEADER + "22.1,11.7,,Grand total\n" + BODY,
            "1 line of notes or totals",
        ),
        ("sep=,\n" + CLEAN, "1 line above"),
        ("# " + CLEAN, "with a header"),
        ("# measured by hand in May\n# " + CLEAN.replace(",", " "), "1 line above"),
        ("```\n" + CLEAN + "```\n", "1 line of notes"),
        (CLEAN + "\nMeasured by Ann, who was in a hurry", "1 line of notes"),
        (CLEAN + ",,\nMeasured by Ann,,\n", "1 line of notes"),
        (CLEAN + "Total,11.7,\n", "1 line of notes or totals ('Total | 11.7')"),
        (CLEAN.replace("\n6.3", "\n# the second day\n6.3"), "1 line of notes"),
        (CLEAN.replace("\n6.3", "\n\n,,\n6.3"), "2 empty rows"),
        (CLEAN.replace("\n6.3", "\n   \n6.3"), "4 rows"),
        (CLEAN.replace("\n6.3", f"\n{HEADER}6.3"), "1 repeated header"),
        (HEADER + BODY.replace("\n", ",\n"), "1 empty column"),
    ],
)
def test_what_is_not_data_is_skipped_and_counted(read, columns, text, note):
    table = read(text)
    assert columns(table) == EXPECTED
    assert note in "\n".join(table.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.9,3,", "4.9,"), "line 3: 2 cells where the table has 3"),
        (CLEAN.replace("4.9", "4,9"), "line 3: 4 cells"),
        (CLEAN.replace("\n6.3", "\nthe second day\n6.3"), "line 4: 1 cell"),
        (CLEAN + "5.0,3", "line 6: 2 cells"),
        (CLEAN + "5.0", "line 6: 1 cell"),
        (CLEAN + "5.0;3.1;wild rose\n", "line 6: 1 cell"),
        ("5.0,3\n" + BODY, "line 1: 2 cells"),
        ("a,b\n" + BODY, "line 1: 2 cells"),
        ("a,b,c,d\n" + BODY, "line 1: 4 cells"),
        (CLEAN.replace("3,rose", '3,"rose'), "line 3: a cell starts with a quote"),
        (CLEAN.replace("rose", '"rose'), "line 2: a cell starts with a quote"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "has no rows"),
        ("ann,Heat\nbob,Up\n", "--header or --no-header"),
        ("#DIV/0!,3.5,iris\n" + BODY, "--header or --no-header"),
        ("5.1,oops,iris\n" + BODY, "--header or --no-header"),
    ],
)
def test_a_broken_table_is_refused(read, text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("0,1,kind\n" + BODY, ["0", "1", "kind"], 4),
        ("town,2019,2020\n" + "Rome,1.5,2.5\nOslo,3.5,4.5\n", ["town", "2019", "2020"], 2),
        (",length,kind\n0,5.1,a\n1,4.9,b\n", ["column1", "length", "kind"], 2),
        ('"x" "kind"\n"1" 5.1 "wild rose"\n"2" 4.9 "b"\n', ["column1", "x", "kind"], 2),
        (",x,y,kind\na,NA,NA,rose\nb,1,2,rose\n", ["column1", "x", "y", "kind"], 2),
        ("x,x,X\n1,2,3\n", ["x", "x_2", "X"], 1),
        ("RI,Na,Mg\n1.5,13.6,4.4\n", ["RI", "Na", "Mg"], 1),
        ("colour,kind\n" + "red,a\nblue,b\n" * 10, ["colour", "kind"], 20),
        ("red,a\nblue,b\n" * 10, None, 20),
        ("1,2,3\n1,3,4\n2,2,5\n", None, 3),
        ("#N/A,3.5,rose\n" + BODY, None, 5),
        ("?,3.5,rose\n" + BODY, None, 5),
        ("5.1,,,,a\n1,2,3,4,a\n1,2,3,5,b\n", None, 3),
        ("#1,2,a\n#2,3,a\n#3,4,b\n", None, 3),
        ("5.1,3.5\n", None, 1),
        ("x\n1\n2\n", ["x"], 2),
        ("1\n2\n", None, 2),
    ],
)
def test_a_header_is_told_from_a_first_row(read, text, names, rows):
    table = read(text)
    assert (table.names if table.has_header else None, len(table)) == (names, rows)


def test_expected_names_settle_the_header(read):
    assert read("Colour,SIZE\nred,big\n", ["colour", "size"]).has_header
    assert not read("red,big\n", ["colour", "size"]).has_header
    assert read("name\nwild rose\n", ["name"]).codes(0)[1] == ["wild rose"]


def test_one_column_may_have_decimal_commas(read):
    assert read("x\n5,1\n4,9\n", ["x"]).numbers(0).tolist() == [5.1, 4.9]


def test_a_very_long_cell(read):
    assert read(f"a,b\n1,{'9' * 10**6}x\n").codes(1)[1] == ["9" * 10**6 + "x"]


def test_options_override(read, columns):
    table = read("1!2\n3!4\n5!6\n", separator="!", skip=1, header=True)
    assert columns(table) == {"3": [5], "4": [6]}
    assert table.where(0, 1) == "table.csv, line 3, column '4'"
    assert len(read(CLEAN, header=False)) == 5


@pytest.mark.parametrize("separator", ["\t", "::"])
def test_a_file_without_quoting_keeps_its_quotes(read, separator):
    titles = ['"Heroes" (1977)', '"Crocodile', "Up, up; away", 'Dundee"']
    table = read("".join(f"{i}{separator}{title}\n" for i, title in enumerate(titles)))
    assert table.codes(1)[1] == titles


def test_a_separator_within_cells_is_not_taken(read):
    assert read("id,genres\n1,A|B\n2,C|D\n3,E|F\n").names == ["id", "genres"]
    assert read("1,Up,A|B\n2,It,C|D\n").codes(2)[1] == ["A|B", "C|D"]
    assert read("ann;Heat;4,5\nbob;Up;3,5\n").numbers(2).tolist() == [4.5, 3.5]


texts = st.text(' ,;"\n\t|:#abé漢', max_size=8).map(str.strip)


@given(
    cells=st.lists(texts, min_size=1, max_size=30),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    block_bytes=st.integers(50, 400),
)
def test_what_the_csv_module_writes_is_read_back(
    tmp_path_factory, cells, separator, line_end, block_bytes
):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerow(["n", "text", "half"])
    for n, cell in enumerate(cells):
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow([n, cell, n / 2])
    path = tmp_path_factory.mktemp("round") / "t.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", block_bytes)
        table = read_table(path, ReadOptions(separator=separator, header=True, skip=0))
    codes, found = table.codes(1)
    assert [found[code] if code >= 0 else "" for code in codes] == cells
    assert [table.where(row, 0) for row in range(len(cells))] == [
        f"t.csv, line {line}, column 'n'" for line in lines
    ]
    assert read_table(path).codes(1)[1] == found
