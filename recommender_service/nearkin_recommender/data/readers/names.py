"""What people usually call things, most telling first. Case and punctuation do not count."""

import re
from collections.abc import Sequence

from nearkin.recommender.event_types import event_type, is_standard


def _words(*lines: str) -> tuple[str, ...]:
    return tuple(" ".join(lines).split())


def _ids(*nouns: str) -> tuple[str, ...]:
    """`movie id`, `movie key` and so on for every noun, then the nouns themselves."""
    endings = (*_words("id idx key no number code uuid"), "")
    return tuple(noun + ending for ending in endings for noun in nouns)


_PEOPLE = _words(
    "user customer cust member reviewer visitor client account person profile reader listener",
    "viewer player buyer shopper",
)
_THINGS = _words(
    "item movie product film book song track artist album game anime article video show business",
    "recipe joke course content",
)

USER = (
    *_ids(*_PEOPLE),
    *_words("uid username customername"),
    *_ids("session", "basket"),
    *_words("customeremail useremail email emailaddress billingemail userpseudoid appinstanceid"),
)
ITEM_ID = (
    *_ids(*_THINGS),
    *_words("iid aid isbn asin parentasin sku stockcode productsku itemsku lineitemsku"),
)
TITLE = (
    "title",
    *(thing + ending for ending in ("title", "name") for thing in _THINGS),
    "lineitemname",
)
ITEM = (*ITEM_ID, *TITLE)
ITEM_LISTS = _words("items products lineitems itemids productids itemlist skus movies cart events")
GENRES = _words("genres genre categories category")

RATING = _words("rating ratings stars overall")
COUNT = _words(
    "count counts quantity qty plays playcount listens views purchases clicks visits orders units",
    "frequency hours",
)
LIKE = _words("liked like")
CLICK = _words("click clicked purchased bought viewed watched")
VALUE = (*RATING, "score", *COUNT, *CLICK, *LIKE, *_words("weight value rate vote grade"))
TIME = _words(
    "timestamp datetime date time ts tstamp unixtime unixreviewtime eventtime ratedat createdat",
    "updatedat orderdate",
)
EVENT = _words(
    "event eventtype eventname action actiontype behavior behaviour behaviortype behaviourtype",
    "interaction interactiontype feedbacktype activity activitytype",
)
ORDER = _ids("order", "invoice", "transaction", "receipt", "basket")
RECOMMENDATION = ("recommendationid",)
# Types that are not standard, but that a file may be named after.
OWN_TYPES = _words("wishlist like dislike favorite favourite bookmark share play download")

# The endings of numeric columns that are no feedback, as in `order_id` and `unit_price`.
OTHER = _words("id no number code index price age year zip")

# Words in the names of dates that tell of a user or an item, and not of an event.
OTHER_DATES = re.compile("sign.?up|birth|regist|joined|releas|publi|expir", re.IGNORECASE)

# Files, without their endings.
RATINGS_FILES = _words("ratings rating u.data user_artists interactions events")
ITEMS_FILES = _words("u.item items movies movie artists products books titles")


def ends_in(name: str, endings: Sequence[str]) -> bool:
    """Whether the last words of `name` make one of `endings`: `discount` is no `count`."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name[-100:])
    return any("".join(words[start:]).lower() in endings for start in range(len(words)))


def type_in_name(name: str) -> str:
    """The type that a file's name tells, as `add_to_cart_2024` does; or ''."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    for size in range(len(words), 0, -1):
        runs = ("_".join(words[at : at + size]) for at in range(len(words) - size + 1))
        found = {
            event_type(run).removesuffix("s")
            for run in runs
            if is_standard(run) or run.lower().replace("_", "").removesuffix("s") in OWN_TYPES
        }
        if found:
            return found.pop() if len(found) == 1 else ""
    return ""
