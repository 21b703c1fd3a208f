"""scikit-learn's usual classifiers of text, each tuned on a fifth of the training rows."""

import json
import sys

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

NEIGHBORS = KNeighborsClassifier(metric="cosine", weights="distance"), {"n_neighbors": [1, 5, 15]}
SVM = LinearSVC(dual=True, tol=0.01, random_state=0), {"C": [0.5, 1, 2]}
LOGISTIC = LogisticRegression(max_iter=500), {"C": [10, 30, 100]}

if __name__ == "__main__":
    case = np.load(sys.argv[1])
    labels, is_test = case["labels"], case["is_test"]
    if "embeddings" in case:
        inputs = case["embeddings"]
        peers = {"k-NN on the embeddings": NEIGHBORS, "logistic regression on them": LOGISTIC}
    else:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        tfidf = make_union(words, pieces).fit(case["texts"][~is_test])
        inputs = normalize(tfidf.transform(case["texts"]))
        peers = {"k-NN on TF-IDF": NEIGHBORS, "linear SVM on TF-IDF": SVM}
    split = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    results = {
        name: GridSearchCV(*peer, cv=split)
        .fit(inputs[~is_test], labels[~is_test])
        .score(inputs[is_test], labels[is_test])
        for name, peer in peers.items()
    }
    print(json.dumps(results))
