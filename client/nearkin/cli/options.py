"""Turns dataclasses of options into flags, and declares the flags of every call to a server."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args, get_origin

import typer

from nearkin.options import Option, keywords_of

if TYPE_CHECKING:
    from nearkin.client import Client

AnyClient = TypeVar("AnyClient", bound="Client")

Timeout = Annotated[
    float, typer.Option(help="Each call's deadline.", metavar="SECONDS", min=0.001, max=1e6)
]


@dataclasses.dataclass(frozen=True)
class Connection:
    server: Annotated[
        str | None,
        typer.Option(
            help="The server, or several with commas between. Default: NEARKIN_CLASSIFIER or "
            "NEARKIN_RECOMMENDER, or else this machine.",
            metavar="HOST:PORT",
        ),
    ] = None
    timeout: Timeout = 30

    def open(self, kind: type[AnyClient]) -> AnyClient:
        return kind(self.server, timeout=self.timeout)


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each dataclass parameter of `command` with one flag for each of its fields."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)
    }
    spread = [
        _for_typer(member)
        for name, parameter in parameters.items()
        for member in (keywords_of(groups[name]) if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            given = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**given)
        command(**values)

    gather.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gather


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    parameter = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
    kind, option = get_args(parameter.annotation)  # every parameter is Annotated
    if not isinstance(option, Option):
        return parameter
    if any(get_origin(each) is Sequence for each in (kind, *get_args(kind))):
        kind, parameter = list[str] | None, parameter.replace(default=None)
    elif isinstance(kind, UnionType) and {str, NoneType} < set(get_args(kind)):
        kind = str | None  # Python may pass other types, but a flag's value is text
    settings = option._asdict()
    flag, panel = settings.pop("flag"), settings.pop("panel")
    declared = typer.Option(*[flag] * bool(flag), rich_help_panel=panel, **settings)
    return parameter.replace(annotation=Annotated[kind, declared])
