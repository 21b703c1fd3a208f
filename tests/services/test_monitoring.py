"""Real servers' metrics and `nearkin status`, and the alert rules and dashboard that read them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from sklearn.datasets import load_iris

from nearkin import Classifier, InvalidInput, Recommender
from nearkin_classifier.api.open_inference.open_inference_pb2 import ModelInferRequest
from tests.conftest import missing
from tests.load import channel
from tests.servers import eventually, nearkin, serve

FILES = Path(__file__).parents[2] / "deploy" / "monitoring"
METRICS = "--metrics", "127.0.0.1:0"
IRIS = load_iris().data
CALLS = "grpc_server_call_duration_seconds_count"


def samples(server):
    families = text_string_to_metric_families(server.metrics())
    return [sample for family in families for sample in family.samples]


def total(server, name, **labels):
    chosen = (each for each in samples(server) if labels.items() <= each.labels.items())
    return sum(each.value for each in chosen if each.name == name)


def status(service, *servers, flags=()):
    addresses = ",".join(server.address for server in servers)
    return nearkin("status", service, "--server", addresses, *flags).stdout


@pytest.fixture(scope="module")
def iris(iris_model):
    """Two workers have answered 600 rows with wider sepals, by every kind of call."""
    rows = np.tile(IRIS, (4, 1)) + np.array([0, 1, 0, 0])
    infer = ModelInferRequest(model_name="iris", raw_input_contents=[rows[:100].tobytes()])
    infer.inputs.add(name="rows", datatype="FP64", shape=[100, 4])
    with serve("classifier", iris_model, "--workers", 2, *METRICS) as server:
        for part in np.split(rows[100:], 20):
            with Classifier(server.address) as client:  # each connection picks a worker
                client.classify(part[0])
                client.classify_batch(part[1:])
                with pytest.raises(InvalidInput):
                    client.classify([1])
        with channel(server.address) as connection:
            call = connection.unary_unary("/inference.GRPCInferenceService/ModelInfer")
            call(infer.SerializeToString())
        eventually(lambda: total(server, "nearkin_classifier_answers_total") == 600)
        yield server


@pytest.fixture(scope="module")
def films(films_model, tmp_path_factory):
    """Two replicas. The first has served four lists, and the second recorded a rating from one."""
    folder = shutil.copytree(films_model, tmp_path_factory.mktemp("films") / "model")
    with serve("recommender", folder, *METRICS) as first, serve("recommender", folder) as second:
        with Recommender(first.address) as client:
            picks = client.recommend_batch(["1", "2", "3", "stranger"])[0]
        file = folder.parent / "ratings.csv"
        rows = f"1,{picks.items[0].id},5,{picks.id}\n2,1,4,\n3,1,4,made up\n"
        file.write_text("user,item,rating,recommendation_id\n" + rows)
        nearkin("record", "--file", file, "--server", second.address)
        eventually(lambda: total(first, "nearkin_recommender_lists_total") == 4)
        yield first, second


def test_the_figures_are_of_all_workers_and_outlive_them(iris):
    for worker in iris.workers():
        worker.kill()
    eventually(lambda: len(iris.events("loaded a model version")) == 4)
    method = {"grpc_method": "nearkin.v1.ClassifierService/Classify"}
    assert total(iris, CALLS, grpc_status="OK", **method) == 20
    assert total(iris, CALLS, grpc_status="INVALID_ARGUMENT", **method) == 20
    assert (total(iris, "nearkin_workers"), total(iris, "nearkin_model_version")) == (2, 1)
    assert total(iris, "nearkin_classifier_answers_total", version="v1", label="setosa") == 200
    assert total(iris, "nearkin_classifier_drifted_features") == 1

    shown = status("classifier", iris)
    assert re.search(r"answers +600 since .* outliers, .* unsure", shown)
    assert "setosa 33.3% (33.3% in training)" in shown
    assert re.search(r"drift +sepal_width has moved by 0.\d\d \(limit 0.\d\d\)\n", shown)
    report = json.loads(status("classifier", iris, iris, flags=["--json"]))["classifier"]
    traffic = report["overview"]["traffic"]
    assert traffic["row_count"] == 600  # though it was named twice
    assert [each["name"] for each in traffic["features"] if each["drifted"]] == ["sepal_width"]


def test_status_adds_up_the_replicas(films):
    shown = status("recommender", *films)
    assert re.search(r"lists +fallbacks +unknown users +rating rate\n", shown)
    assert re.search(r"v1 +home +4 +25.0% +25.0% +25.0%\n", shown)
    assert "unknown recommendation_id: 1" in shown
    assert re.search(r"live +ratings: 3\n", shown)
    assert re.search(r"of the catalog \([1-9]\d of 40\)", shown)


def dashboard_queries():
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", ())]


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        missing("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_passes_the_rules_the_dashboards_queries_and_the_metrics(iris, films, tmp_path):
    promtool("check", "config", FILES / "prometheus.yaml")
    promtool("test", "rules", FILES / "alerts.test.yaml")
    queries = [query.replace("$__rate_interval", "5m") for query in dashboard_queries()]
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules")
    for server in iris, films[0]:
        promtool("check", "metrics", text=server.metrics())


def test_the_rules_and_the_dashboard_ask_for_what_servers_export(iris, films):
    # Prometheus makes the first, and test_tls.py finds the second on a server with a certificate.
    exported = {"up": set(), "nearkin_certificate_expiry_timestamp_seconds": set()}
    for sample in samples(iris) + samples(films[0]):
        exported[sample.name] = set(sample.labels)
    groups = yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"]
    rules = {rule["alert"]: rule["expr"] for group in groups for rule in group["rules"]}
    for query in [*rules.values(), *dashboard_queries()]:
        names = set(re.findall(r"\b(?:up|nearkin_\w+|grpc_server_\w+)\b", query))
        assert set() < names <= exported.keys(), query
        lists = re.findall(r"\b(?:by|on) \((.*?)\)", query) + re.findall(r'(\w+)=~?"', query)
        labels = {"job"}.union(*(exported[name] for name in names))
        assert set(", ".join(lists).split(", ")) - {""} <= labels, query

    tests, manual = (
        (FILES / "alerts.test.yaml").read_text(),
        FILES.parents[1] / "docs/monitoring.md",
    )
    assert [alert for alert in rules if f"alertname: {alert}\n" not in tests] == []
    documented = set(re.findall(r"\w+", manual.read_text()))
    assert {*rules, *(name for name in exported if name.startswith("nearkin_"))} <= documented
