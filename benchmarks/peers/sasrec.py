"""Trains RecTools's SASRec with a full softmax, and prints its top-10 lists and its CPU time.

Arguments: a JSON file of each user's items, oldest first and without the test item, and the
model's settings as JSON. Each user's last item chooses the number of epochs. That model gives the
strict lists; a new one, trained as long on every item, gives the others and the time.
"""

import json
import logging
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule
from threadpoolctl import threadpool_limits

TOP = 10
CHECK_EVERY, PATIENCE, MAX_EPOCHS = 2, 10, 200  # all in epochs


class UnpaddedSoftmax(TransformerLightningModule):
    """RecTools's own loss, computed faster: it makes no logits for padding and transposes none."""

    def training_step(self, batch, batch_idx):
        items, real = self.torch_model.item_model.get_all_embeddings(), batch["y"] != 0
        states = self.torch_model.encode_sessions(batch, items)[real]
        return torch.nn.functional.cross_entropy(states @ items.T, batch["y"][real])


def dataset(sequences):
    rows = [(user, *pair) for user, items in enumerate(sequences) for pair in enumerate(items)]
    table = pd.DataFrame(rows, columns=[Columns.User, Columns.Datetime, Columns.Item])
    return Dataset.construct(table.assign(**{Columns.Weight: 1}))


def windows(sequences, length):
    """RecTools learns only a sequence's last `length` steps, so longer ones are cut into pieces."""
    return dataset(
        items[max(end - length - 1, 0) : end]
        for items in sequences
        for end in range(len(items), 1, -length)
    )


def new_model(settings, **more):
    torch.manual_seed(0)
    return SASRecModel(loss="softmax", lightning_module_type=UnpaddedSoftmax, **settings, **more)


def top_lists(model, histories):
    """Each user's best items, of those that are nowhere in their history."""
    users = histories.user_id_map.external_ids
    table = model.recommend(users, histories, TOP, filter_viewed=True)
    return table.pivot(index=Columns.User, columns=Columns.Rank, values=Columns.Item).to_numpy()


def stopped_early(sequences, settings):
    """The best number of epochs, the strict lists after them, and the validation nDCG by epoch."""
    earlier, answers = [items[:-1] for items in sequences], [items[-1:] for items in sequences]
    model, train = new_model(settings), windows(earlier, settings["session_max_len"])
    validation, test, curve = dataset(earlier), dataset(sequences), {}
    for epoch in range(CHECK_EVERY, MAX_EPOCHS + 1, CHECK_EVERY):
        model.fit_partial(train, CHECK_EVERY, CHECK_EVERY)
        hits = top_lists(model, validation) == answers
        curve[epoch] = np.mean(hits @ (1 / np.log2(np.arange(TOP) + 2)))
        print(f"SASRec, epoch {epoch}: validation nDCG {curve[epoch]:.4f}", file=sys.stderr)
        best = max(curve, key=curve.get)
        if best == epoch:
            lists = top_lists(model, test)
        elif epoch - best >= PATIENCE:
            break
    return best, lists, curve


def main(path, settings):
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    threadpool_limits(1)
    torch.set_num_threads(1)
    sequences = json.loads(path.read_text())
    epochs, strict, curve = stopped_early(sequences, settings)
    model = new_model(settings, epochs=epochs)
    train = windows(sequences, settings["session_max_len"])
    start = time.process_time()
    model.fit(train)
    seconds = time.process_time() - start
    result = {"lists": top_lists(model, dataset(sequences)).tolist(), "strict": strict.tolist()}
    print(json.dumps(result | {"seconds": seconds, "epochs": epochs, "validation": curve}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
