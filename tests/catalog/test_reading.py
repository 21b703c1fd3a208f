from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from nearkin import HeldBack, InvalidInput, Recommender
from nearkin.options import ReadOptions
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.readers.items import items_to_put
from nearkin_recommender.data.readers.survey import read_dataset
from tests.catalog.conftest import products
from tests.recommender.helpers import frame, noted
from tests.training import train_recommender

CLICKS = frame("a,X a,Y b,X b,Z c,Y c,Z d,X")


def read(data, **options):
    with noted() as notes:
        items = read_dataset(data, FitOptions(**options)).catalog.items()
    return {i: {"title": item.title, **item.attributes} for i, item in items.items()}, notes


def test_a_catalogue_keeps_its_attributes_and_category_paths(tmp_path):
    train_recommender(CLICKS, tmp_path / "shop", items=Path(__file__).with_name("catalogue.csv"))
    with Recommender.load(tmp_path / "shop") as shop:
        (beans,) = shop.get_items("X")
        assert beans.attributes == {"price": 9, "stock": 0, "categories": ("Coffee", "Organic")}
        for genre in ("Kitchen", "home", "Home>Kitchen"):
            assert {item.id for item in shop.recommend(genres=genre)} == {"Y", "Z"}
            assert {item.id for item in shop.recommend(where={"genres": genre})} == {"Y", "Z"}
        (mug,) = shop.recommend(where={"price": {"lt": 10}, "stock": {"gt": 0}})
        assert (mug.id, mug.genres) == ("Y", ("Home > Kitchen",))


def test_each_column_gets_its_type_or_a_note(tmp_path):
    (file := tmp_path / "items.csv").write_text(
        "id,name,price,organic,added,tags,sizes,ean,batch,note,weight\n"
        'X,Tea,"$1,200.50",yes,2026-01-05,"a, b",S|M,4006381333931,007,,2\n'
        "Y,Mug,$3.00,no,2026-02-01,c,L,4006381333932,012,,3\n"
        "Z,Pot,,,,,,,,,ask\n"
    )
    items, notes = read(CLICKS, items=file)
    assert items["X"] == {
        "title": "Tea",
        "price": 1200.5,
        "organic": True,
        "added": datetime(2026, 1, 5, tzinfo=UTC),
        "tags": ("a", "b"),
        "sizes": ("S", "M"),
        "ean": "4006381333931",
        "batch": "007",
        "weight": "2",
    }
    assert items["Z"] == {"title": "Pot", "weight": "ask"}
    assert "columns left out as empty: 'note'" in "\n".join(notes)
    assert "'ask' is not a number; so the column is read as text" in "\n".join(notes)


def test_a_file_to_put_takes_day_numbers_for_dates_and_refuses_a_bad_price(tmp_path):
    (file := tmp_path / "items.csv").write_text("sku,added,price\nX,46047,2\n")
    assert items_to_put(file, {}, ReadOptions(), None) == [
        {"id": "X", "added": datetime(2026, 1, 25, tzinfo=UTC), "price": 2}
    ]
    file.write_text("sku,price\nX,2\nY,#DIV/0!\n")
    with pytest.raises(InvalidInput, match="line 3, column 'price': '#DIV/0!' is not a number"):
        items_to_put(file, {}, ReadOptions(), None)


def test_lists_in_parquet(tmp_path):
    table = pd.DataFrame({"id": ["X", "Y"], "title": ["x", "y"], "genres": [["A", "B"], []]})
    table.to_parquet(tmp_path / "items.parquet")
    items, _ = read(CLICKS, items=tmp_path / "items.parquet")
    assert (items["X"]["genres"], items["Y"]) == (("A", "B"), {"title": "y"})


def test_order_lines_give_the_latest_price_and_nothing_of_the_customer(tmp_path):
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
    (tmp_path / "part-1.csv").write_text(
        header + "5,X,MUG,1,2011-03-01,3.5,a,France\n2,X,MUG,1,2011-02-01,3.0,b,Spain\n"
        "6,X,MUG,1,2011-03-02,0,b,Spain\n7,X,MUG,1,2011-03-03,9.9,,Spain\n"
    )
    (tmp_path / "part-2.csv").write_text(
        header + "1,X,MUG,1,2011-01-01,2.0,a,France\n1,Y,TEA,2,2011-01-01,1.0,a,France\n"
    )
    items, notes = read(tmp_path)
    assert items == {"X": {"title": "MUG", "price": 3.5}, "Y": {"title": "TEA", "price": 1}}
    assert "the items' attributes: price (number)" in notes
    assert "part-1.csv: not taken for attributes of the items: 'Country'" in notes


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (products().drop(columns="stock"), "attributes are gone: 'stock'"),
        (products().assign(price="ask"), "the type of 'price' changed from number to text"),
    ],
)
def test_the_gate_holds_back_a_lost_or_retyped_attribute(train, items, cause):
    train(products().assign(colour="red").rename(columns={"price": "Price"}))
    with pytest.raises(HeldBack, match=cause):
        train(items.assign(colour="red"))
