"""Loads Ratings from whatever a user has."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nearkin.errors import NotFound
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.ratings import Ratings
from nearkin_recommender.data.readers import named
from nearkin_recommender.data.readers.assemble import Rows, assemble
from nearkin_recommender.data.readers.folders import located
from nearkin_recommender.data.readers.parts import Part, Survey, read_part
from nearkin_recommender.data.readers.roles import Roles
from nearkin_recommender.data.readers.rows import dated
from nearkin_recommender.data.readers.survey import Source, survey

if TYPE_CHECKING:
    import pandas as pd


def load_ratings(
    data: "str | Path | pd.DataFrame",
    options: FitOptions = FitOptions(),  # noqa: B008
) -> tuple[Ratings, list[str]]:
    """The ratings of a data set's name, a file, folder or archive, or a DataFrame; and what was
    decided on the way, for printing.
    """
    kept: list[Rows] = []

    def read(parts: Sequence[Part], roles: Roles | None) -> Iterator[Survey | None]:
        for part in parts:
            found = read_part(part, options, roles)
            if found:
                kept.append(found[0])
            yield found[1] if found else None

    with opened(data, options) as source:
        findings = survey(source, options, read)
    rows = dated(Rows.joined(kept), findings.oldest)
    kept.clear()
    ratings, merges = assemble(findings.name, findings.feedback, rows, findings.catalog)
    return ratings, findings.notes(merges, any_left=len(ratings.values) > 0)


@contextmanager
def opened(data: "str | Path | pd.DataFrame", options: FitOptions) -> Iterator[Source]:
    """The parts that `data` stands for. A file or folder that exists wins over a name."""
    if not isinstance(data, str | Path):
        yield Source("", [Part(data)])
        return
    path = Path(data)
    if not os.path.exists(path):  # noqa: PTH110, as Path.exists raises on a name that is too long
        if str(data) == named.PACKAGED:
            yield Source(named.PACKAGED, [Part(named.packaged_movielens())])
            return
        if str(data) not in named.CHECKSUMS:
            known = ", ".join([named.PACKAGED, *named.CHECKSUMS])
            raise NotFound(f"there is no file {data}, and the data sets with names are {known}")
        path = named.download(str(data))
    with located(path, options.sheet) as (files, items):
        name = path.resolve().name.removesuffix(".zip") if files[0] != path else ""
        is_parted = len(files) > 1 or (path.is_dir() and "=" in Path(str(files[0])).parent.name)
        parts = [
            Part(file, os.path.relpath(str(file), path) if is_parted else "", bool(items))
            for file in files
        ]
        yield Source(name, parts, items)
