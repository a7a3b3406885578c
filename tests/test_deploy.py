"""The image, Compose and the chart, as far as they can be checked with no container engine and no cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request

import kubernetes_validate
import pytest
import yaml
from helpers import FREE_PORTS, ROOT, SEAMASK, launched, seascape

from seamask import Client, Tls
from seamask_serving.addresses import Addresses
from seamask_serving.installations import EmbeddedTriton
from seamask_serving.repository import STARTERS, select

CHART = ROOT / "deploy" / "helm" / "seamask"
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", "")
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
OWN_MODELS = {"models": ["ships"], "repository": {"volume": {"persistentVolumeClaim": {"claimName": "models"}}}}
VALUES = {
    "default": {},
    "cpu": {"gpu": {"enabled": False}, "replicas": 3, "nodeSelector": {"pool": 'a: "b"'}},
    "mutual": {"gpu": {"enabled": False}, "tls": {"secretName": "tls", "mutual": True}, **OWN_MODELS},
    "scaled": {
        "autoscaling": {"enabled": True},
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "planCache": {"volume": {"persistentVolumeClaim": {"claimName": "plans"}}},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
    },
}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def get(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as answer:
        return answer.read().decode()


def rendered(tool, values):
    text = run(tool("helm"), "template", "site", CHART, "--values", "-", input=json.dumps(values))
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def pod_of(objects):
    return objects["Deployment", "site-seamask"]["spec"]["template"]["spec"]


@pytest.mark.parametrize("name", VALUES)
def test_the_chart_lints_and_fits_kubernetes_schemas(name, tool, tmp_path):
    (tmp_path / "values.json").write_text(json.dumps(VALUES[name]))
    run(tool("helm"), "lint", "--strict", CHART, "--values", tmp_path / "values.json")
    objects = rendered(tool, VALUES[name])
    for each in objects.values():
        if not each["apiVersion"].startswith("monitoring.coreos.com"):
            kubernetes_validate.validate(each, "1.34", strict=True)
    pod = pod_of(objects)
    (container,) = pod["containers"]
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}
    assert container["resources"]["limits"].get("nvidia.com/gpu") == (None if "gpu" in VALUES[name] else 1)
    ports = {port["name"] for port in container["ports"]}
    for (kind, _), service in objects.items():
        assert kind != "Service" or {port["targetPort"] for port in service["spec"]["ports"]} <= ports


@pytest.mark.parametrize("values", [{"tls": {"mutual": True}}, {"autoscaling": {"enabled": True}}])
def test_half_a_feature_does_not_render(values, tool):
    with pytest.raises(subprocess.CalledProcessError):
        rendered(tool, values)


def test_the_autoscaler_reads_metrics_that_triton_gives(tool, server):
    objects = rendered(tool, VALUES["scaled"])
    (rule,) = objects["PrometheusRule", "site-seamask"]["spec"]["groups"][0]["rules"]
    (metric,) = objects["HorizontalPodAutoscaler", "site-seamask"]["spec"]["metrics"]
    assert metric["pods"]["metric"]["name"] == rule["record"]
    metrics = get(server.addresses.metrics_port, "/metrics")
    series = re.findall(r'(nv_\w+)\{.*?model=~"(.*?)"', rule["expr"])
    assert [len(re.findall(rf'{name}{{model="{models}"', metrics)) for name, models in series] == [9, 3]


@pytest.mark.parametrize("name", ["cpu", "mutual"])
def test_the_real_server_starts_with_the_charts_arguments_and_passes_its_probes(name, tool, certificates):
    (container,) = pod_of(rendered(tool, VALUES[name]))["containers"]
    arguments = [
        each.replace("=/tls", f"={certificates}").replace("=/models", f"={STARTERS}") for each in container["args"]
    ]
    tls = Tls(*(certificates / each for each in ("ca.crt", "client.crt", "client.key"))) if name == "mutual" else None
    with launched(SEAMASK, *ENTRYPOINT[1:], *arguments, *FREE_PORTS, "--host", "127.0.0.1") as server:
        ports = {service.lower(): port for service, port in server.at.items()}
        assert set(ports) == {port["name"] for port in container["ports"]}
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            get(ports[container[probe]["httpGet"]["port"]], container[probe]["httpGet"]["path"])
        with Client(server.url, 60, tls=tls) as client:
            assert len(client.segment(seascape(), "ships")) == 2


def test_compose_has_a_gpu_service_and_a_cpu_profile_on_loopback(tool):
    def services(*options):
        command = tool("docker-compose"), "--file", ROOT / "deploy" / "compose.yaml", *options
        return json.loads(run(*command, "config", "--format", "json"))["services"]

    assert list(services()) == ["gpu"]
    both = services("--profile", "cpu")
    assert {port["host_ip"] for service in both.values() for port in service["ports"]} == {"127.0.0.1"}
    assert f"SEAMASK_PLAN_CACHE={both['gpu']['volumes'][0]['target']}\n" in DOCKERFILE
    assert "deploy" not in both["cpu"]


def test_the_images_install_step_serves_the_committed_repository(tool, tmp_path):
    """On the image's Python, from its build context, with the wheel's Triton laid out as the image's is."""
    source, venv, root, wheel = tmp_path / "source", tmp_path / "venv", tmp_path / "tritonserver", EmbeddedTriton()
    (source / "deploy").mkdir(parents=True)
    for name in re.findall(r"^!(.*)", (ROOT / "deploy" / "Dockerfile.dockerignore").read_text(), re.MULTILINE):
        run("cp", "-a", ROOT / name, source / name)
    wheel.stub = wheel.stub.parents[1] / "3.12" / wheel.stub.name
    wheel.stage_backends(root / "backends")
    (root / "bin").symlink_to(wheel.binary.parent)
    programs = os.path.dirname(tool("python3.12"))  # noqa: PTH120
    environment = os.environ | {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "TRT_VERSION": "11.4.0.106+cuda13.5",
        "SEAMASK_TRITON": str(root),
        "PIP_NO_COMPILE": "0",  # which, by pip's logic, does not compile
    }
    step = re.search(r"^RUN (.*?) &&", DOCKERFILE, re.MULTILINE)[1]
    run(*(each.replace("/opt/seamask", str(tmp_path)).replace("/opt/tritonserver", str(root)) for each in step.split()),
        env=environment)  # fmt: skip
    installed = {path.name.partition("-")[0] for path in venv.glob("lib/python3.12/site-packages/*.dist-info")}
    assert {"tensorrt_cu13_bindings", "cuda_bindings", "onnx"} <= installed
    assert not {"torch", "nvidia_pytriton"} & installed

    libraries = tmp_path / "libraries"
    libraries.mkdir()
    shutil.copy(f"{programs}/../lib/libpython3.12.so.1.0", libraries)
    environment |= {"PATH": f"{venv}/bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": f"{libraries}:{wheel.libraries}"}
    run("python3", "-c", "import seamask_serving.plans.check, seamask_serving.plans.engine", env=environment)
    health_check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    with launched(*ENTRYPOINT, *FREE_PORTS, "--host", "127.0.0.1", env=environment, cwd=tmp_path) as server:
        health_check[-1] = health_check[-1].replace("8002", server.at["metrics"])
        run(*health_check, env=environment)
        with Client(server.url, 60) as client:
            assert client.models() == [model.name for model in select(STARTERS)]
            assert len(client.segment(seascape(), "ships")) == 2
    assert subprocess.run([sys.executable, *health_check[1:]], capture_output=True).returncode == 1

    at = Addresses().checked()
    plain = [root / "bin" / "tritonserver", f"--model-repository={source / 'model_repository'}", *at.arguments(str)]
    plain += [f"--backend-directory={root / 'backends'}", "--model-config-name=openvino", "--log-info=false"]
    with subprocess.Popen(plain, env=environment) as triton, Client(str(at.local(at.grpc_port)), 60) as client:
        try:
            client.wait_until_ready(120)
            assert len(client.segment(seascape(), "ships")) == 2
        finally:
            triton.terminate()
