"""Options are declared once, as dataclass fields. Python takes them as keywords, and the commands
as flags."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, get_args

from nearkin.errors import InvalidInput, quoted

Options = TypeVar("Options")


class Option(NamedTuple):
    """How a field shows on the command line."""

    help: str
    metavar: str | None = None
    panel: str | None = None  # the heading that --help lists it under
    flag: str | None = None  # by default the field's name, with dashes
    envvar: str | None = None
    min: float | None = None
    max: float | None = None
    hidden: bool = False


def from_keywords(kind: type[Options], keywords: Mapping[str, Any]) -> Options:
    """The options `kind`, refusing a keyword that is none of its fields."""
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    if unknown := keywords.keys() - names:
        raise InvalidInput(f"there is no option {quoted(min(unknown))}")
    return kind(**keywords)


def given(options: Any) -> dict[str, Any]:
    """The fields of `options` that differ from their defaults."""
    values = {field: getattr(options, field.name) for field in dataclasses.fields(options)}
    return {field.name: value for field, value in values.items() if value != field.default}


def as_flags(kind: type, keywords: Mapping[str, Any]) -> list[str]:
    """The command-line flags for those of `keywords` that the options `kind` have."""
    flags = []
    for keyword in keywords_of(kind):
        name, value = keyword.name.replace("_", "-"), keywords.get(keyword.name)
        if isinstance(value, bool):
            flags.append(f"--{name}" if value else f"--no-{name}")
        elif value is not None:
            if isinstance(value, Mapping):
                value = [f"{key}={each}" for key, each in value.items()]
            for each in value if isinstance(value, list | tuple) else [value]:
                flags += [get_args(keyword.annotation)[1].flag or f"--{name}", str(each)]
    return flags


def keywords_of(kind: type) -> list[inspect.Parameter]:
    """The fields of the dataclass `kind`, with the rarely needed ones for reading a file last."""
    fields = inspect.signature(kind).parameters.values()
    return sorted(fields, key=lambda field: field.name in ReadOptions.__annotations__)


def documented(function: Any, kind: type) -> Any:
    """Make `help(function)` show the fields of `kind` in the place of its `**options`."""
    *parameters, _ = inspect.signature(function).parameters.values()
    lines = [inspect.getdoc(function) or "", ""]
    for keyword in keywords_of(kind):
        annotation, option = get_args(keyword.annotation)
        parameters.append(keyword.replace(annotation=annotation))
        lines.append(f"{keyword.name}: {option.help}")
    function.__signature__, function.__doc__ = inspect.Signature(parameters), "\n".join(lines)
    return function


Force = Annotated[
    bool, Option("Serve the new version even if the release gate would not.", flag="--force")
]


def file_option(help: str, metavar: str | None = None, flag: str | None = None) -> Option:
    return Option(help, metavar, "Reading the file", flag)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. What is left as None is decided from the file."""

    separator: Annotated[
        str | None, file_option("What separates the cells: any text, 'tab' or 'space'.")
    ] = None
    header: Annotated[
        bool | None,
        file_option("Whether the first row names the columns.", flag="--header/--no-header"),
    ] = None
    skip: Annotated[int | None, file_option("How many lines stand above the table.", "N")] = None
    decimal: Annotated[str | None, file_option("The decimal mark: '.' or ','.", "MARK")] = None
    date_format: Annotated[
        str | None, file_option("How dates are written, such as %d/%m/%Y.", "FORMAT")
    ] = None
    encoding: Annotated[
        str | None, file_option("The encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
    ] = None
    query: Annotated[
        str | None, file_option("What to read, where the data is a database's URL.", "SQL")
    ] = None
    sheet: Annotated[
        str | None, file_option("The sheet of a workbook, or the file in a zip archive.", "NAME")
    ] = None
    cell_formats: Annotated[
        bool, file_option("Read a workbook's 1 as 00001 where its format shows it so.")
    ] = True
    skip_bad_rows: Annotated[
        bool,
        file_option("Leave out and count the rows that cannot be read.", flag="--skip-bad-rows"),
    ] = False
