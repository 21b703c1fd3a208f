"""Free text: accuracy on Banking77's own split, beside scikit-learn's usual classifiers.

`embeddings` adds all-MiniLM-L6-v2. `validation` tests on a quarter of the training file instead,
which is where settings are chosen. `alone` leaves the peers out.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import WORK, best_time, duration, print_table, real_data, run_peer
from nearkin.classifier.options import ClassifierOptions
from nearkin_classifier.approximation import with_graph
from nearkin_classifier.data.dataset import load
from nearkin_classifier.encoders.sentences import SentenceModel
from nearkin_classifier.fitting import fit

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


def with_embeddings(examples):
    """As `--embedding-model` reads them, but from a cache after the first run."""
    [feature], model = examples.features, SentenceModel.open(EMBEDDING_MODEL)
    cache = WORK / f"banking77-{len(feature.texts)}.npy"
    if not cache.exists():
        WORK.mkdir(exist_ok=True)
        np.save(cache, model.embed_all(feature.texts))
    feature = replace(feature, sentences=model, embeddings=np.load(cache))
    return replace(examples, features=[feature])


def main(*words):
    if not (folder := real_data("banking77")):
        sys.exit("set NEARKIN_TEST_DATA to the folder that holds banking77")
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    table = pd.concat([train, test], ignore_index=True)
    dataset = load(table, ClassifierOptions())
    examples = with_embeddings(dataset.examples) if "embeddings" in words else dataset.examples
    is_test = np.arange(len(table)) >= len(train)
    if "validation" in words:
        examples = examples.take(np.arange(len(train)))
        is_test = np.random.default_rng(0).random(len(train)) < 0.25

    known, start = np.flatnonzero(~is_test), time.process_time()
    model = with_graph(fit(examples.take(known), dataset.groups[known], dataset.fixed))
    seconds, tested = time.process_time() - start, examples.take(np.flatnonzero(is_test))
    results = {
        "Nearkin": np.mean(model.classify(model.examples.rows_of(tested)).labels == tested.labels)
    }
    texts = table.text.to_numpy(str)[: len(examples)]
    some = texts[is_test][::10].tolist()
    elapsed, _ = best_time(lambda: [model.classify(model.schema.row([text])) for text in some])
    print(
        f"{model.settings}, {type(model.index).__name__}; fitted in {duration(seconds)} of CPU; "
        f"one text takes {duration(elapsed / len(some))}"
    )
    if "alone" not in words:
        case = {"texts": texts, "labels": examples.labels, "is_test": is_test}
        if (embeddings := examples.features[0].embeddings) is not None:
            case["embeddings"] = embeddings[examples.rows[:, 0].astype(int)]
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(Path(scratch, "case.npz"), **case)
            results |= run_peer("neighbors", "text_classifiers", Path(scratch, "case.npz"))
    print_table(["", "accuracy"], [[who, f"{share:.2%}"] for who, share in results.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
