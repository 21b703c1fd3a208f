"""The release gate, through both services' training."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import Classifier, HeldBack, NotFound, Recommender
from nearkin_common.registry import Contents, ModelFolder
from nearkin_common.registry.folder import KEPT_VERSIONS
from tests.servers import nearkin, serve
from tests.training import train_classifier, train_recommender

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
COUNTS = "user,item,quantity\na,X,8\na,Y,1\nb,X,1\nb,Z,1\n"


def flowers(seed=0, rows=240):
    random = np.random.default_rng(seed)
    kind = np.arange(rows) % 3
    a, b, c = random.normal([kind * 3, kind * 0.5, kind * 0], 1).round(2)
    return pd.DataFrame({"a": a, "b": b, "c": c, "label": np.array(["x", "y", "z"])[kind]})


def tastes(seed=0, users=150):
    """Each user likes 12 of the 20 items of one of five kinds."""
    random = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"i{user % 5 * 20 + item}", random.choice([1, 4, 5, 5]))
        for user in range(users)
        for item in random.permutation(20)[:12]
    ]
    return pd.DataFrame(rows, columns=["user", "item", "rating"])


def shuffled(table, column):
    return table.assign(**{column: np.random.default_rng(0).permutation(table[column])})


def cause(train, *arguments, **options):
    """Why the version is held back, or "" if it becomes current."""
    try:
        train(*arguments, **options)
    except HeldBack as error:
        return error.metadata["cause"]
    return ""


@pytest.fixture(scope="module")
def flowers_model(tmp_path_factory):
    return train_classifier(flowers(), tmp_path_factory.mktemp("m"), **FIXED).path.parents[1]


FIXED = {"k": 5, "scale": "none", "metric": "euclidean", "weights": "uniform"}
NEW = flowers(1)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (NEW[:200], {}, ""),
        (NEW.assign(label=NEW.label.mask(NEW.index < 9, "w")), {}, ""),
        (NEW, {"ignore": "A"}, ""),
        (NEW, {"ignore": 1}, ""),
        (NEW, {"k": 150}, ""),
        (NEW[:100], {"k": 1}, "rows fell from 240 to 100"),
        (NEW.drop(columns="c"), {}, "features are gone: 'c'"),
        (NEW.drop(columns="c"), {"ignore": "b", "label": "label"}, "features are gone: 'c'"),
        (NEW.assign(d=NEW.c * 2), {}, "features are new, and required: 'd'"),
        (NEW[["b", "a", "c", "label"]], {}, "order of the features"),
        (NEW.assign(c=np.where(NEW.c > 0, "up", "down")), {}, "changed their kind: 'c'"),
        (NEW.replace("z", "y"), {}, "classes are gone: 'z'"),
        (shuffled(NEW, "label"), {}, "accuracy fell"),
    ],
)
def test_a_classifier(flowers_model, tmp_path, table, options, expected):
    folder = ModelFolder(shutil.copytree(flowers_model, tmp_path / "model"))
    found = cause(train_classifier, table, folder.path, **FIXED | options)
    assert expected in found
    assert folder.current_name() == ("v1" if expected else "v2")


def test_rare_classes_count_although_accuracy_hardly_falls(tmp_path):
    random = np.random.default_rng(0)
    rare = random.random(3000) < 0.03
    table = pd.DataFrame({"x": random.normal(rare * 4.0), "label": np.where(rare, "yes", "no")})
    train_classifier(table, tmp_path, **FIXED)
    assert "balanced" in cause(train_classifier, shuffled(table, "label"), tmp_path, **FIXED)


LATER = tastes(1)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (LATER[300:], {}, ""),
        (LATER, {"method": "cosine", "neighbors": 1}, ""),
        (LATER, {"feedback": "counts"}, ""),
        (LATER.replace({"rating": {1: 0.5}}), {}, ""),
        (LATER[:900], {"method": "cosine"}, "ratings fell from 1,800 to 900"),
        (LATER.assign(rating=LATER.rating * 2), {}, "rating scale changed from 1-5 to 2-10"),
        (LATER.replace({"rating": {1: 0}}), {}, "rating scale changed from 1-5 to 0-5"),
        (LATER.replace({"rating": {1: 2}}), {}, "rating scale changed from 1-5 to 2-5"),
        (LATER.drop(columns="rating"), {}, "feedback changed from ratings to clicks"),
        (shuffled(LATER, "item"), {}, "nDCG@10 fell"),
    ],
)
def test_a_recommender(tmp_path, table, options, expected):
    train_recommender(tastes(), tmp_path, tune=False)
    assert expected in cause(train_recommender, table, tmp_path, tune=False, **options)
    assert ModelFolder(tmp_path).current_name() == ("v1" if expected else "v2")


def test_the_cosine_method_is_validated_too(tmp_path):
    train_recommender(tastes(), tmp_path, method="cosine")
    assert "nDCG" in cause(train_recommender, shuffled(LATER, "item"), tmp_path, method="cosine")


def test_leaving_out_the_items_file_is_held_back_unless_forced(tmp_path):
    data, items, folder = tmp_path / "counts.csv", tmp_path / "shop.csv", tmp_path / "model"
    data.write_text(COUNTS)
    items.write_text("item,title,genres\nX,Mug,Home\nY,Tea,Food\nZ,Pot,Home\n")
    train_recommender(data, folder, items=items)
    with pytest.raises(HeldBack, match=r"v2 .* titles are gone; the genres .* promote") as raised:
        Recommender.train(data, folder)
    assert (raised.value.reason, raised.value.metadata["version"]) == ("HELD_BACK", "v2")
    with Recommender.train(data, folder, force=True) as shop:
        assert shop.info().model.version == "v3"


def test_forgetting_half_the_users_is_no_ground(tmp_path):
    (data := tmp_path / "counts.csv").write_text(COUNTS)
    with Recommender.train(data, tmp_path / "model") as shop:
        shop.forget("b")
    assert not cause(train_recommender, data, tmp_path / "model")


@pytest.mark.parametrize("kind", ["classifier", "recommender"])
def test_a_version_of_format_1_is_measured_against(tmp_path, kind):
    folder = shutil.copytree(FORMAT_1 / kind, tmp_path / kind)
    if kind == "classifier":
        assert "features are gone" in cause(train_classifier, flowers(), folder, **FIXED)
    else:
        assert "users fell" in cause(train_recommender, tastes(users=3), folder, tune=False)


def test_a_truncated_export_is_held_back_until_it_is_promoted(tmp_path):
    data, folder = tmp_path / "counts.csv", tmp_path / "model"
    data.write_text(COUNTS)
    train_recommender(data, folder)
    data.write_text(COUNTS[: COUNTS.index("b,")])
    said = nearkin("train", "recommender", data, "--out", folder, status=1).stderr
    assert f"nearkin promote {folder} v2" in said
    first, second = json.loads(nearkin("versions", folder, "--json").stdout)
    assert (first["state"], first["size"]) == ("current", {"ratings": 4, "users": 2})
    assert (second["state"], second["reason"] in said) == ("held back", True)
    assert "v2 is now" in nearkin("promote", folder).stdout
    assert not ModelFolder(folder).held_back()


def test_good_versions_outlast_any_number_of_held_ones(tmp_path):
    folder, contents = ModelFolder(tmp_path, "classifier"), Contents("test", {})
    folder.publish(contents)
    for _ in range(3 * KEPT_VERSIONS):
        folder.publish(contents, objection=lambda: "worse")
    assert (folder.current_name(), len(folder.version_names())) == ("v1", KEPT_VERSIONS + 1)
    folder.publish(contents)
    assert folder.roll_back().name == "v1"
    with pytest.raises(NotFound, match="not held back"):
        folder.promote()


def test_a_server_falls_back_past_a_held_version(flowers_model, tmp_path):
    folder = ModelFolder(shutil.copytree(flowers_model, tmp_path / "model"))
    contents = folder.current().load()
    folder.publish(contents, objection=lambda: "worse")
    (folder.publish(contents).path / "classes.json").unlink()
    with serve("classifier", folder.path) as server, Classifier(server.address) as client:
        assert client.info().model.version == "v1"
