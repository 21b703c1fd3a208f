"""The types of event, and how shops and their trackers spell them."""

import re
import unicodedata
from functools import lru_cache

_SPELLINGS = {
    "purchase": "purchase purchased buy bought order ordered transaction sale ordercompleted "
    "completedorder placedorder orderplaced orderedproduct checkoutcompleted ecommercepurchase",
    "view": "view viewed pv pageview pageviewed productview productviewed viewedproduct viewitem "
    "itemview viewcontent viewproduct detail detailview detailpageview click clicked productclick "
    "productclicked selectitem browse visit",
    "cart": "cart addtocart addedtocart addcart cartadd cartaddition atc basket addtobasket "
    "addtobag productadded productaddedtocart",
    "removal": "removal remove removed removefromcart removedfromcart removecart cartremove "
    "cartremoval removefrombasket removefrombag productremoved productremovedfromcart",
    "return": "return returned refund refunded orderrefunded refundedorder cancel cancelled "
    "canceled cancellation ordercancelled cancelledorder",
    "rating": "rating rate rated review reviewed productreviewed",
}
_TYPES = {word: name for name, words in _SPELLINGS.items() for word in words.split()}


@lru_cache(maxsize=1_000)
def event_type(text: str) -> str:
    """`Add to cart` as `cart`. Another name is a type of its own: `Wish List` is `wish_list`."""
    text = unicodedata.normalize("NFKC", text)
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    joined = "".join(words)
    return _TYPES.get(joined) or _TYPES.get(joined.removesuffix("s")) or "_".join(words)


def is_standard(text: str) -> bool:
    """Whether `text` spells one of the types that every model of events has."""
    return event_type(text) in _SPELLINGS
