"""Times as people write them, as whole seconds since 1970. Without a zone, they are UTC."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from nearkin.errors import InvalidInput, quoted

MAX_SECONDS = 1e11  # the year 5138; as milliseconds, 1973
_UNITS = ("seconds", "milliseconds", "microseconds", "nanoseconds")
_COMPACT_DATES = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
_SERIAL_EPOCH = 25_569  # 1970-01-01 as spreadsheets count days
_SERIAL_DAYS = (_SERIAL_EPOCH, 55_000)  # up to 2050
_SHORT_YEAR = re.compile(r"^(\d\d?[-/.]\w{1,3}[-/.])(\d\d)\b")
_DATE = re.compile(  # how a date begins; 1.2.10 is more likely a version
    r"^(\d{4}-\d\d$|\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d\.\d\d\.\d\d|\d\d?[- ][^\W\d_]{3,9}[- ,]+\d\d"
    r"|([^\W\d_]{3,9},? ){1,2}\d\d?,? ([^\W\d_]{3} )?\d{4})"
)
_GUESSES = 20  # how many cells formats are guessed from

Seconds = NDArray[np.float64]


def are_out_of_range(seconds: Seconds) -> NDArray[np.bool_]:
    """Outside the years 1 to 9999."""
    return (seconds < -62_135_596_800) | (seconds > 253_402_300_799)


def from_arrow(column: pa.ChunkedArray) -> Seconds:
    whole = column.cast(pa.timestamp("s", getattr(column.type, "tz", None)), safe=False)
    return np.array(whole.cast(pa.int64()).to_numpy(), np.float64)


def from_numbers(values: NDArray[np.float64]) -> tuple[Seconds, str]:
    """Seconds, and the unit or format of most values. A value in another is out of range."""
    some = np.abs(values[:: len(values) // 1000 + 1])
    typical = int(np.median(some[some > 0])) if (some > 0).any() else 0
    if (form := _COMPACT_DATES.get(len(str(typical)))) and str(typical)[:2] in ("19", "20"):
        digits = pa.array(values, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())
        seconds = _parse(digits, form)
        if np.array_equal(np.isnan(seconds), np.isnan(values)):
            return seconds, form
    if typical and _SERIAL_DAYS[0] <= np.nanmin(values) and np.nanmax(values) <= _SERIAL_DAYS[1]:
        return np.round((values - _SERIAL_EPOCH) * 86_400), "a spreadsheet's day numbers"
    power = sum(typical >= MAX_SECONDS * 1000**power for power in range(len(_UNITS) - 1))
    values /= 1000**power
    if power:  # a time in a larger unit would land in the first weeks of 1970
        values[(values > 0) & (values < MAX_SECONDS / 10_000)] = np.inf
    return np.floor(values, out=values), _UNITS[power]


def from_text(texts: pa.Array, form: str | None) -> list[tuple[str, Seconds]]:
    """The formats that read the most of `texts`, each with its seconds; NaN where it fails."""
    if form:
        return [(form, _parse(texts, form))]
    iso = ("ISO 8601 dates", _parse(texts, "ISO8601"))
    if np.isnan(iso[1]).sum() == texts.null_count:
        return [iso]
    readings = [iso, *((form, _parse(texts, form)) for form in _guess_formats(texts))]
    fewest = min(np.isnan(seconds).sum() for _, seconds in readings)
    return [reading for reading in readings if np.isnan(reading[1]).sum() == fewest]


def look_like_dates(texts: pa.Array, form: str | None) -> bool:
    """Whether nine in ten of `texts` are dates, in the format given or in any one format."""
    most = 0.9 * len(texts)
    if not most or (not form and sum(bool(_DATE.match(t)) for t in texts.to_pylist()) < most):
        return False
    return bool(np.count_nonzero(~np.isnan(from_text(texts, form)[0][1])) >= most)


def _guess_formats(texts: pa.Array) -> list[str]:
    cells = texts.drop_null()
    forms = set()
    with warnings.catch_warnings(action="ignore"):  # about guesses against `dayfirst`
        for cell in cells[:: len(cells) // _GUESSES + 1].to_pylist():
            for day_first in (True, False):
                # pandas guesses no two-digit years, so it is given four digits
                long = _SHORT_YEAR.sub(r"\g<1>20\2", cell[:100])
                form = guess_datetime_format(long, dayfirst=day_first) or ""
                forms.add(form if long == cell else form.replace("%Y", "%y"))
    return sorted(form for form in forms if form and not form.startswith(("%Y-%d", "%Y/%d")))


def _parse(texts: pa.Array, form: str) -> Seconds:
    is_relative = pc.is_in(texts, pa.array(["now", "today"]))  # pandas would accept these
    texts = pc.if_else(is_relative, "?", texts)
    try:
        times = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InvalidInput(f"{quoted(form)} is not a date format: {error}") from error
    seconds = from_arrow(pa.chunked_array([pa.array(times)]))
    return np.where(are_out_of_range(seconds), np.nan, seconds)
