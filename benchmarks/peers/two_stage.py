"""The usual two-stage recommender: implicit's item k-NN finds candidates, and LightGBM ranks them.

It is built for speed: each user's row is ready, and the ranker has 100 trees on six features.
"""

import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

from benchmarks.harness import WORK

CANDIDATES, HELD_OUT = 100, 5


class TwoStage:
    def __init__(self, folder):
        ratings = pd.read_csv(Path(folder, "ratings.csv")).sort_values("timestamp")
        ratings["user"], user_ids = pd.factorize(ratings.userId)
        ratings["item"], item_ids = pd.factorize(ratings.movieId)
        titles = pd.read_csv(Path(folder, "movies.csv"), index_col="movieId").title
        self.names = [*zip(item_ids.astype(str), titles[item_ids], strict=True)]
        self.users = {str(user_id): user for user, user_id in enumerate(user_ids)}

        last = ratings.groupby("user").tail(HELD_OUT)
        self._fit_candidates(ratings.drop(last.index))
        found = [self._candidates(user) for user in range(len(user_ids))]
        wanted = last.groupby("user").item.agg(list)
        labels = [np.isin(items, wanted[user]) for user, (items, _) in enumerate(found)]
        features = np.vstack([features for _, features in found])
        data = lightgbm.Dataset(features, np.concatenate(labels), group=[*map(len, labels)])
        self.ranker = lightgbm.train({"objective": "lambdarank", "verbose": -1, "n_jobs": 1}, data)
        self._fit_candidates(ratings)

    @classmethod
    def cached(cls, folder):
        if not (file := WORK / "two-stage.pickle").exists():
            file.write_bytes(pickle.dumps(cls(folder)))
        return pickle.loads(file.read_bytes())

    def top(self, user_id, n=10):
        items, features = self._candidates(self.users[user_id])
        scores = self.ranker.predict(features, num_threads=1)
        best = np.argsort(-scores)[:n]
        pairs = zip(items[best].tolist(), scores[best].tolist(), strict=True)
        return [(*self.names[item], score) for item, score in pairs]

    def _fit_candidates(self, ratings):
        shape = len(self.users), len(self.names)
        matrix = csr_matrix((ratings.rating, (ratings.user, ratings.item)), shape)
        self.neighbors = CosineRecommender(K=20, num_threads=1)
        self.neighbors.fit(matrix, show_progress=False)
        self.rows = [*matrix]
        by_item = ratings.groupby("item").agg(
            {"user": "size", "rating": "mean", "timestamp": "max"}
        )
        self.item_features = by_item.reindex(range(shape[1])).to_numpy()

    def _candidates(self, user):
        items, scores = self.neighbors.recommend(user, self.rows[user], N=CANDIDATES)
        features = np.empty((len(items), 6))
        features[:, 0], features[:, 1] = scores, np.arange(len(items))
        features[:, 2], features[:, 3:] = self.rows[user].nnz, self.item_features[items]
        return items, features
