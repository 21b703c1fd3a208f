"""Numbers, texts and times."""

from datetime import UTC, datetime

import numpy as np
import pytest

from nearkin.errors import InvalidInput
from nearkin_common.tables.missing import is_missing


@pytest.fixture
def column(read):
    """A table whose column 1 holds some cells."""

    def column(*cells, **options):
        return read("n;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)), **options)

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([".28", "+3", "-1e-12", "5."], [0.28, 3, -1e-12, 5]),
        (["1,234.5", "1,000", "2"], [1234.5, 1000, 2]),
        (["1.234,5", "1.000", "2"], [1234.5, 1000, 2]),
        (["1 234,5", "1\u00a0000", "\u22122"], [1234.5, 1000, -2]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.125", "1.250"], [1.125, 1.25]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["39.6 mm", "40mm", "0"], [39.6, 40, 0]),
        (["1.200E+03", "5"], [1200, 5]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["1", "", "NA", "?", "n/a", "NULL", "nan", "-"], [1, *[np.nan] * 7]),
    ],
)
def test_numbers(column, cells, numbers):
    table = column(*cells)
    assert table.is_numeric(1)
    np.testing.assert_array_equal(table.numbers(1), numbers)


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,200", 1200, 1.2), ("1.200", 1.2, 1200)])
def test_a_number_with_two_readings(column, read, cell, point, comma):
    cells = ["5"] * 3000 + [cell]
    with pytest.raises(InvalidInput, match=r"line 3002, column 'x'.*two readings.*--decimal"):
        column(*cells).numbers(1)
    assert column(*cells, decimal=".").numbers(1)[-1] == point
    assert column(*cells, decimal=",").numbers(1)[-1] == comma
    assert read(f"a;b\n0.5;{cell}\n").numbers(1)[0] == point
    assert read(f"a;b\n0,5;{cell}\n").numbers(1)[0] == comma


@pytest.mark.parametrize("stray", ["oops", "#DIV/0!", "5,1", "1.2.3", "inf", "1e999", "5 cm"])
def test_a_stray_word_among_numbers_is_named(column, stray):
    table = column("1.5", "2.5", stray, "3.5")
    assert table.is_numeric(1)
    with pytest.raises(InvalidInput, match=r"table\.csv, line 4, column 'x'"):
        table.numbers(1)


@pytest.mark.parametrize(
    "cells", [["5k", "6k", "500"], ["$5", "$6", "€7"], ["5 cm", "6 cm", "7 m"]]
)
def test_units_are_never_mixed(column, cells):
    with pytest.raises(InvalidInput, match="line 4"):
        column(*cells, header=True).numbers(1)


def test_many_of_one_word_among_measurements_are_strays_but_sizes_are_text(column):
    assert column(*np.arange(20) / 8, *["unknown"] * 8).is_numeric(1)
    assert not column(*["2", "3", "4", "5more"] * 5).is_numeric(1)
    assert not column("", "NA").is_numeric(1)


def test_texts_stay_as_written(column):
    labels = ["été", "01", "1", "NA", "None", "1.0", "18446744073709551616"]
    codes, texts = column("1", *labels, "").codes(1)
    assert [texts[code] for code in codes[1:-1]] == labels
    assert (codes.dtype, codes[-1], len(texts)) == (np.int32, -1, len(labels))


def test_texts_that_look_alike_are_pointed_out(column):
    table = column("Rose", "rose", "iris")
    assert len(table.codes(1)[1]) == 3
    assert "'Rose', 'rose' look alike" in table.notes[-1]


def test_is_missing():
    assert all(map(is_missing, ["", " NA ", "?", "NaN"]))
    assert not any(map(is_missing, ["0", "no", "nancy"]))


def test_columns_by_name_or_position(read):
    table = read("User ID,2,Kind,kind\na,1.5,2.5,3.5\n", header=True)
    cols = ["user id", "user_id", "1", "2", "Kind", "kind", "4"]
    assert [table.position(col) for col in cols] == [0, 0, 0, 1, 2, 3, 3]
    assert (table.find(["label", "userId"]), table.find(["label"])) == (0, None)
    for col in ["0", "5", "-2", "KIND", "size"]:
        with pytest.raises(InvalidInput, match="a position from 1 to 4, or one of 'User ID'"):
            table.position(col)


MOMENT = datetime(2024, 1, 31, 10, 30, tzinfo=UTC).timestamp()
DAY = MOMENT - 10.5 * 3600


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        (f"{MOMENT:.0f}", MOMENT),
        (f"{MOMENT:.0f}.75", MOMENT),
        (f"{MOMENT:.0f}123", MOMENT),
        (f"{MOMENT:.0f}123456", MOMENT),
        (f"{MOMENT:.0f}123456789", MOMENT),
        ("200", 200),
        ("45322.4375", MOMENT),
        ("20240131", DAY),
        ("20240131103000", MOMENT),
        ("2024-01-31", DAY),
        ("2024-01-31T11:30:00+01:00", MOMENT),
        ("2024-01-31 10:30:00 UTC", MOMENT),
        ("2024/01/31", DAY),
        ("31/01/2024 10:30", MOMENT),
        ("1/31/2024 10:30 AM", MOMENT),
        ("1/31/24 10:30", MOMENT),
        ("31.01.2024", DAY),
        ("31 Jan 2024", DAY),
        ("January 31, 2024", DAY),
    ],
)
def test_times(column, cell, seconds):
    np.testing.assert_array_equal(column(cell, "", cell).times(1), [seconds, np.nan, seconds])


def test_day_and_month_are_never_guessed(column):
    with pytest.raises(InvalidInput, match=r"line 2.*two readings.*'%d/%m/%Y' or '%m/%d/%Y'"):
        column("01/02/2024", "03/02/2024").times(1)
    assert column("01/02/2024", date_format="%d/%m/%Y").times(1)[0] == DAY + 86_400
    assert column("01/02/2024", "31/01/2024").times(1).tolist() == [DAY + 86_400, DAY]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-01-30", "soon"],
        ["2024-01-31", "2024-01-30", "now"],
        ["2024-01-31", "2024-01-30", "-31"],
        ["1700000000", "1700000001", "-90000000000"],
        ["31/01/2024", "30/01/2024", "01/29/2024"],
        ["1700000000", "1700000001", "1700000002000"],
        ["1700000000000", "1700000001000", "1700000002"],
    ],
)
def test_a_time_unlike_the_others_is_named(column, cells):
    with pytest.raises(InvalidInput, match="line 4, column 'x'"):
        column(*cells).times(1)
