"""Finds items by title as people type it."""

import re
import threading
import unicodedata
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from nearkin.v1.recommender_pb2 import (
    MATCH_CLOSE,
    MATCH_ID,
    MATCH_PREFIX,
    MATCH_TITLE,
    MATCH_WORDS,
    Match,
)

if TYPE_CHECKING:
    from nearkin_recommender.live.catalog import LiveCatalog

_ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
_ARTICLE_LAST = re.compile(rf"(.*), ({_ARTICLES})'?", re.IGNORECASE)
_ARTICLE_FIRST = re.compile(r"^(?:the|a|an) ")
_YEAR = re.compile(r"\s*\((\d{4})(?:[-\u2013]\d{0,4})?\)\s*$")
_OTHER_NAME = re.compile(r"\((?:a\.k\.a\. )?([^()]*)\)")
_SILENT = re.compile(r"['\u2019\u0300-\u036f]")  # apostrophes, and accents once split off
_NOT_A_WORD = re.compile(r"[\W_]+")

_MIN_CLOSENESS = 75  # of 100


class TitleSearch:
    """An item with no title goes by its id. The index is built for the first search, as many
    servers never get one, and then follows the catalog's changes."""

    def __init__(self, catalog: "LiveCatalog") -> None:
        self._catalog, self._lock = catalog, threading.Lock()
        self._texts: dict[int, str] = {}  # as they are indexed
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        self._by_word: defaultdict[str, set[int]] = defaultdict(set)
        self._words: list[str] = []  # in order
        self._followed: int | None = None  # how much of the catalog's `reworded`

    def find(self, query: str, n: int) -> list[tuple[int, Match.ValueType]]:
        """Up to `n` items, best match first, and the most rated first among equals."""
        found: dict[int, Match.ValueType] = {}
        with self._lock:
            self._follow()
            for match, items in self._matches(query, n):
                for item in islice((item for item in items if item not in found), n - len(found)):
                    found[item] = match
                if len(found) == n:
                    break
        return list(found.items())

    def _matches(self, query: str, n: int) -> Iterator[tuple[Match.ValueType, Iterable[int]]]:
        by_name, by_id = self._by_name, self._catalog.find(query)
        title, year = _split_year(query)
        name = f"{_names(title)[0]} {year}".strip()
        named, with_id = by_name.get(name, []), [] if by_id is None else [by_id]
        if by_id not in named:
            yield MATCH_TITLE, named
        yield MATCH_ID, with_id
        yield MATCH_TITLE, named
        if not (words := set(name.split())):
            return
        yield MATCH_WORDS, _in_all(self._by_word.get(word, set()) for word in words)
        yield MATCH_PREFIX, (begun := _in_all(map(self._begun_by, words)))
        if not named and not begun:
            from rapidfuzz import fuzz, process

            close = process.extract(
                name, by_name.keys(), scorer=fuzz.ratio, limit=3 * n, score_cutoff=_MIN_CLOSENESS
            )
            yield MATCH_CLOSE, (item for other, _, _ in close for item in by_name[other])

    def _begun_by(self, prefix: str) -> set[int]:
        start, end = (bisect_left(self._words, prefix + last) for last in ("", "\U0010ffff"))
        return set().union(*(self._by_word[word] for word in self._words[start:end]))

    def _follow(self) -> None:
        catalog, end = self._catalog, len(self._catalog.reworded)
        is_first = self._followed is None
        for item in range(len(catalog.ids)) if is_first else catalog.reworded[self._followed : end]:
            old = self._texts.get(item, "")
            new = (catalog.titles[item] or catalog.ids[item]) if catalog.statuses[item] else ""
            if old == new:
                continue
            for name in _keys(old) if old else ():
                self._by_name[name].remove(item)
            for word in plain(old).split() if old else ():
                self._by_word[word].discard(item)
            for name in _keys(new):
                insort(self._by_name[name], item)
            for word in plain(new).split():
                self._by_word[word].add(item)
            self._texts[item] = new
        self._followed = end
        if len(self._words) < len(self._by_word):
            self._words = sorted([*self._words, *islice(self._by_word, len(self._words), None)])


def _in_all(sets: Iterable[set[int]]) -> list[int]:
    first, *others = sorted(sets, key=len)
    return sorted(first.intersection(*others))


def _keys(text: str) -> list[str]:
    """The names that a title goes by, with and without its year."""
    title, year = _split_year(text)
    names = [*filter(None, _names(title))]
    return names + [f"{name} {year}" for name in names if year]


def _split_year(title: str) -> tuple[str, str]:
    year = _YEAR.search(title, max(0, len(title) - 20))
    return (title[: year.start()], year[1]) if year and year.start() else (title, "")


def _names(title: str) -> list[str]:
    """The plain forms of a title: whole first, then without its brackets, and what they hold."""
    names = [title]
    if "(" in title:
        names += [_OTHER_NAME.sub("", title), *_OTHER_NAME.findall(title)]
    forms = []
    for name in names:
        if moved := _ARTICLE_LAST.fullmatch(name.strip()):
            gap = "" if moved[2].lower() == "l" else " "
            forms += [plain(moved[1]), plain(moved[2] + gap + moved[1])]
        else:
            forms.append(plain(name))
    return list(dict.fromkeys(_ARTICLE_FIRST.sub("", form) for form in forms))


def plain(text: str) -> str:
    """`text` in lower case, without accents or punctuation."""
    text = _SILENT.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("&", " and ")
    return _NOT_A_WORD.sub(" ", text).strip()
