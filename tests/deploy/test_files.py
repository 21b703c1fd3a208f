"""The Dockerfile, the compose file and the manifests fit the product, and keep safe defaults."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
import typer
import yaml

from nearkin import Classifier
from nearkin.addresses import Address
from nearkin.cli.main import SECTIONS, _build_app
from nearkin.errors import Unauthenticated
from nearkin_common.registry import Contents, ModelFolder
from tests.servers import free_address, serve

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy" / "kubernetes"
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
BUILT = {name: service for name, service in SERVICES.items() if "build" in service}
KUSTOMIZATION = yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())
RESOURCES = [
    resource
    for file in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((KUBERNETES / file).read_text())
]
PODS = {
    resource["metadata"]["name"]: spec.get("jobTemplate", resource)["spec"]["template"]
    for resource in RESOURCES
    if {"template", "jobTemplate"} & set(spec := resource.get("spec", {}))
}
CONTAINERS = {
    name if name != "training" else f"{each['name']} training": each
    for name, pod in PODS.items()
    for each in pod["spec"]["containers"]
}
OURS = {name: each for name, each in CONTAINERS.items() if each["image"] == "nearkin"}

NOT_OPTIONS = {"NEARKIN_HOME"}
COMPOSES_OWN = {"NEARKIN_DATA"}


def find_command(words):
    """The command that `nearkin WORDS` runs, and the words that are left for it."""
    command = typer.main.get_command(_build_app(words))
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parsed(words):
    command, rest = find_command(words)
    return command.make_context("nearkin", rest).params


@pytest.mark.parametrize("name", BUILT)
def test_a_compose_service_runs_a_command_that_listens_on_its_port(name):
    service = BUILT[name]
    if listen := parsed(service["command"]).get("listen"):
        port = Address.parse(listen).port
        assert f"127.0.0.1:{port}" in service["healthcheck"]["test"][-1]
        assert all(each.endswith(f":{port}") for each in service.get("ports", []))


@pytest.mark.parametrize("name", OURS)
def test_a_pod_runs_a_command_that_listens_where_its_probes_and_service_look(name):
    container = OURS[name]
    if listen := parsed(container["args"]).get("listen"):
        port = Address.parse(listen).port
        for probe in container["readinessProbe"], container["livenessProbe"]:
            assert (probe.get("grpc") or probe["httpGet"])["port"] == port
        (service,) = (
            r for r in RESOURCES if (r["kind"], r["metadata"]["name"]) == ("Service", name)
        )
        assert service["spec"]["selector"] == PODS[name]["metadata"]["labels"]
        assert service["spec"]["ports"][0]["port"] == port


def test_the_training_jobs_retrain_the_folder_that_the_replicas_serve():
    jobs = [
        (SERVICES["retrainer"]["command"], SERVICES["replica"]["command"]),
        (SERVICES["trainer"]["command"], SERVICES["replica"]["command"]),
        (OURS["recommender training"]["args"], OURS["recommender"]["args"]),
        (OURS["classifier training"]["args"], OURS["classifier"]["args"]),
    ]
    for training, serving in jobs:
        assert str(parsed(training)["folder"]) == parsed(serving)["model"]
        assert parsed(training)["ratings"] or parsed(training)["table"]  # for the first run


def test_training_can_write_to_a_volume_that_belongs_to_root():
    if os.geteuid():
        pytest.skip("it needs root")
    (step,) = PODS["training"]["spec"]["initContainers"]
    program, *folders = step["command"]
    assert set(folders) == {each["args"][1] for name, each in OURS.items() if "training" in name}
    with tempfile.TemporaryDirectory() as volume:
        Path(volume).chmod(0o755)
        folders = [Path(volume, Path(folder).name) for folder in folders]
        write = ["touch", *(folder / "model" for folder in folders)]
        assert subprocess.run(["mkdir", *folders], user=10001, capture_output=True).returncode
        for _ in range(2):
            subprocess.run([ROOT / "deploy" / "image" / program, *folders], check=True)
            subprocess.run(write, user=10001, check=True)


def test_a_checkout_on_windows_has_the_same_scripts(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no checkout")
    files = ["Dockerfile", "Makefile", "deploy/nginx.conf", "examples/grpcurl.sh"]
    files += [file.relative_to(ROOT) for file in (ROOT / "deploy" / "image").iterdir()]
    git = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/"]
    subprocess.run([*git, *files], cwd=ROOT, check=True)
    assert not [file for file in files if b"\r" in (tmp_path / file).read_bytes()]


def test_no_page_needs_a_recent_curl():
    """Its --json came with 7.82, and Ubuntu 22.04 has 7.81."""
    files = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "client").rglob("*.js")]
    files += [*(ROOT / "examples").glob("*.*"), *(ROOT / "examples").glob("*/*.md")]
    assert not [file for file in files if re.search(r"--json ['\"$@]", file.read_text())]


def test_the_retrainer_is_healthy_once_there_is_a_version(tmp_path):
    _, *check, pointer = SERVICES["retrainer"]["healthcheck"]["test"]
    command = [*check, tmp_path / Path(pointer).name]
    assert subprocess.run(command, capture_output=True).returncode
    ModelFolder(tmp_path, "recommender").publish(Contents("test", {}))
    assert not subprocess.run(command).returncode


def test_every_variable_is_one_that_the_product_reads():
    commands = [c.words.split() for section in SECTIONS.values() for c in section if c.function]
    read = {option.envvar for words in commands for option in find_command(words)[0].params}
    files = [ROOT / "Dockerfile", ROOT / "docker-compose.yml", *KUBERNETES.iterdir()]
    used = {name for file in files for name in re.findall(r"NEARKIN_\w+", file.read_text())}
    assert used - read == NOT_OPTIONS | COMPOSES_OWN


def test_the_image_is_built_from_all_packages_and_from_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = re.search(r"ARG EXTRAS=(.+)", DOCKERFILE)[1].split(",")
    assert set(extras) <= set(project["project"]["optional-dependencies"])
    included = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert all((ROOT / path).exists() for path in included)
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {package.split("/")[0] for package in packages} <= set(included)


def test_compose_publishes_on_loopback_alone_and_runs_nothing_as_root():
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)
    for name, service in SERVICES.items():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert service.get("user", "image's" if name in BUILT else "root") not in ("root", "0")
        assert service["read_only"]


def test_only_compose_lets_a_server_run_without_a_token():
    for text in DOCKERFILE, *(file.read_text() for file in KUBERNETES.iterdir()):
        assert not re.search("allow.unauthenticated", text, re.IGNORECASE)


def test_pods_have_limits_and_take_secrets_from_a_secret_that_is_not_committed():
    assert "secretGenerator" not in KUSTOMIZATION
    assert "Secret" not in {resource["kind"] for resource in RESOURCES}
    for container in CONTAINERS.values():
        assert set(container["resources"]["limits"]) == {"cpu", "memory"}
        for variable in container["env"]:
            if re.search("TOKEN|PASSWORD", variable["name"]):
                assert "secretKeyRef" in variable["valueFrom"]


@pytest.mark.parametrize("token", ["", "a-token"])
def test_composes_variables_require_a_token_exactly_when_one_is_set(token):
    """Compose passes a variable that is not set as an empty one."""
    given = SERVICES["classifier"]["environment"]
    defaults = {name: re.sub(r"\$\{\w+:-(.*)\}", r"\1", value) for name, value in given.items()}
    with serve("classifier", env=defaults | {"NEARKIN_TOKEN": token}) as server:
        assert health(server.address) == 0
        with Classifier(server.address, token=token) as client:
            assert client.info().model.source == "iris"
        refused = pytest.raises(Unauthenticated) if token else nullcontext()
        with Classifier(server.address) as stranger, refused:
            stranger.info()


def test_the_health_check_fails_without_a_server():
    assert health(free_address()) == 1


def health(address, env=None):
    script = ROOT / "deploy" / "image" / "nearkin-health"
    return subprocess.run(
        [sys.executable, script, address], env=env, capture_output=True
    ).returncode
