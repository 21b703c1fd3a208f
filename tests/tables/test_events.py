"""Types of event and orders, as shops export them."""

from pathlib import Path

import pytest

from nearkin.errors import InvalidInput
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.events import order_code
from nearkin_recommender.data.readers.survey import read_dataset
from tests.recommender.helpers import events_of, load_ratings, noted

SHOP = Path(__file__).with_name("shop")


def read(path, **options):
    """Each event's user, item, type and value; the aggregation; and the notes as one text."""
    with noted() as notes:
        dataset = read_dataset(path, FitOptions(**options))
    events = [event[:4] for event in events_of(dataset)]
    return events, dataset.description.aggregation, "\n".join(notes)


def test_a_removal_from_the_cart_is_no_purchase():
    ratings, _ = load_ratings(SHOP / "events.csv")
    assert ratings.feedback == "events"
    assert ratings.rows == [("a", "X", 1), ("a", "Y", 0.25), ("b", "X", 1)]


def test_a_log_with_transactions():
    events, _, notes = read(SHOP / "events-with-transactions.csv")
    assert events[2] == ("500", "904", "cart", 1)
    assert "events by type: purchase 3, view 25, cart 4" in notes
    assert "orders from 'transactionid'" in notes


def test_a_file_for_each_type(data):
    _, aggregation, notes = read(data / "retailrocket")
    assert aggregation.feedback == "events"
    assert "events by type: purchase 5,088, view 78,371, cart 9,028" in notes


def test_each_type_has_its_own_columns_and_other_files_are_named(save):
    save("user,item\nu,A\n", "shop/PageViews.csv")
    save("item,qty,user\nB,3,u\n", "shop/orders/part-1.csv")
    save("user,item,stars\nv,A,9\nv,B,10\n", "shop/reviews.csv")
    save("user,item\nv,C\n", "shop/wishlists.csv")
    events, aggregation, notes = read(save("user,age\nu,30\n", "shop/users.csv").parent)
    assert events == [
        ("u", "A", "view", 1),
        ("u", "B", "purchase", 3),
        ("v", "A", "rating", 9),
        ("v", "B", "rating", 10),
        ("v", "C", "wishlist", 1),
    ]
    assert aggregation.top_rating == 10
    assert "not read, as their names tell no type: 'users.csv'" in notes


def test_the_fields_of_an_order_hold_for_its_lines():
    dataset = read_dataset(SHOP / "order-fields-once.csv", FitOptions())
    first, second = (1767625200, order_code("#1001")), (1767711600, order_code("#1002"))
    assert events_of(dataset) == [
        ("a@example.com", "MUG", "purchase", 1, *first),
        ("a@example.com", "POT", "purchase", 2, *first),
        ("a@example.com", "TEA", "purchase", 1, *first),
        ("b@example.com", "MUG", "purchase", 1, *second),
        ("b@example.com", "TEA", "purchase", 1, *second),
    ]
    events, aggregation, _ = read(SHOP / "shop-orders.csv")
    assert (len(events), aggregation.feedback) == (32, "counts")


def test_a_line_gets_no_customer_from_an_order_number_that_several_have(save):
    events, _, notes = read(save("user,item,order_no\nu,A,1\nv,B,1\n,C,1\n,D,2\n"))
    assert [item for _, item, *_ in events] == ["A", "B"]
    assert "rows skipped for having no user: 2" in notes


@pytest.mark.parametrize(
    ("written", "users"), [("7.0 NaN NULL", ["7"]), (r"ada nan NULL \N", ["ada", "nan"])]
)
def test_guests_are_not_one_customer(load, written, users):
    text = "user,item\n" + "".join(f"{user},A\n" for user in written.split())
    assert load(text)[0].user_ids == users


def test_a_negative_quantity_is_a_return(save):
    events, aggregation, _ = read(save("user,item,quantity\nu,A,3\nu,A,-2\n"))
    assert events == [("u", "A", "purchase", 3), ("u", "A", "return", 2)]
    assert aggregation.feedback == "counts"


def test_types_of_its_own_and_given_weights(save):
    text = "user,item,action,qty,rating,price\nu,A,Wish List,,,2\nu,B,dislike,,,2\n"
    text += "u,C,Buy,2,,2\nu,D,rate,,4,2\nu,E,page_view,0,,2\nu,F,,,,2\n"
    events, aggregation, notes = read(save(text), event=["Page View=0.1"])
    assert [event[2:] for event in events] == [
        ("wish_list", 1),
        ("dislike", 1),
        ("purchase", 2),
        ("rating", 4),
        ("view", 1),
    ]
    weights = aggregation.weights
    assert (weights["view"], weights["wish_list"], weights["dislike"]) == (0.1, 0.25, -0.25)
    assert "'wish_list' is a type of its own, with the weight 0.25" in notes
    assert "rows skipped for having no type: 1" in notes
    assert FitOptions(event={"addToCart": 1}).event_weights() == {"cart": 1.0}


@pytest.mark.parametrize(
    ("text", "options", "feedback"),
    [
        ("user,event,rating\nu,Proms,4\nv,Expo,5", {}, "ratings"),  # the items are events
        ("user,item,type\nu,A,book\nu,B,film", {}, "clicks"),
        ("user,item,type\nu,A,view", {}, "events"),
        ("user,item,kind\nu,A,pv\nu,B,buy", {}, "events"),
        ("user,item,event,rating\nu,A,rate,4\nu,B,rate,5", {}, "ratings"),
        ("user,item,event,quantity\nu,A,order,4", {}, "counts"),
        ("user,item,event\nu,A,view\nu,B,buy", {"event_column": "none"}, "clicks"),
        ("user,item,code\nu,A,1\nu,B,2", {"event_column": "code"}, "events"),
        ("user,item\nu,A", {"feedback": "events"}, "events"),
    ],
)
def test_what_counts_as_events(load, text, options, feedback):
    assert load(text, **options)[0].feedback == feedback


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,item\nu,A", {"event": ["view"]}, "such as view=0.1"),
        ("user,item\nu,A", {"event": {"view": float("nan")}}, "such as view=0.1"),
        ("user,item\nu,A", {"event": ["view=1", "pv=2"]}, "two weights"),
        ("user,item,rating\nu,A,4", {"event": ["view=1"]}, "holds ratings"),
        (
            "user,item,c\n" + "".join(f"u,A,t{n}\n" for n in range(99)),
            {"event_column": "c"},
            "may be 61 types",
        ),
    ],
)
def test_refusals(load, text, options, message):
    with pytest.raises(InvalidInput, match=message):
        load(text, **options)


def test_the_variants_of_a_product_share_its_fields(load, save):
    text = "Handle,Title,Tags,Variant SKU,Variant Price\nmug,Mug,Home,'0011,4\nmug,,,'0012,5\n"
    ratings, _ = load("user,sku\nu,0011\nu,0012\n", items=save(text + "mug,,,,\n", "products.csv"))
    assert (ratings.item_ids, ratings.titles) == (["0011", "0012"], ["Mug", "Mug"])
