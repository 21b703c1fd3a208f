"""What a model stores."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from nearkin.errors import DamagedModel
from nearkin_classifier.fitting import fit
from nearkin_classifier.storage import contents_of, load_model
from nearkin_common.registry import ModelFolder
from tests.training import read

FORMAT_1_NAMES = {
    3: {"tree-leaves", "tree-boxes", "tree-levels"},
    90: {"scan-points", "scan-rough", "scan-norms", "scan-unit", "scan-tiles"},
}


@pytest.fixture(scope="module", params=[(3, "whiten"), (90, "whiten"), (3, "guided")])
def model(request):
    random = np.random.default_rng(0)
    width, scale = request.param
    table = pd.DataFrame(random.random((300, width))).add_prefix("x")
    table = table.assign(x0=random.choice(["red", "NA"], 300), label=random.choice(["a", "b"], 300))
    dataset = read(table, k=3, scale=scale, metric="euclidean", weights="distance")
    return fit(dataset.examples, dataset.groups, dataset.fixed)


def test_a_loaded_model_answers_as_the_fitted_one(model, tmp_path):
    contents = contents_of(model, {})
    assert FORMAT_1_NAMES[len(model.examples.features)] <= set(contents.arrays)
    loaded = load_model(ModelFolder(tmp_path, "classifier").publish(contents))
    assert loaded.examples.features == model.examples.features
    queries = model.examples.rows[:50].copy()
    queries[:, 1:] += np.linspace(0, 2, 50)[:, None]
    ours, theirs = (each.classify(queries, explain=True, coverage=0.9) for each in (loaded, model))
    np.testing.assert_allclose(ours.probabilities, theirs.probabilities, rtol=1e-12)
    for name in "labels", "concerns", "plausible":
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_allclose(ours.neighbors, theirs.neighbors, rtol=1e-12)


def test_a_missing_name_is_damage(model, tmp_path):
    contents = contents_of(model, {})
    for kind in "arrays", "texts", "parameters", "details":
        whole = getattr(contents, kind)
        for name in set(whole) - ({"rows", "classes"} if kind == "details" else {"left-out"}):
            rest = {key: value for key, value in whole.items() if key != name}
            folder = ModelFolder(tmp_path / name, "classifier")
            version = folder.publish(dataclasses.replace(contents, **{kind: rest}))
            with pytest.raises(DamagedModel, match=name.removeprefix("unguided-")):
                load_model(version)
