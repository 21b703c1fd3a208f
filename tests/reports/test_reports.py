"""Both reports, in a browser of a phone's size."""

import json

import numpy as np
import pandas as pd
import pytest

from nearkin_classifier import cli as classifier
from nearkin_recommender.cli import models as recommender
from tests.classifier.test_commands import run
from tests.recommender.helpers import random_frame

QUICK = "-k", 5, "--scale", "standard", "--metric", "euclidean", "--splits", 3

# What a reader would have to scroll sideways for, or could not make out.
UNREADABLE = """
const shown = (css) => [...document.querySelectorAll(css)].filter((e) => e.checkVisibility());
return [
  ...shown(".scroll, td, th, .figure").filter((e) => e.scrollWidth > e.clientWidth + 1),
  ...shown("svg text").filter((e) => parseFloat(e.style.fontSize) * e.getScreenCTM().a < 9
    && e.getBoundingClientRect().height < 10),
].map((e) => e.textContent.trim().slice(0, 80))"""


@pytest.fixture
def report(tab, tmp_path):
    """Evaluates a table, opens its report, and gives what the command printed."""

    def report(commands, table, *options):
        table.to_csv(file := tmp_path / "table.csv", index=False)
        printed = run(commands.evaluate, file, "--report", tmp_path / "r.html", *options).stdout
        tab.open((tmp_path / "r.html").as_uri())
        assert tab.run(UNREADABLE) == []
        return printed

    return report


def clusters(names, each, spread=1.0):
    random = np.random.default_rng(0)
    codes = np.arange(len(names) * each) % len(names)
    rows = random.normal(0, 4, (len(names), 4))[codes] + random.normal(0, spread, (len(codes), 4))
    return pd.DataFrame(rows.round(2)).add_prefix("x").assign(label=np.array(names)[codes])


def test_a_model_of_noise_is_not_said_to_beat_its_baseline(tab, report):
    printed = report(classifier, clusters(["stay"] * 3 + ["go"], 100, spread=1_000), *QUICK)
    verdict = "The model loses to always answering 'stay', the most frequent class."
    tab.expect(".verdict.loss strong", [verdict])
    assert tab.in_view(".verdict")
    assert printed.startswith(verdict)
    assert tab.texts(".verdict p") == printed.splitlines()[1:3]
    tab.expect(".figure", "AUC 0.")


def test_the_recommenders_report_opens_with_a_verdict_and_explains_ndcg(tab, report):
    printed = report(recommender, random_frame(users=100), "--no-tune", "--split", "all")
    assert printed.startswith("The recommender cannot be told from the best baseline")
    assert tab.texts(".verdict > *") == printed.split("\n\n")[0].splitlines()
    assert tab.in_view(".verdict")
    tab.expect(".verdict p", "(95% interval -0.")
    assert tab.texts("section")[0].startswith("nDCG@10 How near the top")
    tab.expect(".estimates th", "calendar")


@pytest.mark.parametrize("count", [7, 26, 77])
def test_many_classes_stay_readable(tab, report, count):
    names = [f"card_payment_wrong_exchange_rate_{number}" for number in range(count)]
    report(classifier, clusters(names, 12), *QUICK)
    tab.expect(".verdict.win", "The model beats always answering")
    tab.expect(".classes tbody tr", count)
    tab.expect(".matrix td", 49 if count == 7 else 0)
    tab.resize(1280, 800)
    tab.expect(".matrix td", count**2 if count <= 26 else 0)
    assert tab.run(UNREADABLE) == []


def test_all_planted_labels_are_listed_by_id(tab, report):
    table = clusters(["low", "mid", "top"], 300, spread=0.5).assign(income=5_007_200)
    table.insert(0, "customer", [f"C-{900 - number}" for number in table.index])
    planted = table.index[::23]
    table.loc[planted, "label"] = table.label[planted + 1].to_numpy()
    figures = json.loads(
        report(classifier, table, "--id-column", "customer", "--splits", 1, "--json")
    )
    tab.expect("h2", "Likely mislabelled rows: 40")
    tab.click("summary", "The other 10")
    ids = [row["id"] for row in figures["mislabelled"]]
    assert sorted(ids) == sorted(table.customer[planted])
    tab.expect(".suspects .id", ids)
    tab.expect(".values", "income 5007200")
    tab.expect(".settings", f"k={figures['served_settings']['k']},")
    assert tab.run(UNREADABLE) == []
