"""deploy/kubernetes.yaml and kuberay.yaml under a kubelet, with only the image's name changed."""

import json
import re
import sys

import pytest
import yaml

from support.browser import open_saved, settle, total
from support.engines import has_jobs_source
from support.gpus import Driver
from support.kubernetes import TOOLS, Cluster
from support.link import TOKEN
from support.node import Node
from support.processes import Lab
from support.runs import Run
from support.tools import BIN, ROOT, TARGETS, wait_for

pytestmark = pytest.mark.full

MIB = 1 << 20
COORDINATOR, AGENT = "--selector=app=profcoord", "--selector=app=profagent"
# As a Deployment's pods are named. With the node's network, it is not its host's name.
GENERATED_NAME = "train-5d8f7c9b6d-x2x4z"
VOLUME = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 25Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/disk}
  nodeAffinity:
    required:
      nodeSelectorTerms: [matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]]
"""


def manifest(name):
    text = (ROOT / "deploy" / name).read_text()
    return list(
        yaml.safe_load_all(text.replace("image: profcoord", "image: localhost/profcoord:test"))
    )


def job_container(name, *devices, **fields):
    command = ["python3", "/app/train.py", *devices]
    return {"name": name, "image": "localhost/job:test", "command": command, **fields}


def start_pod(cluster, name, spec, namespace="default"):
    metadata = {"name": name, "namespace": namespace}
    spec = {**spec, "terminationGracePeriodSeconds": 1}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    return f"--field-selector=metadata.name={name},metadata.namespace={namespace}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("pods")) as lab, Node(lab) as node:
        Driver(lab).act("process 999999 300 50")
        runtime = lab.folder / "runtime"
        words = f"{sys.executable} -S {TARGETS}/nvidia_runtime.py {lab.folder}"
        runtime.write_text(
            f'#!/bin/sh\ncase "$*" in *--bundle*) {words} "$@";; esac\nexec runc "$@"\n'
        )
        runtime.chmod(0o755)
        cluster = Cluster(node.start, lab.folder)
        cluster.add_node(node, runtime)
        node.run("mkdir", "/var/lib/disk")
        secret = ["create", "secret", "generic", "profcoord", "--from-file=token=/dev/stdin"]
        cluster.ask(*secret, text=f"{TOKEN}\n")
        cluster.apply(yaml.safe_load(VOLUME), *manifest("kubernetes.yaml"))
        cluster.serve_name("profcoord")
        cluster.wait_for_pod(COORDINATOR)
        yield cluster


def control(cluster, *words):
    return cluster.ask("exec", "deploy/profcoord", "--", "profctl", *words)


def nodes(cluster):
    return {
        node["name"]: node for node in json.loads(control(cluster, "status", "--json"))["nodes"]
    }


def wait_for_ticks(cluster, name, ticks):
    wanted = nodes(cluster).get(name, {}).get("ticks", 0) + ticks
    wait_for(lambda: nodes(cluster).get(name, {}).get("ticks", 0) >= wanted, f"ticks of {name}")


def trainers(cluster):
    processes = nodes(cluster).get("node-1", {}).get("processes", [])
    return [process for process in processes if process["title"] == "train.py"]


def live_run(cluster):
    control(cluster, "flush")
    return Run(cluster.node.folder / "var/lib/disk/cluster")


def messages(run, *options):
    return " ".join(finding["message"] for finding in run.report(*options)["findings"])


@pytest.fixture(scope="module")
def jobs(cluster):
    """By namespace and name."""
    cluster.ask("create", "namespace", "ml")
    wait_for(lambda: cluster.ask("get", "-nml", "serviceaccount/default", check=False), "ml")
    limits = {"limits": {"cpu": "250m", "memory": "200Mi"}}
    specs = {
        ("ml", "worker-0"): {"containers": [job_container("trainer", resources=limits)]},
        ("default", "worker-0"): {"containers": [job_container("scorer", resources=limits)]},
        ("ml", GENERATED_NAME): {
            "hostNetwork": True,
            "containers": [job_container("loader", resources=limits)],
        },
    }
    selectors = {key: start_pod(cluster, key[1], spec, key[0]) for key, spec in specs.items()}
    pods = {key: cluster.wait_for_pod(selector) for key, selector in selectors.items()}
    wait_for(lambda: len(trainers(cluster)) == len(pods), "the jobs")
    wait_for_ticks(cluster, "node-1", 300)  # counters are read each second
    return pods


def test_the_daemonset_reads_other_pods_with_their_names_limits_and_source(cluster, jobs):
    found = {(p["labels"]["k8s.namespace"], p["labels"]["k8s.pod"]): p for p in trainers(cluster)}
    assert found.keys() == jobs.keys()
    run = live_run(cluster)
    counters = {(c["name"], c.get("pid")): c for c in run.report()["counters"]}
    rows = {row["pid"]: row for row in run.rows("--by", "process").values()}
    for key, pod in jobs.items():
        (state,), process = pod["status"]["containerStatuses"], found[key]
        assert process["labels"]["k8s.container"] == state["name"]
        assert process["labels"]["container.id"] == state["containerID"].split("//")[1][:12]
        assert rows[process["pid"]]["memory_limit_bytes"] == 200 * MIB
        assert counters["cpu", process["pid"]]["limit"] == 0.25
    assert {"ml", "default"} <= run.rows("--by", "label:k8s.namespace").keys()
    names = {name.split(" #")[0] for name in run.rows("--by", "job")}
    assert {f"train.py (pod {'/'.join(key)})" for key in jobs} <= names
    for selector, count in [
        ("--label=k8s.namespace=ml", 2),
        (f"--job={GENERATED_NAME}", 1),
        ("--job=ml/worker-0", 1),
    ]:
        assert len(run.rows("--by", "process", selector)) == count
    assert has_jobs_source(run, "node-1")


def test_the_documented_commands_reach_the_coordinator(cluster, jobs):
    assert "crunch" in control(cluster, "top", "--once")
    forward = cluster.start(
        TOOLS / "kubectl", "--kubeconfig=access", "port-forward", "service/profcoord", 7763
    )
    assert "Forwarding" in forward.stdout.readline(), forward.log()
    assert "pod ml/worker-0" in cluster.node.run(BIN / "profctl", "jobs", "tcp://localhost:7763")
    forward.kill_group()


def test_the_page_filters_by_container(cluster, jobs, page):
    run = live_run(cluster)
    open_saved(page, run)
    everything = total(page)
    page.get_by_label("Label", exact=True).select_option("k8s.container=trainer")
    settle(page)
    assert 0 < total(page) < everything
    page.get_by_role("tab", name="Source").click()
    settle(page)
    assert "number * number" in page.inner_text("#panel .source")


def test_new_pods_go_on_with_the_run_and_the_spool(cluster, jobs):
    """The agent ends while there is no coordinator, so only the next can deliver what it held."""
    before, agent = nodes(cluster)["node-1"], cluster.wait_for_pod(AGENT)
    cluster.ask("scale", "deploy/profcoord", "--replicas=0")
    cluster.ask("wait", "--for=delete", "pods", COORDINATOR, "--timeout=20s")
    cluster.ask("delete", "pods", AGENT, "--timeout=20s")
    assert list((cluster.node.folder / "var/lib/profagent").iterdir())
    cluster.wait_for_pod(AGENT, other_than=agent)
    cluster.ask("scale", "deploy/profcoord", "--replicas=1")
    cluster.wait_for_pod(COORDINATOR)
    wait_for_ticks(cluster, "node-1", 50)
    assert "resuming" in cluster.ask("logs", "deploy/profcoord")
    after = nodes(cluster)["node-1"]
    assert "that an earlier agent left" in cluster.ask("logs", "daemonset/profagent")
    assert after["ticks"] > before["ticks"] and after["lost_batches"] == 0


def test_the_daemonset_may_take_native_stacks(cluster, jobs):
    earlier = cluster.wait_for_pod(COORDINATOR)
    cluster.ask("set", "env", "deploy/profcoord", "PROFCOORD_NATIVE=perf")
    cluster.wait_for_pod(COORDINATOR, other_than=earlier)

    def has_native_frames():
        stacks = live_run(cluster).stacks("--label=k8s.container=trainer")
        return any(
            f.line is None and "libc" in (f.file or "") for frames, _ in stacks for f in frames
        )

    wait_for(has_native_frames, "native frames")


def ray_pod(gpu):
    """As KubeRay's operator would make it, and NVIDIA's device plugin equip it."""
    (cluster,) = manifest("kuberay.yaml")
    spec = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    devices = ["/dev/nvidia-uvm", {"GPU-a": "/dev/nvidia1", "GPU-b": "/dev/nvidia0"}[gpu]]
    variables = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": gpu}]
    spec["containers"][0] = job_container("ray-worker", *devices, env=variables)
    return spec


def test_a_sidecar_reads_its_pod_and_only_its_pods_gpu(cluster):
    cluster.ask("delete", "daemonset/profagent", "--cascade=foreground")
    blind = ray_pod("GPU-b")
    agent = blind["containers"][1]
    agent["env"] = [each for each in agent["env"] if "NVIDIA" not in each["name"]]
    specs = {"ray-a": ray_pod("GPU-a"), "ray-blind": blind}
    for selector in [start_pod(cluster, name, spec) for name, spec in specs.items()]:
        cluster.wait_for_pod(selector)
    wait_for(lambda: "cannot see a GPU" in messages(live_run(cluster)), "the notice")
    wait_for_ticks(cluster, "ray-a", 300)

    node, run = nodes(cluster)["ray-a"], live_run(cluster)
    (process,) = node["processes"]
    assert node["gpus"] == 1 and process["labels"].pop("container.id")
    assert process["labels"] == {
        "k8s.container": "ray-worker",
        "k8s.pod": "ray-a",
        "k8s.namespace": "default",
    }
    counters = [c for c in run.report("--node", "ray-a")["counters"] if "gpu" in c]
    assert {c["gpu"]["uuid"] for c in counters} == {"GPU-a"}
    assert {c["peak"] for c in counters if c["name"] == "gpu_use" and "pid" in c} == {0.5}
    assert has_jobs_source(run, "ray-a")
    assert re.findall(r"(\S+) cannot see a GPU", messages(run)) == ["ray-blind"]
