"""Vectors in one column: lists of numbers, or texts such as [0.1, 0.2], [0.1 0.2] and {0.1,0.2}."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from nearkin_common.tables.numbers import are_missing

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_VECTOR = rf"^\s*[\[{{]\s*{_NUMBER}([,\s]+{_NUMBER})+\s*[\]}}]\s*$"


def is_list_of_numbers(kind: pa.DataType) -> bool:
    lists = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(is_list(kind) for is_list in lists) and bool(
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def look_like_vectors(sample: pa.Array) -> bool:
    """Whether nearly all these texts are vectors of one length, and not ranges such as [18, 25]."""
    sample = sample.filter(~are_missing(sample))
    lengths = Counter(pc.list_value_length(from_text(sample)).drop_null().to_pylist())
    if not lengths:
        return False
    [(length, count)] = lengths.most_common(1)
    return count >= 0.75 * len(sample) and (length > 2 or 2 * len(sample.unique()) > len(sample))


def from_text(texts: pa.Array) -> pa.Array:
    """Lists of floats, with null where a text is no vector."""
    bare = pc.utf8_trim(texts, "[]{} \t\r\n")
    bare = pc.if_else(pc.match_substring_regex(texts, _VECTOR), bare, None)
    numbers = pc.ascii_split_whitespace(pc.replace_substring(bare, ",", " "))
    return numbers.cast(pa.list_(pa.float64()))
