"""Opens files, whether plain, compressed or in archives, and decodes their text."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import chardet
import numpy as np

from nearkin.errors import InvalidInput, NotFound
from nearkin_common.tables import limits

File = Path | zipfile.Path

BLOCK_BYTES = 4 * 2**20
_SPOOL_BYTES = 64 * 2**20  # of a pipe are held in memory; with more, all go to a temporary file
_START_BYTES = 2**16
_CELL_BYTES, _ROW_BYTES = 4, 16  # of memory, beside the text
_LINE_BYTES = 100  # of memory, for a line that Python parses
# With other single-byte encodings to choose from, a detector misreads short Western text.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Extent(NamedTuple):
    size: int
    lines: int


@dataclass
class Opened:
    """A file's bytes, decompressed and seekable."""

    stream: IO[bytes]
    name: str
    stored: int  # the bytes that it takes as it is stored

    @cached_property
    def extent(self) -> Extent:
        """Found by going through it once, which keeps nothing and stops at a limit."""
        size = feeds = returns = 0
        block = b""
        for block in self.blocks():
            size, values = size + len(block), np.frombuffer(block, np.uint8)
            feeds += int(np.count_nonzero(values == ord("\n")))
            returns += int(np.count_nonzero(values == ord("\r"))) if b"\r" in block else 0
            self.check_size(size)
            limits.check_shape(self.name, max(feeds, returns), 1)
        self.stream.seek(0)
        return Extent(size, max(feeds, returns) + (block[-1:] not in b"\r\n"))

    def blocks(self) -> Iterator[bytes]:
        self.stream.seek(0)
        while block := self.stream.read(BLOCK_BYTES):
            if block[-1] > 127:  # half a UTF-8 character would mislead the detector
                block += self.stream.readline(4096)
            yield block

    def check_size(self, size: int) -> None:
        """Refuse the file if what it decodes to would take `size` bytes, and that is too much."""
        limits.check_size(self.name, size)
        limits.check_memory(self.name, size, self.stored)

    def check_width(self, width: int) -> None:
        """The same for text that has a row of `width` cells for each line, even an empty one."""
        size, lines = self.extent
        limits.check_shape(self.name, lines, width)
        limits.check_memory(
            self.name, size + lines * (_CELL_BYTES * width + _ROW_BYTES), self.stored
        )


@contextmanager
def opened(file: File) -> Iterator[Opened]:
    """Failures to read, also within the block, become clear errors."""
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(_open(file))
            if not stream.seekable():
                pipe, stream = stream, stack.enter_context(SpooledTemporaryFile(_SPOOL_BYTES))
                while block := pipe.read(BLOCK_BYTES):
                    stream.write(block)
                    limits.check_size(file.name, stream.tell())
            is_packed = isinstance(file, zipfile.Path)
            if isinstance(file, zipfile.Path):
                stored = file.root.getinfo(file.at).compress_size
            else:
                stored = stream.seek(0, io.SEEK_END)
            start = peek(stream)
            for magic, decompress in _DECOMPRESSORS.items():
                if start.startswith(magic):
                    stream, is_packed = stack.enter_context(decompress(stream)), True
            found = Opened(stream, file.name, stored)
            limits.check_size(file.name, found.extent.size if is_packed else stored)
            yield found
    except FileNotFoundError as error:
        raise NotFound(f"there is no file {file}") from error
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"cannot read {file}: {cause}") from error


def _open(file: File) -> IO[bytes]:
    try:
        return file.open("rb")
    except RuntimeError as error:
        raise InvalidInput(
            f"{file} is encrypted, or packed by an unknown method; unpack it first"
        ) from error


def peek(stream: IO[bytes]) -> bytes:
    """The first bytes, which tell a file's kind better than its name does."""
    stream.seek(0)
    start = stream.read(8)
    stream.seek(0)
    return start


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def members(archive: zipfile.ZipFile) -> list[zipfile.Path]:
    """The files in `archive` that may hold tables."""
    names = [name for name in archive.namelist() if not name.endswith("/")]
    files = [zipfile.Path(archive, name) for name in names]
    return [file for file in files if may_hold_table(file)]


def may_hold_table(file: File) -> bool:
    name = file.name.lower()
    return not name.startswith((".", "readme", "license")) and not name.endswith((".names", ".md"))


class TextFile:
    """A stream of text in any encoding, read as UTF-8 with LF line ends."""

    def __init__(self, opened: Opened, encoding: str | None) -> None:
        self.opened, self.source, self.encoding = opened, opened.name, encoding
        opened.check_width(1)

    def start(self) -> bytes:
        """Enough of the text to tell its format by."""
        return next(self._decoded(), b"")[:_START_BYTES].replace(b"\r", b"\n")

    def whole(self) -> bytes:
        return b"".join(map(_with_line_feeds, self._decoded()))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not empty, trimmed, each with its number."""
        limits.check_memory(self.source, _LINE_BYTES * self.opened.extent.lines, self.opened.stored)
        lines = (line for block in self.blocks(0) for line in io.BytesIO(block))
        return ((n, text) for n, line in enumerate(lines, 1) if (text := line.decode().strip()))

    def blocks(self, skip: int) -> Iterator[bytes]:
        """The text after the first `skip` lines, in blocks of whole lines."""
        for block in self._whole_lines():
            *skipped, block = _with_line_feeds(block).split(b"\n", skip)
            skip -= len(skipped)
            if block:
                yield block

    def _whole_lines(self) -> Iterator[bytes]:
        rest = b""
        for block in self._decoded():
            text = rest + block
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1  # an LF may follow a last CR
            text, rest = text[:end], text[end:]
            limits.check_limit(self.source, "bytes in a row", len(rest), limits.MAX_ROW_BYTES)
            yield text
        if rest := rest.rstrip(b"\x1a"):  # DOS's end-of-file mark
            yield rest + b"\n"

    def _decoded(self) -> Iterator[bytes]:
        blocks = self.opened.blocks()
        for block in blocks:
            if self.encoding or not block.isascii() or b"\0" in block:
                break
            yield block  # plain ASCII needs no decoding, and says nothing about the encoding
        else:
            return
        self.encoding = self.encoding or _detect_encoding(block)
        advice = "name its encoding with --encoding, or save it as UTF-8"
        if not self.encoding:
            raise InvalidInput(f"{self.source} is not a table, or not text; {advice}")
        try:
            "a".encode(self.encoding)  # refuses codecs that are not for text
            for text in codecs.iterdecode(chain([block], blocks), self.encoding):
                if "\0" in text:
                    raise InvalidInput(f"{self.source} is not a table: it holds NUL bytes")
                yield text.replace("\ufeff", "").encode()  # joined files have several BOMs
        except LookupError as error:
            raise InvalidInput(f"--encoding: {error}") from error
        except UnicodeError as error:
            raise InvalidInput(
                f"{self.source} is not all {self.encoding} text; {advice}"
            ) from error


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _detect_encoding(text: bytes) -> str | None:
    return chardet.detect(text, max_bytes=len(text), include_encodings=_ENCODINGS)["encoding"]
