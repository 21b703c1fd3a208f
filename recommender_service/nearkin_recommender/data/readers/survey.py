"""Reads all the parts of a source, and decides what only all of them together can tell."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nearkin.errors import InvalidInput
from nearkin.progress import progress
from nearkin.recommender.options import Feedback, FitOptions
from nearkin_common.tables.files import File
from nearkin_recommender.data.readers import named
from nearkin_recommender.data.readers.catalog import Catalog, matching_catalog
from nearkin_recommender.data.readers.feedback import decide_feedback
from nearkin_recommender.data.readers.parts import Part, Survey
from nearkin_recommender.data.readers.roles import Roles

_MAX_NOTES = 12  # on the parts' layout

# Does `read_part` for each part, in order, and keeps the rows wherever they are wanted.
Reader = Callable[[Sequence[Part], Roles | None], Iterable[Survey | None]]


@dataclass(frozen=True)
class Source:
    name: str  # empty for a lone file, which has its own
    parts: Sequence[Part]
    items_file: File | None = None  # found beside the ratings


@dataclass(frozen=True)
class Findings:
    name: str
    feedback: Feedback
    oldest: int  # for `rows.dated`
    catalog: Catalog
    on_layout: list[str]
    on_gaps: list[str]
    on_titles: list[str]

    def notes(self, merges: Sequence[str], any_left: bool) -> list[str]:
        """All that was decided, for printing; or an error if no rating is left."""
        if not any_left:
            raise InvalidInput(
                f"{self.name} has no {self.feedback} to learn from: "
                + "; ".join([*self.on_gaps, *merges]),
                reason="EMPTY_TABLE",
            )
        return [*self.on_layout, *self.on_gaps, *merges, *self.on_titles]


def survey(source: Source, options: FitOptions, read: Reader) -> Findings:
    whole = _all_parts(source, read)
    roles, parts = whole.roles, len(source.parts)
    table = source.name if parts > 1 else roles.source
    feedback = decide_feedback(table, whole.spread, options.feedback)
    layout = [f"{part}: {note}" for note, part in islice(whole.notes.items(), _MAX_NOTES)]
    if len(whole.notes) > _MAX_NOTES:
        layout.append(f"{table}: further notes of this kind: {len(whole.notes) - _MAX_NOTES:,}")
    if parts > 1:
        layout.insert(0, f"{table}: {whole.rows:,} rows in {parts:,} parts")
    layout.append(f"{table}: {roles.describe(feedback)}")
    catalog, titles = _catalog(whole, source.items_file, options)
    return Findings(
        name=source.name or table,
        feedback=feedback,
        oldest=whole.oldest,
        catalog=catalog,
        on_layout=[] if source.name == named.PACKAGED else layout,
        on_gaps=[f"rows {lack}: {n:,}, first at {at}" for lack, (n, at) in whole.gaps.items()],
        on_titles=titles,
    )


def _all_parts(source: Source, read: Reader) -> Survey:
    """The first part that has rows is read alone, as it decides the roles for the rest."""
    parts = iter(source.parts)
    whole = next((found for part in parts for found in read([part], None) if found), None)
    if whole is None:
        raise InvalidInput(f"no part of {source.name} has any rows", reason="EMPTY_TABLE")
    if rest := list(parts):
        with progress("Reading parts", len(rest)) as advance:
            for found in read(rest, whole.roles):
                if found:
                    whole.extend(found)
                advance(1)
    return whole


def _catalog(whole: Survey, beside: File | None, options: FitOptions) -> tuple[Catalog, list[str]]:
    item_name = whole.roles.names[whole.roles.item]
    if options.items:
        return matching_catalog(Path(options.items), item_name, whole.item_ids, options)
    if beside and not any(item.title for item in whole.catalog.values()):
        try:
            return matching_catalog(beside, item_name, whole.item_ids, options)
        except InvalidInput as error:
            return whole.catalog, [f"no titles are taken from the file beside the ratings: {error}"]
    return whole.catalog, []
