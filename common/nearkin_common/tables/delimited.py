"""Reads CSV and other delimited text. The csv module parses a sample, and Arrow the whole file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nearkin.errors import InvalidInput, quoted
from nearkin.export import FORMULA
from nearkin.options import ReadOptions
from nearkin_common.tables import layout, limits
from nearkin_common.tables.baskets import are_baskets, basket_table
from nearkin_common.tables.files import TextFile
from nearkin_common.tables.table import Table, key

# Rarest first, because the first wins a tie.
_SEPARATORS = {
    "\t": "tabs",
    "::": "'::'",
    ";": "semicolons",
    "|": "'|'",
    ",": "commas",
    " ": "spaces",
}
_SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_UNIT_SEPARATOR = "\x1f"  # replaces longer separators, as the parsers take only one byte
_QUOTED = r'"(?:[^"]|"")*"'
_SINGLY_QUOTED = r"'((?:[^'\\\n]|\\.|'')*+)'"
_ESCAPED = f"'({FORMULA})"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?|[.,]\d+)")
_MAX_RAGGED_ROWS = 10_000  # in one block
_BASKET_BYTES = 20  # of Python's objects, for each byte of a file of baskets
_SAMPLE_BYTES = 2**18
_THREADS = min(pa.cpu_count(), 4)

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.MAX_ROW_BYTES))


class StrayQuote(InvalidInput):
    """A cell starts with a quote, but does not end with one."""


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    quotes: bool = True
    single_quotes: bool = False  # as Weka writes them, beside double ones

    @classmethod
    def of(cls, separator: str, sample: bytes) -> Self:
        """With single quotes if the cells that start with one end with one."""
        before, after = _edges(separator)
        opened, closed = (
            len(re.findall(pattern.encode(), sample)) if b"'" in sample else 0
            for pattern in (f"{before}'", before + _SINGLY_QUOTED + after)
        )
        return cls(separator, single_quotes=closed > 0.9 * opened)

    @property
    def delimiter(self) -> str:
        """The one byte between the cells of normalized text."""
        is_simple = len(self.separator.encode()) == 1 and self.separator != " "
        return self.separator if is_simple else _UNIT_SEPARATOR

    def normalize(self, text: bytes) -> bytes:
        """`text` with the delimiter between cells, and no spaces around quoted ones."""
        if self.single_quotes:
            before, after = _edges(self.separator)
            pattern = f'{before}(?:"(?:[^"]|"")*+"|{_SINGLY_QUOTED}){after}'
            text = re.sub(pattern.encode(), _doubly_quoted, text)
        has_quotes = self.quotes and b'"' in text
        if self.separator == " ":
            text = _replace(text, r"(?m)^[ \t]+|[ \t]+$", "")
            if has_quotes:
                text = _replace(text, rf"({_QUOTED}|[^ \t\n]+)[ \t]*", rf"\1{self.delimiter}")
                return text.replace(f"{self.delimiter}\n".encode(), b"\n")
            return _replace(text, r"[ \t]+", self.delimiter)
        if self.delimiter != self.separator:
            text = text.replace(self.separator.encode(), self.delimiter.encode())
        if has_quotes and (b' "' in text or b'" ' in text):
            text = _replace(text, rf"(?m)(^|\Q{self.delimiter}\E) *({_QUOTED}) *", r"\1\2")
        return text

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        """The rows of a short normalized text, each with the line on which it ends."""
        quoting: Final = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        reader = csv.reader(io.StringIO(text), delimiter=self.delimiter, quoting=quoting)
        trimmed = _unescaped if "'" in text else str.strip
        return (([*map(trimmed, row)], reader.line_num) for row in reader)

    def whole_rows(self, text: bytes) -> bytes:
        """Normalized `text` up to the first row with an open quote, which Arrow would let pass."""
        if not self.quotes or b'"' not in text:
            return text
        delimiter = rf"\x{ord(self.delimiter):02x}"
        cell = rf'(?:{_QUOTED}|[^"\n{delimiter}][^\n{delimiter}]*|)'
        rest = _replace(text, rf"\A(?:(?:{cell}{delimiter})*{cell}\n)*", "")
        return text[: len(text) - len(rest)]


def _edges(separator: str) -> tuple[str, str]:
    """Patterns for where a cell starts and ends."""
    gap, padding = (r"[ \t]", "") if separator == " " else (re.escape(separator), " *+")
    return rf"(?m)(?:^|(?<={gap})){padding}", rf"(?={padding}(?:{gap}|$))"


def _doubly_quoted(cell: re.Match[bytes]) -> bytes:
    if cell[1] is None:
        return cell[0]
    text = re.sub(rb"""\\(['"\\%])|'(')""", lambda found: found[1] or found[2], cell[1])
    return b'"' + text.replace(b'"', b'""') + b'"'


def _unescaped(cell: str) -> str:
    return (cell[1:] if cell[:1] == "'" and re.match(_ESCAPED, cell) else cell).strip()


def read_delimited(
    file: TextFile, options: ReadOptions, expected: Sequence[str], baskets: bool | None
) -> Table:
    skip = options.skip or 0
    with io.BytesIO(b"".join(islice(file.blocks(skip), 2))) as start:
        lines = [*islice(start, 20), *start.readlines(_SAMPLE_BYTES)]  # 20 lines, however long
    sample = b"".join(lines[: layout.SAMPLE_ROWS])
    given = _SEPARATOR_ALIASES.get(options.separator or "", options.separator)
    if given and re.search(r'["\0\r\n\ud800-\udfff]', given):
        raise InvalidInput(f"{quoted(given)} cannot be a separator")
    options = replace(options, separator=given)
    if baskets is not False and (table := _read_baskets(file, sample, options, expected, baskets)):
        return table
    separator = given or _sniff_separator(sample, expected)

    def read(dialect: Dialect) -> Table:
        numbered = list(dialect.rows(dialect.normalize(sample).decode()))
        rows, ends = [row for row, _ in numbered], [0, *(end for _, end in numbered)]
        limits.check_shape(file.source, 0, max(map(len, rows), default=0))
        found = layout.find_layout(file.source, rows, options, expected)
        file.opened.check_width(found.width)
        body = _read_body(file, dialect, found.width, skip + ends[found.first_data_row])
        name = _SEPARATORS.get(separator, quoted(separator))
        form = f"separated by {name}" if found.width > 1 else "as text"
        if file.encoding == "Windows-1252":  # any other single-byte encoding would pass for it
            form += ", read as Windows-1252"
        return layout.to_table(body, found, options, form)

    try:
        return read(Dialect.of(separator, sample))
    except StrayQuote:
        if separator in ",; ":
            raise
    # Files with tabs, '|' or '::' often use no quoting, and hold titles such as "Heroes" (1977).
    return read(Dialect(separator, quotes=False))


def _read_baskets(
    file: TextFile, sample: bytes, options: ReadOptions, expected: Sequence[str], sure: bool | None
) -> Table | None:
    """Lines of any length show no width, so the commonest separator counts, and spaces last."""
    usual = max("\t;|,", key=lambda each: sample.count(each.encode()))
    dialect = Dialect.of(options.separator or (usual if usual.encode() in sample else " "), sample)
    head = [row for row, _ in dialect.rows(dialect.normalize(sample).decode())]
    is_wrapped = all(len(row) < 2 for row in head)  # each list in quotes, as one cell

    def unwrapped(row: list[str]) -> list[str]:
        return [*map(str.strip, row[0].split(usual))] if is_wrapped and row else row

    if not (sure or are_baskets([*map(unwrapped, head)], expected)):
        return None
    file.opened.check_size(_BASKET_BYTES * file.opened.extent.size)
    rows = (
        (numbers[end - 1], unwrapped(row))
        for text, numbers in _row_blocks(file, dialect, options.skip or 0)
        for row, end in dialect.rows(text.decode())
    )
    return basket_table(file.source, rows, options, expected)


def _sniff_separator(sample: bytes, expected: Sequence[str]) -> str:
    if [key(sample.partition(b"\n")[0].decode())] == list(map(key, expected)):
        return "\t"  # the only column, whose cells may hold commas and spaces
    if stated := re.match(rb'"?sep=([^"\n])"?\n', sample):  # a first line that Excel obeys
        return stated[1].decode()
    scores = {
        each: _score(Dialect.of(each, sample), sample)
        for each in _SEPARATORS
        if each.encode() in sample
    }
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _score(dialect: Dialect, sample: bytes) -> float:
    """High if the rows have one width, numbers stand alone in their cells, and a header shows."""
    rows = [row for row, _ in dialect.rows(dialect.normalize(sample).decode())]
    width, consistency = layout.usual_width(rows)
    if width < 2:
        return 0
    cells = [cell for row in rows[-20:] for cell in row]
    numeric = len("".join(filter(_NUMBER.fullmatch, cells))) / max(len("".join(cells)), 1)
    if dialect.separator == " ":  # any text has spaces, so they need more evidence
        return consistency + numeric - 0.1 if numeric or width > 2 else 0
    first = next(row for row in rows if len(row) > 1)
    is_header = len(first) == width and not any(
        layout.is_value(cell) or re.search(r"[,;|\t]|::", cell) for cell in first
    )
    return consistency + numeric + 0.5 * is_header


def _read_body(file: TextFile, dialect: Dialect, width: int, skip: int) -> layout.Body:
    """All the rows after the first `skip` lines, parsed a block to a thread."""
    parts: list[layout.Body] = []
    blocks = _row_blocks(file, dialect, skip)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(blocks, 2 * _THREADS)):
            parts += pool.map(lambda block: _parse(file.source, dialect, width, *block), batch)
    return layout.Body(
        file.source,
        [pa.chunked_array([part.columns[i] for part in parts], pa.string()) for i in range(width)],
        np.concatenate([np.empty(0, np.int32), *(part.lines for part in parts)]),
        [row for part in parts for row in part.ragged],
    )


def _row_blocks(file: TextFile, dialect: Dialect, skip: int) -> Iterator[tuple[bytes, range]]:
    """Normalized text in blocks that end where a row does, each with its line numbers."""
    line, rest = skip + 1, b""
    for block in file.blocks(skip):
        block = rest + block
        text = dialect.normalize(block)
        whole = dialect.whole_rows(text)
        length = whole.count(b"\n")
        if whole:
            yield whole, range(line, line + length)
        line += length
        # What is left has a quoted cell that goes on in the next block, or never ends.
        rest = block.split(b"\n", length)[-1] if len(whole) < len(text) else b""
        if len(rest) > limits.MAX_ROW_BYTES:
            break
    if rest:
        raise StrayQuote(
            f"{file.source}, line {line}: a cell starts with a quote but does not end with one; "
            'put quotes around the whole cell, and write a quote within it as ""',
            reason="STRAY_QUOTE",
        )


def _parse(source: str, dialect: Dialect, width: int, text: bytes, lines: range) -> layout.Body:
    """Parse one block, whose line numbers are `lines`."""
    ragged: dict[int, str] = {}  # the text of each row of another width, by its index

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip" if len(ragged) < _MAX_RAGGED_ROWS else "error"

    def cells(row: str) -> layout.Row:
        return next(dialect.rows(row))[0]

    names = [str(index) for index in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        index, row = next(iter(ragged.items()))
        raise layout.ragged_row_error(source, lines[index], cells(row), width) from error

    columns = [column.combine_chunks() for column in table.columns]
    starts = np.arange(len(table) + len(ragged), dtype=np.int32) + lines.start
    if len(starts) < len(lines):  # some cells hold line breaks
        breaks = np.zeros(len(starts), np.int32)
        breaks[list(ragged)] = [row.count("\n") for row in ragged.values()]
        regular = np.delete(np.arange(len(starts)), list(ragged))
        breaks[regular] = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        starts += np.cumsum(breaks, dtype=np.int32) - breaks
    if dialect.delimiter != dialect.separator and dialect.quotes and b'"' in text:
        # Within quotes, a separator was text and must be put back.
        columns = [pc.replace_substring(c, dialect.delimiter, dialect.separator) for c in columns]
    if b"'" in text and re.search(_ESCAPED.replace("'*", "", 1).encode(), text):
        columns = [pc.replace_substring_regex(column, f"^{_ESCAPED}", r"\1") for column in columns]
    if b" " in text or not text.isascii() or (b"\t" in text and dialect.delimiter != "\t"):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    numbered = [(int(starts[index]), cells(row)) for index, row in ragged.items()]
    return layout.Body(source, columns, np.delete(starts, list(ragged)), numbered)


def _replace(text: bytes, pattern: str, replacement: str) -> bytes:
    """Replace with Arrow's regular expressions, which take linear time."""
    replaced: bytes = pc.replace_substring_regex(pa.scalar(text), pattern, replacement).as_py()
    return replaced
