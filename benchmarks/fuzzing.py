"""Damages small files of every format, and looks for a traceback, a hang or run-away memory.

python -m benchmarks.fuzzing [CASES [SECONDS [SEED]]]

Each file is read as training, `record`, `items put` and `classify` read it. A case may end in an
answer or in one of Nearkin's errors. One that does not is kept in .bench/fuzzing.
"""

import faulthandler
import gzip
import io
import json
import random
import resource
import signal
import sys
import time
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from itertools import takewhile
from types import SimpleNamespace

import pandas as pd
import psutil

from benchmarks.harness import WORK, print_table
from nearkin.addresses import Address
from nearkin.classifier.options import FitOptions as ClassifierFit
from nearkin.cli.where import _condition
from nearkin.errors import NearkinError
from nearkin.options import ReadOptions
from nearkin.recommender.options import ColumnOptions, FitOptions
from nearkin_classifier.data.dataset import load
from nearkin_classifier.data.query_file import QueryFile
from nearkin_common.ids import plain_id
from nearkin_common.registry.retraining import seconds
from nearkin_recommender.data.readers.items import items_to_put
from nearkin_recommender.data.readers.recording import EventFile
from nearkin_recommender.data.readers.survey import read_dataset

MEMORY = 2**30  # beyond what the libraries have reserved
CASE_SECONDS = 10  # of CPU time
TOKENS = [
    *(f"{each}".encode() for each in ",;\t|\"'\\\n\r\0 {}[]:#%?@=-+.eE0x"),
    *b"NaN inf 1e999 -1 99 0.0 1,5 1.234 null TRUE 9.7E+12 [] {} [[1]] [{}] 31/01/24 @data".split(),
    *(text.encode() for text in ["é", "²", "٣", "\ufeff", "\x1f", "\\ud83d", "9" * 400, "\n\n"]),
    b"\xff",
]
OPTIONS = {
    "header": [True, False],
    "skip": [1, 3],
    "separator": [",", " ", "::", "'"],
    "decimal": [","],
    "date_format": ["%d/%m/%Y"],
    "skip_bad_rows": [True] * 2,
}
COLUMN_OPTIONS = {
    "layout": ["rows", "baskets", "matrix"],
    "unrated": [0],
    "user_column": ["1", "2"],
    "item_column": ["1", "2"],
    "value_column": ["3", "none"],
}
KINDS = {"rating": "number", "date": "date", "item": "category", "vector": "vector"}
MODEL = SimpleNamespace(
    features=[SimpleNamespace(name=n, kind=kind, dimensions=3) for n, kind in KINDS.items()],
    classes=["a", "b"],
)


def samples():
    numbers = pd.Series(range(12))
    ratings = pd.DataFrame({"user": numbers // 3, "item": numbers % 5 + 10, "rating": numbers % 4})
    dated = ratings.assign(date="2024-01-31", label=["a", "b"] * 6)
    rich = dated.assign(vector=[[0.5, n, 2] for n in numbers], genres=[["x", "y"]] * 12, price=2.5)
    orders = dated.assign(event=["view", "buy"] * 6, order_id=numbers // 2, title="Tea, green")
    lists = pd.DataFrame({"user": ["u", "v"], "items": [[{"sku": "A"}, {"sku": "B"}], []]})
    book = io.BytesIO()
    dated.to_excel(book, index=False)
    texts = [
        rich.to_csv(),
        orders.to_csv(index=False, sep=";", quotechar="'", quoting=1),
        "Sales\n\n" + dated.to_csv(index=False, sep="\t") + "Total\t\t18\t\t\n",
        ratings.to_csv(index=False, header=False, sep=" "),
        ratings.pivot_table("rating", "user", "item").to_csv(),
        rich.to_json(orient="records", lines=True),
        rich.to_json(indent=1),
        lists.to_json(orient="records"),
        "oats,figs,rye bread\ntofu,figs\noats\nfigs,oats\ntofu\n",
        "1 1 2 3 4 5\n2 3 4\n3 5 1 2\n4 2 3 1 5\n",
        "user_id:token\titem_id:token\tclass:token_seq\n1\t2\ta b\n2\t2\ta\n",
        "+1 1:0.5 3:2\n-1 2:1\n-1 1:1 2:1 # a comment\n",
        "@relation r\n@attribute user real\n@attribute item string\n@attribute c {'a',b}\n@data\n"
        "1,'x, y',a\n2,?,b\n{0 3, 1 z}\n",
    ]
    return [*map(str.encode, texts), rich.to_parquet(), lists.to_parquet(), book.getvalue()]


def damaged(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.8:  # within the archive, past its checksums
        source, result = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        chosen = rng.choice([*source.namelist(), *["xl/worksheets/sheet1.xml"] * 9])
        with zipfile.ZipFile(result, "w") as archive:
            for name in source.namelist():
                member = source.read(name)
                archive.writestr(name, damaged(member, rng) if name == chosen else member)
        return result.getvalue()
    for _ in range(rng.choice([1, 1, 1, 3])):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 2, 8, 40])
        before, part, after = content[:start], content[start:end], content[end:]
        token = rng.choice(TOKENS)
        content = rng.choice(
            [
                before + token + after,
                before + token + after,
                before + rng.randbytes(len(part)) + after,
                before + after,
                before,
                before + (part or token) * rng.choice([2, 50, 5_000]) + after,
                content.replace(part[:3], token) if part else content,
            ]
        )
    return content


def uses(path, rng):
    """The ways in which the file is read, with some options drawn at random."""

    def drawn(choices):
        return {name: rng.choice(own) for name, own in choices.items() if rng.random() < 0.05}

    reading = drawn(OPTIONS)
    columns = reading | drawn(COLUMN_OPTIONS)
    feedback = rng.choice(["ratings", "clicks", "events"])
    text = damaged(rng.choice([b"price<50", b"17850.0", b"[::1]:80", b"24h"]), rng).decode(
        "latin-1"
    )
    return json.dumps([columns, feedback, text[:200]]), {
        "train recommender": lambda: read_dataset(path, FitOptions(**columns)),
        "train classifier": lambda: load(path, ClassifierFit(**reading)),
        "record": lambda: [*EventFile(str(path), feedback, ColumnOptions(**columns))],
        "items put": lambda: items_to_put(path, {"price": "number"}, ReadOptions(**reading), None),
        "classify": lambda: [*QueryFile(path, MODEL, ReadOptions(**reading)).cells()],
        "--where": lambda: _condition(text, {"price": "number"}),
        "an id": lambda: plain_id(text),
        "an address": lambda: Address.parse(text),
        "--every": lambda: seconds(text),
    }


class Hang(BaseException):
    pass


def outcome(use):
    def interrupt(*_):
        raise Hang

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
    try:
        with warnings.catch_warnings(action="error"):
            use()
    except NearkinError:
        return "refused"
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frames[0], *(frame for frame in frames if "/nearkin" in frame.filename)][-1]
        return f"{type(error).__name__} at {ours.filename}:{ours.lineno}: {error!s:.100}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def main(cases=5_000, limit=300, seed=0):
    (folder := WORK / "fuzzing").mkdir(parents=True, exist_ok=True)
    path, contents = folder / f"last-{seed}", samples()  # it stays if the process is killed
    for content in contents:  # loads the libraries and the kernels
        path.write_bytes(content)
        for use in uses(path, random.Random(seed))[1].values():
            with suppress(NearkinError):
                use()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEMORY,) * 2)
    counts, faults, end = Counter(), {}, time.monotonic() + limit
    for number in takewhile(lambda _: time.monotonic() < end, range(cases)):
        rng = random.Random(f"{seed} {number}")
        content = damaged(rng.choice(contents), rng)
        path.write_bytes(damaged(gzip.compress(content), rng) if number % 50 == 0 else content)
        options, ways = uses(path, rng)
        for name, use in ways.items():
            result = outcome(use)
            counts[name, result if result in ("read", "refused") else "faults"] += 1
            if (
                result not in ("read", "refused")
                and (place := result.partition(": ")[0]) not in faults
            ):
                faults[place] = kept = folder / f"{seed}-{number}"
                kept.write_bytes(path.read_bytes())
                print(f"{kept}, {name}, {options}\n  {result}", flush=True)
    results = "read", "refused", "faults"
    print_table(["use", *results], [[name, *(counts[name, r] for r in results)] for name in ways])
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
