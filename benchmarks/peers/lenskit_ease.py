"""Times LensKit's EASE.

Arguments: a folder with `ratings.npz`, the ridge, the solver and the runs.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lenskit.data import from_interactions_df
from lenskit.knn.ease import EASEScorer
from scipy.sparse import load_npz

from benchmarks.memory import best_time_and_memory


def main(folder, ridge, solver, runs):
    os.environ["LK_EASE_SOLVER"] = solver
    users, items = load_npz(folder / "ratings.npz").nonzero()
    data = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items}))
    data.interactions()

    def fit():
        model = EASEScorer(regularization=ridge)
        model.train(data)
        return model

    seconds, peak, model = best_time_and_memory(fit, runs)
    np.save(folder / "weights.npy", model.weights[::100])
    print(json.dumps([seconds, peak]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
