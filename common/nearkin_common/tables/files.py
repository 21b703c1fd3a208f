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
from itertools import chain
from pathlib import Path
from typing import IO, Any

import chardet

from nearkin.errors import InvalidInput, NotFound
from nearkin_common.tables import limits

File = Path | zipfile.Path

BLOCK_BYTES = 4 * 2**20
# With other single-byte encodings to choose from, a detector misreads short Western text.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """The bytes of `file`, decompressed and seekable. Failures to read become clear errors."""
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(_open(file))
            if not stream.seekable():
                stream = io.BytesIO(b"".join(_blocks(stream, file.name)))
            start = peek(stream)
            for magic, decompress in _DECOMPRESSORS.items():
                if start.startswith(magic):
                    stream = stack.enter_context(decompress(stream))
            yield stream
    except FileNotFoundError as error:
        raise NotFound(f"there is no file {file}") from error
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"cannot read {file}: {cause}") from error


def _open(file: File) -> IO[bytes]:
    if isinstance(file, Path):
        limits.check_size(file.name, file.stat().st_size)
        return file.open("rb")
    limits.check_size(file.name, file.root.getinfo(file.at).file_size)
    try:
        return file.open("rb")
    except RuntimeError as error:
        raise InvalidInput(
            f"{file} is encrypted, or packed by an unknown method; unpack it first"
        ) from error


def peek(stream: IO[bytes]) -> bytes:
    """The first bytes, which tell a file's kind better than its name does."""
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

    def __init__(self, stream: IO[bytes], source: str, encoding: str | None) -> None:
        self._stream, self.source, self.encoding = stream, source, encoding

    def blocks(self, skip: int) -> Iterator[bytes]:
        """The text after the first `skip` lines, in blocks of whole lines."""
        for block in self._whole_lines():
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            *skipped, block = block.split(b"\n", skip)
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
        self._stream.seek(0)
        blocks = _blocks(self._stream, self.source)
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


def _detect_encoding(text: bytes) -> str | None:
    return chardet.detect(text, max_bytes=len(text), include_encodings=_ENCODINGS)["encoding"]


def _blocks(stream: IO[bytes], source: str) -> Iterator[bytes]:
    size = 0
    while block := stream.read(BLOCK_BYTES):
        if block[-1] > 127:  # half a UTF-8 character would mislead the detector
            block += stream.readline(4096)
        size += len(block)
        limits.check_size(source, size)
        yield block
