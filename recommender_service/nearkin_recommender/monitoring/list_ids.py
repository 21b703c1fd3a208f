"""A list's id: its version, its placement, a seal and a random part, joined by hyphens.

The seal is a keyed hash of the first two. Every server of one store has the key, so each can credit
the others' lists without a record of them, and none credits an id that was made up.
"""

import random
import re
from collections.abc import Collection

from nearkin_common.changelog.change import keyed_hash
from nearkin_common.registry.folder import version_number

HOME, PRODUCT, CART, SIMILAR = PLACEMENTS = "home", "product", "cart", "similar"

_MADE_AT_ONCE = 256
_ID = re.compile(r"((v[0-9]{1,9})-([a-z]{1,9})-[0-9a-f]{8}-)[0-9a-f]{16}")


class ListIds:
    """`versions` are those in the model folder. Lists of any later version are credited too."""

    def __init__(self, key: bytes, version: str, versions: Collection[str]) -> None:
        self._key, self._versions = key, versions
        self._newest = max(map(version_number, versions))
        self._prefixes = {placement: self._prefix(version, placement) for placement in PLACEMENTS}
        self._random = random.Random().randbytes  # a program may seed the shared generator
        self._unused: dict[str, list[str]] = {}  # by placement

    def new(self, placement: str) -> str:
        try:
            return self._unused[placement].pop()
        except (KeyError, IndexError):
            self._unused[placement] = self.many(placement, _MADE_AT_ONCE)
            return self.new(placement)

    def many(self, placement: str, count: int) -> list[str]:
        prefix = self._prefixes[placement]
        return [prefix + part for part in self._random(8 * count).hex(" ", 8).split()]

    def origin(self, list_id: str) -> tuple[str, str] | None:
        """The list's version and placement, unless the id is made up or its version is gone."""
        if not (parts := _ID.fullmatch(list_id.strip())):
            return None
        prefix, version, placement = parts.groups()
        is_kept = version in self._versions or version_number(version) > self._newest
        is_sealed = prefix == self._prefix(version, placement)
        return (version, placement) if is_kept and is_sealed else None

    def _prefix(self, version: str, placement: str) -> str:
        # No user id has a NUL, so a seal tells nothing of the hashes of forgotten users.
        seal = keyed_hash(self._key, f"\0{version}-{placement}")[:8]
        return f"{version}-{placement}-{seal}-"
