import csv

import pytest

from nearkin.errors import InvalidInput
from nearkin.export import write_csv
from nearkin_common.tables import read_table


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_formulas_become_text_and_all_else_is_kept(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "-1+1"]
    plain = ["été", 'a,"b"\nc', "-1", "+2.5", "007", "[REC]", ""]
    write_csv(tmp_path / "t.csv", ["=x", "n"], ([cell, -0.5] for cell in formulas + plain))
    cells = [f"'{cell}" for cell in formulas] + plain
    assert rows_of(tmp_path / "t.csv") == [["'=x", "n"], *([cell, "-0.5"] for cell in cells)]


def test_the_reader_takes_the_apostrophe_off_again(tmp_path):
    cells = ["=A1", "-ve", "@bob hi", "'=A1", "''+", "'tis", "-1", "'-1", "＝1", "a'=b"]
    write_csv(tmp_path / "t.csv", ["=x", "n"], ([cell, 1] for cell in cells))
    table = read_table(tmp_path / "t.csv")
    assert (table.names, table.texts(0)) == (["=x", "n"], cells)


def test_a_failure_leaves_the_old_file(save, tmp_path):
    def rows():
        yield ["new"]
        raise KeyboardInterrupt

    path = save("old\n")
    with pytest.raises(KeyboardInterrupt):
        write_csv(path, ["x"], rows())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old\n", [path])


def test_a_replaced_file_keeps_its_links_and_permissions(save, tmp_path):
    path, link = save("old\n"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    write_csv(link, ["x"], [[1]])
    assert (rows_of(path), path.stat().st_mode & 0o777) == ([["x"], ["1"]], 0o600)


@pytest.mark.parametrize("name", ["no/such.csv", "."])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InvalidInput, match="cannot write"):
        write_csv(tmp_path / name, ["x"], [])
