"""nDCG@10 on two real shops: next orders and carts, and what views add to purchases.

Online Retail keeps its lines with a customer and a positive quantity. A model is trained on those
before a date, with no options, and tested on the next 14 days. Give dates to run only those.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import print_table, real_data
from nearkin.recommender.options import FitOptions
from nearkin_common.verdict import estimate
from nearkin_recommender.data.events import Events
from nearkin_recommender.data.orders import is_purchase
from nearkin_recommender.data.readers.survey import read_dataset
from nearkin_recommender.evaluation import protocol
from nearkin_recommender.training import holdout

DATES = ["2011-06-01", "2011-09-01", "2011-11-01", "2011-11-21"]
RULES = {protocol.NEXT_ORDER: "bought before", protocol.CART: "cosine over orders"}


def read_events(name):
    dataset = read_dataset(real_data(name), FitOptions())
    return dataset, Events.stacked(dataset.timelines().collect())


def order_rows(dates):
    dataset, events = read_events("online-retail")
    purchases = events.where(is_purchase(events))
    for date in dates:
        train, splits = protocol.Round.at_date(purchases, int(pd.Timestamp(date).timestamp()), True)
        tasks = protocol.Round(train, {task: splits[task] for task in RULES})
        outcomes, model = protocol.compare(dataset, tasks, FitOptions())
        for task, rule in RULES.items():
            ours, popular, theirs = (
                outcomes[task][method].ndcg for method in ("blend", "recent popularity", rule)
            )
            figures = (f"{each.mean():.3f}" for each in (ours, popular, theirs))
            lead = estimate(ours - theirs)
            yield date, task, len(ours), *figures, lead, model.parameters["ranker"]


def event_rows():
    """A fifth of each buyer's purchases is held out, and at least one. All models are judged on
    the buyers who have another, so that each knows them."""
    dataset, events = read_events("retailrocket")
    split = holdout.at_random(events)
    purchases = split.train.where(is_purchase(split.train))
    tested = split.test.where(purchases.lengths[split.test.users] > 0)
    # A held-out item's own views and carts would give it away, so they are also tried without.
    pairs = [each.users.astype(np.int64) << 32 | each.items for each in (split.train, split.test)]
    trainings = {
        "purchases alone": purchases,
        "all events": split.train,
        "all but those with the held-out items": split.train.where(~np.isin(*pairs)),
    }
    alone = None
    for name, train in trainings.items():
        task = protocol.Round.of("", holdout.Split(train, tested))
        ndcg = protocol.compare(dataset, task, FitOptions())[0][""]["blend"].ndcg
        alone = ndcg if alone is None else alone
        yield name, len(ndcg), estimate(ndcg), "" if ndcg is alone else estimate(ndcg - alone)


def main(dates):
    if real_data("") is None:
        print("The shops need the real data sets: set NEARKIN_TEST_DATA.")
        return
    columns = ["date", "task", "lists", "Nearkin", "recent popularity", "simple rule"]
    print_table([*columns, "lead over the rule", "ranker"], order_rows(dates or DATES))
    if not dates:
        print_table(["trained on", "buyers", "nDCG@10", "gain"], event_rows())


if __name__ == "__main__":
    main(sys.argv[1:])
