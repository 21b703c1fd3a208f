"""`nearkin recommend`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.items import Count, Explain, Time, find_item, reasons
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.cli.where import Conditions, parse_where
from nearkin.errors import InvalidInput, quoted
from nearkin.progress import progress
from nearkin.recommender.arguments import ListOptions
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import Recommendations

_EXPORTED_AT_ONCE = 20_000  # items


def _repeated(name: str, help: str, metavar: str = "ITEM") -> Any:
    return typer.Option(name, help=f"{help} Can be repeated.", metavar=metavar)


@dataclass(frozen=True)
class ListFlags:
    explain: Explain = False
    predict: Annotated[bool, typer.Option("--predict", help="Add predicted ratings.")] = False
    exclude: Annotated[list[str] | None, _repeated("--exclude", "Leave this out.")] = None
    only: Annotated[list[str] | None, _repeated("--only", "Rank only these.")] = None
    genre: Annotated[list[str] | None, _repeated("--genre", "Only these genres.", "GENRE")] = None
    exclude_genre: Annotated[
        list[str] | None, _repeated("--exclude-genre", "Not this genre.", "GENRE")
    ] = None
    where: Conditions = None
    allow_seen: Annotated[
        bool | None,
        typer.Option(help="List rated or bought items too. Default: where people buy again."),
    ] = None
    diversity: Annotated[
        float, typer.Option(help="How much score to give up for variety.", metavar="0..1")
    ] = 0.0
    at: Time = None

    def resolved(self, recommender: Recommender) -> ListOptions:
        return ListOptions(
            at=self.at,
            explain=self.explain,
            predict=self.predict,
            exclude=[find_item(recommender, text).id for text in self.exclude or ()],
            only=[find_item(recommender, text).id for text in self.only] if self.only else None,
            allow_seen=self.allow_seen,
            genres=self.genre or (),
            exclude_genres=self.exclude_genre or (),
            where=parse_where(recommender, self.where),
            diversity=self.diversity,
        )


@option_groups
def recommend(
    user: Annotated[str | None, typer.Argument(metavar="[USER]", help="A user's id.")] = None,
    *,
    liked: Annotated[list[str] | None, _repeated("--liked", "An id or title just liked.")] = None,
    viewing: Annotated[
        str | None, typer.Option(help="List for this product's page.", metavar="ITEM")
    ] = None,
    cart: Annotated[
        list[str] | None, _repeated("--cart", "List for a cart that holds this.")
    ] = None,
    n: Count = 10,
    flags: ListFlags,
    everyone: Annotated[bool, typer.Option("--all", help="Export every user's list.")] = False,
    out: Annotated[Path | None, typer.Option(help="The CSV for --all.", metavar="FILE")] = None,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Recommend items to a user, to a visitor who liked some, for a product or for a cart."""
    if everyone != bool(out) or (everyone and (user is not None or liked or viewing or cart)):
        raise InvalidInput(
            "--all and --out go together, with no user, --liked, --viewing or --cart"
        )
    with connection.open(Recommender) as recommender:
        if out:
            count = _export(recommender, out, n, flags.resolved(recommender))
            if as_json:
                print_json({"users": count, "file": out})
                return
            say(f"Wrote the lists of {count:,} users to {out}")
            return
        history = [find_item(recommender, text).id for text in liked or ()]
        picks = recommender.recommend(
            user,
            n,
            history=history,
            viewing=viewing and find_item(recommender, viewing).id,
            cart=[find_item(recommender, text).id for text in cart or ()],
            **flags.resolved(recommender),
        )
    if as_json:
        print_json(picks)
        return
    if not picks.items:
        remark("No item is left to recommend.")
    elif picks.strategy != "personal":
        known = (
            "there is no history to go by"
            if user is None
            else f"too little is known of {quoted(user)}"
            if picks.user_known
            else f"there is no user {quoted(user)}"
        )
        say(f"These are popular items, not personal ones: {known}.")
    print_recommendations(picks)


def print_recommendations(picks: Recommendations) -> None:
    items = picks.items
    columns = {
        ">#": range(1, len(items) + 1),
        "id": [item.id for item in items],
        "title": [item.title for item in items],
        ">score": [f"{item.score:.6f}" for item in items],
        ">rating": ["" if item.rating is None else f"{item.rating:.1f}" for item in items],
        "because": [
            "(popular)"
            if item.fallback and picks.strategy == "personal"
            else reasons(item.because, 2)
            for item in items
        ],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    if items:
        print_table(list(filled), zip(*filled.values(), strict=True))


def _export(recommender: Recommender, out: Path, n: int, options: ListOptions) -> int:
    from nearkin.export import write_csv  # its imports would slow every query

    users, step = recommender.users(), max(1, _EXPORTED_AT_ONCE // max(1, n))
    columns = ["user", "rank", "item", "title", "score", "strategy"]
    columns += ["predicted_rating"] * options["predict"] + ["because"] * options["explain"]

    def rows() -> Iterator[list[object]]:
        with progress("Recommending", len(users)) as advance:
            for start in range(0, len(users), step):
                batch = users[start : start + step]
                lists = recommender.recommend_batch(batch, n, **options)
                for user, picks in zip(batch, lists, strict=True):
                    yield from _csv_rows(user, picks, options["explain"])
                advance(len(batch))

    write_csv(out, columns, rows())
    return len(users)


def _csv_rows(user: str, picks: Recommendations, explain: bool) -> Iterator[list[object]]:
    for rank, item in enumerate(picks, 1):
        strategy = "popular" if item.fallback else picks.strategy
        row: list[object] = [user, rank, item.id, item.title, f"{item.score:.6g}", strategy]
        if item.rating is not None:
            row.append(f"{item.rating:.3f}")
        if explain:
            row.append(reasons(item.because, 3))
        yield row
