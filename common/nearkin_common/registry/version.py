"""One version of a model: plain arrays, lists of text and a JSON manifest. Nothing is pickled."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import DamagedModel, Unsupported
from nearkin.v1.model_pb2 import ModelInfo
from nearkin_common.registry.disk import durable_file, reading, sync_folder
from nearkin_common.registry.memory import Content, copying, mapped

FORMAT = 2
MANIFEST = "manifest.json"

_LONGEST_HEADER = 2**14  # of a .npy file, in bytes


class Part(dict[str, Any]):
    """What one part of a model has stored, by name."""

    def __missing__(self, name: str) -> Any:
        raise DamagedModel(f"the model version lacks {name!r}")


@dataclass(frozen=True)
class Contents:
    """What a fitted model stores."""

    source: str  # the name of the file or data set, without its folder
    parameters: Mapping[str, Any]  # the settings, as JSON values; shown to users
    evaluation: Mapping[str, float] = field(default_factory=dict)  # shown to users
    details: Mapping[str, Any] = field(default_factory=dict)  # other small JSON values
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # read-only once loaded
    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    format: int = FORMAT

    @classmethod
    def of_parts(
        cls,
        source: str,
        parameters: Mapping[str, Any],
        evaluation: Mapping[str, float],
        parts: Mapping[str, Mapping[str, Any]],
    ) -> Self:
        """Each part's arrays and lists of text become files, and its other values details."""
        details: dict[str, Any] = {part: {} for part in parts}
        arrays, texts = {}, {}
        for part, values in parts.items():
            for name, value in values.items():
                if isinstance(value, np.ndarray):
                    arrays[f"{part}-{name}"] = value
                elif isinstance(value, list):
                    texts[f"{part}-{name}"] = value
                else:
                    details[part][name] = value
        return cls(source, parameters, evaluation, details, arrays, texts)

    def part(self, part: str) -> Part:
        files = {**self.arrays, **self.texts}.items()
        own = {name.removeprefix(f"{part}-"): v for name, v in files if name.startswith(f"{part}-")}
        return Part(self.details.get(part, {}), **own)


@dataclass(frozen=True)
class Version:
    """A stored version, known by its manifest. `load` reads the rest."""

    path: Path
    manifest: Mapping[str, Any]
    checksum: str  # of the manifest, and so of every file

    @classmethod
    def open(cls, path: Path) -> Self:
        with _blaming(path):
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["format"] > FORMAT:
                raise Unsupported(
                    f"{path} has model format {manifest['format']}, and this Nearkin reads up to "
                    f"format {FORMAT}; upgrade Nearkin",
                    reason="NEWER_FORMAT",
                )
            checksum = manifest.pop("checksum")
            if checksum != _manifest_checksum(manifest):
                raise ValueError(f"{MANIFEST} does not match its checksum")
        return cls(path, manifest, checksum)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.manifest["created"])

    def load(self, *, in_place: bool = False) -> Contents:
        """Copy every file into memory, and check the copy against its checksum.

        `in_place` maps the arrays instead. That spares the memory, but is not safe for a server.
        """
        arrays, texts = {}, {}
        copier = nullcontext(mapped) if in_place else copying(self.checksum)
        with copier as copy, _blaming(self.path):
            for name, checksum in self.manifest["checksums"].items():
                file = self.path / name
                content = copy(file) if file.suffix == ".npy" else file.read_bytes()
                if _checksum(content) != checksum:
                    raise ValueError(f"{name} does not match its checksum")
                if file.suffix == ".npy":
                    arrays[file.stem] = _array(content)
                else:
                    texts[file.stem] = json.loads(content[:])
            stated = ("source", "parameters", "evaluation", "details", "format")
            return Contents(**{n: self.manifest[n] for n in stated}, arrays=arrays, texts=texts)

    def info(self) -> ModelInfo:
        """The version as the API describes it."""
        return ModelInfo(
            version=self.name,
            create_time=self.created,  # type: ignore[arg-type]
            source=self.manifest["source"],
            parameters={name: str(value) for name, value in self.manifest["parameters"].items()},
            evaluation=self.manifest["evaluation"],
        )


def write_version(path: Path, contents: Contents, origin: Mapping[str, Any]) -> None:
    """Write `contents` into the empty folder `path`, and wait until it is on the disk.

    `origin` is what the manifest says of how the version came about.
    """
    for name, array in contents.arrays.items():
        with durable_file(path / f"{name}.npy") as file:
            # Given the file itself, numpy would hide why a write failed.
            np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
    for name, texts in contents.texts.items():
        with durable_file(path / f"{name}.json") as file:
            file.write(json.dumps(list(texts)).encode())
    manifest = {
        "format": contents.format,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        **origin,
        "source": contents.source,
        "parameters": dict(contents.parameters),
        "evaluation": dict(contents.evaluation),
        "details": dict(contents.details),
        "checksums": {file.name: _file_checksum(file) for file in sorted(path.iterdir())},
    }
    manifest["checksum"] = _manifest_checksum(manifest)
    with durable_file(path / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=2).encode())
    sync_folder(path)


def _array(content: Content) -> NDArray[Any]:
    """The array in a .npy file's content, as a read-only view of it."""
    header = io.BytesIO(content[:_LONGEST_HEADER])
    np.lib.format.read_magic(header)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(content, dtype, offset=header.tell())
    return values.reshape(shape, order="F" if by_column else "C")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedModel(f"the model version {path} is damaged: {error}") from error


def _file_checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return f"crc32:{checksum:08x}"


def _manifest_checksum(manifest: Mapping[str, Any]) -> str:
    return _checksum(json.dumps(manifest).encode())


def _checksum(content: Content) -> str:
    return f"crc32:{zlib.crc32(content):08x}"
