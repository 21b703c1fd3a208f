"""Whether two models are the same within rounding, for tests and benchmarks."""

import numpy as np
from scipy.sparse import csr_array

ROUNDING = 1e-4  # of an array's largest value; sums are float32, and are added in another order
TIED = 0.005  # the share of a table that may differ, as rounding decides ties for a last place


def assert_same_model(ours, theirs):
    assert_same_tables(ours, theirs)
    assert moved_scores(ours, theirs)[0] <= TIED


def assert_same_tables(ours, theirs):
    """Everything but the scores of the precomputed lists."""
    ours, theirs = ours.load(), theirs.load()
    assert (ours.source, ours.parameters) == (theirs.source, theirs.parameters)
    assert ours.texts == theirs.texts
    assert ours.arrays.keys() == theirs.arrays.keys()
    for group in ours.details:
        for name, value in ours.details[group].items():
            other = theirs.details[group][name]
            assert value == other or abs(value - other) < 1e-9, name

    tables = [name.removesuffix("-columns") for name in ours.arrays if name.endswith("-columns")]
    for table in tables:
        _assert_same_table(table, ours.arrays, theirs.arrays)
    for name, array in ours.arrays.items():
        other = theirs.arrays[name]
        if name.rpartition("-")[0] in tables:
            continue
        assert (array.shape, array.dtype) == (other.shape, other.dtype), name
        if name == "top-n-scores":
            continue
        if name.startswith("top-n-"):
            assert (array != other).mean() <= 4 * TIED, name  # a tie swaps two
        elif array.dtype.kind == "f" and not name.startswith("users-"):
            assert not _differing(array, other).any(), name
        else:
            assert np.array_equal(array, other), name


def moved_scores(*versions):
    """The share of precomputed scores that differ beyond rounding, and the largest difference.

    One swapped tie in a table moves a score of everyone who rated that item.
    """
    ours, theirs = (version.load().arrays["top-n-scores"] for version in versions)
    return _differing(ours, theirs).mean(), np.abs(ours - theirs).max(initial=0)


def same_picks(*versions):
    """The share of users' ten best items in one version that are among their ten in the other."""
    ours, theirs = (version.load().arrays["top-n-items"][:, :10] for version in versions)
    return (ours[:, :, None] == theirs[:, None, :]).any(axis=2).mean()


def _differing(ours, theirs):
    return ~(np.abs(ours - theirs) <= ROUNDING * np.abs(ours).max(initial=0))


def _assert_same_table(name, *models):
    members = [[model[f"{name}-{m}"] for m in ("weights", "columns", "starts")] for model in models]
    width = 1 + max(columns.max(initial=0) for _, columns, _ in members)
    ours, theirs = (csr_array(tuple(m), (len(m[2]) - 1, width), copy=True) for m in members)
    limit = ROUNDING * np.abs(ours.data).max(initial=0)
    assert (~(np.abs((ours - theirs).data) <= limit)).sum() <= TIED * ours.nnz, name
