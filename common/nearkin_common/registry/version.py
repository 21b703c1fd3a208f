"""One version of a model: plain arrays, lists of text and a JSON manifest. Nothing is pickled."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import DamagedModel, Unsupported
from nearkin.v1.model_pb2 import ModelInfo

FORMAT = 2
MANIFEST = "manifest.json"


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
            if manifest.pop("checksum") != _manifest_checksum(manifest):
                raise ValueError(f"{MANIFEST} does not match its checksum")
        return cls(path, manifest)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.manifest["created"])

    def load(self) -> Contents:
        """Check every file against its checksum, then map the arrays into memory."""
        with _blaming(self.path):
            files = [self.path / name for name in self.manifest["checksums"]]
            for file in files:
                if _file_checksum(file) != self.manifest["checksums"][file.name]:
                    raise ValueError(f"{file.name} does not match its checksum")
            return Contents(
                source=self.manifest["source"],
                parameters=self.manifest["parameters"],
                evaluation=self.manifest["evaluation"],
                details=self.manifest["details"],
                format=self.manifest["format"],
                arrays={
                    file.stem: np.asarray(np.load(file, mmap_mode="r", allow_pickle=False))
                    for file in files
                    if file.suffix == ".npy"
                },
                texts={
                    file.stem: json.loads(file.read_bytes())
                    for file in files
                    if file.suffix == ".json"
                },
            )

    def info(self) -> ModelInfo:
        """The version as the API describes it."""
        return ModelInfo(
            version=self.name,
            create_time=self.created,  # type: ignore[arg-type]
            source=self.manifest["source"],
            parameters={name: str(value) for name, value in self.manifest["parameters"].items()},
            evaluation=self.manifest["evaluation"],
        )


def write_version(path: Path, contents: Contents) -> None:
    """Write `contents` into the empty folder `path`, and wait until it is on the disk."""
    for name, array in contents.arrays.items():
        with durable_file(path / f"{name}.npy") as file:
            np.save(file, array, allow_pickle=False)
    for name, texts in contents.texts.items():
        with durable_file(path / f"{name}.json") as file:
            file.write(json.dumps(list(texts)).encode())
    manifest = {
        "format": contents.format,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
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


@contextmanager
def durable_file(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Wait until the folder's list of names is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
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
    return f"crc32:{zlib.crc32(json.dumps(manifest).encode()):08x}"
