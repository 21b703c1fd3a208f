"""Free text. A cell holds the index of a training text, or the digest of any other.

A text's coordinates have two parts. One holds a linear SVM's score for each class, which draws the
texts of a class together. The other knows no labels, so it can place a class that training never
saw: a truncated SVD of the text's TF-IDF, or its sentence embedding.
"""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin_classifier.encoders.base import Column, EmbeddedFeature, Value, as_text, is_absent
from nearkin_classifier.encoders.category import unseen
from nearkin_classifier.encoders.sentences import SentenceModel
from nearkin_classifier.encoders.tfidf import MAX_CHARACTERS, TfIdf
from nearkin_common.arrays import Doubles, Floats, Ints, Longs
from nearkin_common.kernels import one_blas_thread

if TYPE_CHECKING:
    from nearkin_common.tables import Table

_RANK = 256  # of the SVD
_UNGUIDED_SHARE = 1 / 3  # of the squared length; fitted on the training file of Banking77
_FOLDS = 5
_SENTENCE_BATCH = 256  # a few seconds of the longest texts
_SCORED_CLASSES = 256  # the largest ones
_FITTED_CHARACTERS = 5_000_000  # of a larger column, a sample is fitted
_PROSE_WORDS, _MANY_TEXTS, _FEW_ROWS = 3, 1_000, 20
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|(?<!\S)\W?[^\W\d_]")  # or two ideographs


@dataclass(frozen=True, eq=False)
class TextFeature(EmbeddedFeature):
    kind, expects = "free text", "a text"

    texts: Sequence[str]  # the column's distinct texts
    sentences: SentenceModel | None = None
    embeddings: Floats | None = None  # of `texts`, kept while training
    tfidf: TfIdf | None = None  # None until it is fitted, as are the rest
    weights: Floats | None = None  # (terms + embedding, scores + SVD)
    biases: Floats | None = None  # of the scores

    @classmethod
    def read(cls, table: "Table", position: int) -> Column:
        codes, texts = table.codes(position)
        cells = np.array([*(np.nan if is_absent(t) else i for i, t in enumerate(texts)), np.nan])
        values = cells[codes]
        return Column(cls(table.names[position], bool(np.isnan(values).any()), texts), values)

    def with_sentences(self, model: SentenceModel) -> Self:
        return replace(self, sentences=model, embeddings=model.embed_all(self.texts))

    def with_texts(self, texts: Sequence[str]) -> Self:
        """The feature of a column with other texts, before it is fitted."""
        feature = type(self)(self.name, self.may_be_missing, texts)
        if not self.sentences:
            return feature
        known = (
            {} if self.embeddings is None else dict(zip(self.texts, self.embeddings, strict=True))
        )
        if new := [text for text in texts if text not in known]:
            known |= zip(new, self.sentences.embed_all(new), strict=True)
        embeddings = np.array([known[text] for text in texts], np.float32)
        return replace(feature, sentences=self.sentences, embeddings=embeddings)

    @property
    def width(self) -> int:
        if self.weights is None:
            return 0
        return len(self.weights.T) + 1 + (self.sentences.dimensions if self.sentences else 0)

    @property
    def max_batch_rows(self) -> int:
        return _SENTENCE_BATCH if self.sentences else super().max_batch_rows

    def encode(self, value: Value) -> float:
        if isinstance(value, np.ndarray):
            raise ValueError(value)
        return math.nan if is_absent(value) else unseen(as_text(value))

    def decode(self, number: float) -> str | None:
        return self.texts[int(number)][:MAX_CHARACTERS] if number >= 0 else None

    def embed(self, values: Sequence[Value], cells: Doubles) -> Doubles:
        coordinates = np.zeros((len(values), self.width))
        for row in np.flatnonzero(~np.isnan(cells)).tolist():
            text = as_text(values[row])
            embedding = self.sentences.embed(text) if self.sentences else None
            coordinates[row] = self._place(text, embedding)
        return coordinates

    def embed_column(self, column: Column) -> Doubles:
        coordinates = np.zeros((len(column.values), self.width))
        for row in np.flatnonzero(~np.isnan(column.values)).tolist():
            code = int(column.values[row])
            embedding = None if self.embeddings is None else self.embeddings[code]
            coordinates[row] = self._place(self.texts[code], embedding)
        return coordinates

    def fit(self, column: Column, labels: Ints, groups: Longs) -> tuple[Self, Doubles]:
        """Each row gets the scores of an SVM that did not see it, and a query those of their mean.

        Training rows thus lie as new ones will, and validation among them is not flattered.
        """
        from scipy import sparse
        from sklearn.utils.extmath import randomized_svd

        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(column.values)))
        codes = column.values[rows].astype(np.int64)
        sizes = np.cumsum([min(len(self.texts[code]), MAX_CHARACTERS) for code in codes])
        count = int(np.searchsorted(sizes, _FITTED_CHARACTERS))
        if not count:
            return self, np.zeros((len(labels), 0))
        rows, others, codes = rows[:count], rows[count:], codes[:count]
        texts = [self.texts[code] for code in codes]
        tfidf = TfIdf.fit(texts)
        inputs: Any = tfidf.matrix(texts)
        if self.embeddings is None:
            rank = min(_RANK, *inputs.shape)
            with one_blas_thread():
                basis = randomized_svd(inputs, rank, n_iter=2, random_state=0)[2].T
            unguided = inputs @ basis
        else:
            unguided = self.embeddings[codes]
            inputs = sparse.hstack([inputs, sparse.csr_array(unguided)], format="csr")
            basis = np.empty((inputs.shape[1], 0), np.float32)
        weights, biases, scores = _cross_fit(inputs, labels[rows], groups[rows])
        weights = np.ascontiguousarray(np.hstack([weights, basis]), np.float32)
        feature = replace(self, tfidf=tfidf, weights=weights, biases=biases)

        coordinates = np.zeros((len(labels), feature.width))
        coordinates[rows] = _joined(scores, unguided)
        coordinates[others] = feature.embed_column(Column(self, column.values[others]))
        return feature, coordinates

    def stored(self) -> dict[str, Any]:
        own: dict[str, Any] = {"texts": list(self.texts), "is_fitted": self.tfidf is not None}
        if self.tfidf:
            own |= {"terms": list(self.tfidf.terms), "idf": self.tfidf.idf}
            own |= {"weights": self.weights, "biases": self.biases}
        sentences = self.sentences.stored() if self.sentences else {"embedding_model": None}
        return super().stored() | own | sentences

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        sentences = SentenceModel.load(stored) if stored["embedding_model"] else None
        feature = cls(stored["name"], stored["may_be_missing"], stored["texts"], sentences)
        if not stored["is_fitted"]:
            return feature
        tfidf = TfIdf(stored["terms"], stored["idf"])
        return replace(feature, tfidf=tfidf, weights=stored["weights"], biases=stored["biases"])

    def _place(self, text: str, embedding: Floats | None) -> Floats:
        if self.tfidf is None or self.weights is None or self.biases is None:
            return np.zeros(0, np.float32)
        terms, weights = self.tfidf.weigh(text)
        outputs, count = weights @ self.weights[terms], len(self.biases)
        if embedding is None:
            return _joined(outputs[:count] + self.biases, outputs[count:])
        return _joined(
            outputs + embedding @ self.weights[-len(embedding) :] + self.biases, embedding
        )


def is_prose(texts: Sequence[str], rows: int) -> bool:
    """Whether a column's distinct `texts`, which fill `rows` cells, are not categories or names."""
    if len(texts) <= min(_MANY_TEXTS, rows * (0.5 if rows >= _FEW_ROWS else 0.9)):
        return False
    some = texts[:: len(texts) // 200 + 1]
    return sum(len(_WORD.findall(text[:200])) for text in some) >= _PROSE_WORDS * len(some)


def _joined(scores: Floats, unguided: Floats) -> Floats:
    """The two parts, at unit length together. A score under -1, the SVM's margin, counts as none.

    A constant stands beside the scores, for "none of these". Without it, the faint scores of a text
    from a new class would be scaled up, and put it among the texts of an old one.
    """
    guided = np.maximum(scores + 1, 0)
    guided = np.concatenate([guided, np.ones((*scores.shape[:-1], 1), np.float32)], axis=-1)
    parts = _scaled(guided, 1 - _UNGUIDED_SHARE), _scaled(unguided, _UNGUIDED_SHARE)
    return np.concatenate(parts, axis=-1)


def _scaled(vectors: Floats, squared_length: float) -> Floats:
    lengths = np.sqrt(np.vecdot(vectors, vectors) / squared_length + 1e-20)
    return np.asarray(vectors / lengths[..., None])


def _cross_fit(inputs: Any, labels: Ints, groups: Longs) -> tuple[Floats, Floats, Floats]:
    """The mean weights and biases of an SVM for each fold, and each row's out-of-fold scores."""
    from sklearn.svm import LinearSVC

    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _SCORED_CLASSES)]
    count = len(largest)
    targets = np.full(len(sizes), count)  # the smaller classes stand together, and get no score
    targets[largest] = np.arange(count)
    targets = targets[labels]

    # Dealing the groups out in order of class gives each fold its share of a rare one.
    _, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
    folds = np.lexsort((firsts, labels[firsts])).argsort()[which] % _FOLDS
    fold_count = folds.max() + 1
    mean = np.zeros((inputs.shape[1] + 1, count), np.float32)
    scores = np.zeros((len(labels), count), np.float32)
    for fold in range(fold_count):
        seen = folds != fold
        model = np.zeros((len(mean), count + 1), np.float32)  # its last row holds the biases
        model[-1] = -1
        if len(np.unique(targets[seen])) > 1:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                svm = LinearSVC(dual=True, tol=0.1, random_state=0).fit(inputs[seen], targets[seen])
            planes = np.vstack([svm.coef_.T, svm.intercept_])
            model[:, svm.classes_] = planes * [-1, 1] if len(svm.classes_) == 2 else planes
        scores[~seen] = inputs[~seen] @ model[:-1, :count] + model[-1, :count]
        mean += model[:, :count] / fold_count
    return mean[:-1], mean[-1].copy(), scores
