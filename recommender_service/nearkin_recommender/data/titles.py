"""Finds items by title as people type it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from nearkin.v1.recommender_pb2 import MATCH_CLOSE, MATCH_ID, MATCH_TITLE, MATCH_WORDS, Match
from nearkin_recommender.data.catalog import Catalog

_ARTICLES = "the|a|an|le|la|les|l|el|los|las|il|der|die|das"
_ARTICLE_LAST = re.compile(rf"(.*), ({_ARTICLES})'?", re.IGNORECASE)
_ARTICLE_FIRST = re.compile(r"^(?:the|a|an) ")
_YEAR = re.compile(r"\s*\((\d{4})(?:[-\u2013]\d{0,4})?\)\s*$")
_OTHER_NAME = re.compile(r"\((?:a\.k\.a\. )?([^()]*)\)")
_SILENT = re.compile(r"['\u2019\u0300-\u036f]")  # apostrophes, and accents once split off
_NOT_A_WORD = re.compile(r"[\W_]+")

_MIN_CLOSENESS = 75  # of 100


class _Index(NamedTuple):
    by_name: dict[str, list[int]]
    by_word: dict[str, set[int]]
    names: list[str]  # the keys of `by_name`


class TitleSearch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def find(self, query: str, n: int) -> list[tuple[int, Match.ValueType]]:
        """Up to `n` items, best match first, and the most rated first among equals."""
        found: dict[int, Match.ValueType] = {}
        for match, items in self._matches(query, n):
            for item in islice((item for item in items if item not in found), n - len(found)):
                found[item] = match
            if len(found) == n:
                break
        return list(found.items())

    def _matches(self, query: str, n: int) -> Iterator[tuple[Match.ValueType, Iterable[int]]]:
        if query in self._catalog.ids.numbers:
            yield MATCH_ID, [self._catalog.ids.numbers[query]]
        by_name, by_word, names = self._index
        title, year = _split_year(query)
        name = f"{_names(title)[0]} {year}".strip()
        if not name:
            return
        named = by_name.get(name, [])
        yield MATCH_TITLE, named
        first, *others = sorted((by_word.get(word, set()) for word in name.split()), key=len)
        worded = first.intersection(*others)
        yield MATCH_WORDS, sorted(worded)
        if not named and not worded:
            from rapidfuzz import fuzz, process

            close = process.extract(
                name, names, scorer=fuzz.ratio, limit=3 * n, score_cutoff=_MIN_CLOSENESS
            )
            yield MATCH_CLOSE, (item for other, _, _ in close for item in by_name[other])

    @cached_property
    def _index(self) -> _Index:
        """Built for the first search, as many servers never get one."""
        by_name, by_word = defaultdict(list), defaultdict(set)
        for item, text in enumerate(self._catalog.titles):
            title, year = _split_year(text)
            for name in filter(None, _names(title)):
                by_name[name].append(item)
                if year:
                    by_name[f"{name} {year}"].append(item)
            for word in plain(text).split():
                by_word[word].add(item)
        return _Index(dict(by_name), dict(by_word), list(by_name))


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
