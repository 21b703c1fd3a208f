"""Reads the parts of a source on the workers, with the function that reads them locally."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from nearkin.errors import NotFound
from nearkin.recommender.options import FitOptions
from nearkin_recommender.data.interactions import Interactions
from nearkin_recommender.data.readers.parts import Part, Survey, read_part
from nearkin_recommender.data.readers.roles import Roles
from nearkin_recommender.distributed.cluster import Cluster, Held
from nearkin_recommender.distributed.ranges import Sample
from nearkin_recommender.distributed.shipping import Packed


class ReadPart(NamedTuple):
    rows: Packed[Interactions]
    survey: Survey | None
    sample: Sample


@dataclass
class HeldParts:
    """The parts that have been read, in order."""

    cluster: Cluster
    options: FitOptions
    held: list[Held] = field(default_factory=list)  # a ReadPart each
    samples: list[Sample] = field(default_factory=list)

    def read(self, parts: Sequence[Part], roles: Roles | None) -> Iterator[Survey | None]:
        """A `survey.Reader`. Of several parts with faults, the first is reported."""
        facts = []
        for place, part in enumerate(parts, len(self.held)):
            self.held.append(self._start(place, part, roles))
            facts.append(self.cluster.pick(place, attrgetter("survey", "sample"), self.held[-1]))
        while facts:
            survey, sample = self.cluster.fetch(facts.pop(0))
            self.samples.append(sample)
            yield survey

    def add(self, rows: Interactions) -> None:
        """Hold rows from here as one more part."""
        part = ReadPart(Packed.of(rows), None, Sample.of(rows))
        self.held.append(self.cluster.call(0, self.cluster.ship(partial(ReadPart._make, part))))
        self.samples.append(part.sample)

    def _start(self, place: int, part: Part, roles: Roles | None) -> Held:
        """A worker reads a file. A DataFrame, a pipe or a file in an archive is only here."""
        if isinstance(part.data, Path) and part.data.is_file():
            path, size = part.data.absolute(), part.data.stat().st_size
            work = partial(_read_file, path, size, part, self.options, roles)
        else:
            work = partial(ReadPart._make, _read(part, self.options, roles))
        return self.cluster.call(place, self.cluster.ship(work))


def _read_file(
    path: Path, size: int, part: Part, options: FitOptions, roles: Roles | None
) -> ReadPart:
    if not path.is_file() or path.stat().st_size != size:
        raise NotFound(
            f"a worker finds no file {path} of {size:,} bytes, as there was here; every worker "
            "must see the data at the same path, and it must not change during training",
            reason="UNSHARED_DATA",
        )
    return _read(replace(part, data=path), options, roles)


def _read(part: Part, options: FitOptions, roles: Roles | None) -> ReadPart:
    rows, survey = read_part(part, options, roles) or (Interactions.of_records([], [], []), None)
    return ReadPart(Packed.of(rows), survey, Sample.of(rows))
