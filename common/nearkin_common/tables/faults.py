"""What is wrong with a table: rows that `--skip-bad-rows` can leave out, and doubts."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InvalidInput

_ADVICE = "; --skip-bad-rows leaves out such rows"
_MAX_NAMED = 8  # faults in one message


class BadRows(InvalidInput):
    """A few rows cannot be read, and the table would do without them."""

    rows: NDArray[np.bool_]


def are_few(bad: int, rows: int) -> bool:
    """Whether so many bad rows may be skipped. With more, the table itself has been misread."""
    return bad < rows and bad <= max(2, rows / 5)


def skip_advice(bad: int, rows: int) -> str:
    return f"{_ADVICE} ({bad:,})" if are_few(bad, rows) else ""


def first_fault(error: InvalidInput) -> str:
    """Its place and cause, without the advice to skip it."""
    return str(error).partition("\n")[0].partition(_ADVICE)[0]


class Faults(list[InvalidInput]):
    """Gathers errors, so that one message can name every option that a table needs."""

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            if str(error) not in map(str, self):
                self.append(error)

    def refuse(self) -> None:
        if self:
            raise self.joined()

    def joined(self) -> InvalidInput:
        """All as one. If some are of bad rows, so is that."""
        if len(self) == 1:
            return self[0]
        more = [f"and {len(self) - _MAX_NAMED:,} more"] * (len(self) > _MAX_NAMED)
        message = "\n".join([*map(str, self[:_MAX_NAMED]), *more])
        if not (masks := [error.rows for error in self if isinstance(error, BadRows)]):
            return InvalidInput(message, reason=self[0].reason)
        error = BadRows(message, reason=self[0].reason)
        error.rows = np.logical_or.reduce(masks)
        return error
