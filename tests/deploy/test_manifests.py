"""The files of deploy/ that need a machine of their own, each judged by its own tool."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest
import yaml

from support.kubernetes import Cluster
from support.needs import need
from support.tools import BIN, CACHE, ROOT, TARGETS, forbidding, wait_for

DEPLOY = ROOT / "deploy"
UNITS = {name: (DEPLOY / f"{name}.service").read_text() for name in ["profagent", "profcoord"]}


@pytest.mark.full
@pytest.mark.parametrize("name", UNITS)
def test_systemd_accepts_the_unit_and_finds_it_confined(lab, name):
    analyze = need(shutil.which("systemd-analyze"), "systemd-analyze")
    unit = lab.folder / f"{name}.service"
    unit.write_text(UNITS[name].replace("/usr/local/bin", str(BIN)))
    verdict = subprocess.run([analyze, "verify", "--man=no", unit], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    subprocess.run([analyze, "security", "--offline=yes", "--threshold=35", unit], check=True)


def watch_with(capabilities, lab, public):
    """A job of root's, from an agent that is not."""
    names = capabilities.lower().replace("cap_", "+").replace(" ", ",")
    user = ["setpriv", "--reuid=61234", "--regid=61234", "--clear-groups"]
    user += [f"--inh-caps={names}", f"--ambient-caps={names}"]
    job = lab.target(sys.executable, TARGETS / "acts.py", "idle", env={"RANK": 3, "WORLD_SIZE": 4})
    coordinator = lab.coordinator()
    flags = ["--coordinator", coordinator.address, "--node", "node", "--pid", job.pid]
    jail = forbidding("capset", public)  # the one call of the agent's that the unit refuses
    lab.start(*user, *jail, public / "profagent", *flags, cwd=public)
    coordinator.wait_for_ticks("node", 50)
    coordinator.stop()
    assert coordinator.run.samples("idle") > 25
    return coordinator.run.processes()[job.pid]["labels"], str(coordinator.run.summary["findings"])


def test_the_units_capabilities_are_enough_to_read_another_user(lab, public):
    capabilities = re.search("AmbientCapabilities=(.*)", UNITS["profagent"])[1]
    labels, findings = watch_with(capabilities, lab, public)
    assert labels and "captures no source" in findings and "CAP_DAC" not in findings


def test_an_agent_that_can_read_only_memory_says_what_it_lacks(lab, public):
    labels, findings = watch_with("CAP_SYS_PTRACE", lab, public)
    assert not labels and "grant the agent CAP_DAC_READ_SEARCH" in findings


def test_the_units_have_only_the_specifiers_of_systemd_249():
    used = set(re.findall("%(.)", "".join(UNITS.values())))
    assert used <= set("aAbBCEfgGhHiIjJlLmMnNopPsStTuUvVwW%")


def pod_of(kind):
    objects = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    return next(each for each in objects if each["kind"] == kind)["spec"]["template"]["spec"]


def volume_under(pod, flag):
    (container,) = pod["containers"]
    path = dict(word.split("=") for word in container["command"] if "=" in word)[flag]
    (name,) = [m["name"] for m in container["volumeMounts"] if path.startswith(m["mountPath"])]
    return next(volume for volume in pod["volumes"] if volume["name"] == name)


def test_the_run_and_the_spools_outlive_their_pods():
    assert "persistentVolumeClaim" in volume_under(pod_of("Deployment"), "--out")
    assert "hostPath" in volume_under(pod_of("DaemonSet"), "--spool")


def units_command(lab):
    (lab.folder / "token").write_text(lab.environment["PROFCOORD_TOKEN"])
    line = re.search("ExecStart=/usr/local/bin/(.*)", UNITS["profcoord"])[1]
    return re.sub(r"%S|\${CREDENTIALS_DIRECTORY}", str(lab.folder), line).split(), "9763/healthz"


def pods_command(lab):
    (container,) = pod_of("Deployment")["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ["startup", "readiness", "liveness"]]
    (place,) = {f"{ports[probe['port']]}{probe['path']}" for probe in probes}
    return [word.replace("=/", f"={lab.folder}/") for word in container["command"]], place


@pytest.mark.full
@pytest.mark.parametrize("find_command", [units_command, pods_command])
def test_the_coordinators_command_is_healthy_and_goes_on_after_sigterm(lab, isolated, find_command):
    (program, *flags), place = find_command(lab)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_healthy():
        assert coordinator.poll() is None, coordinator.log()
        with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{place}") as answer:
            return answer.status == 200

    for _ in range(2):
        coordinator = lab.start(BIN / program, *flags)
        wait_for(is_healthy, "its health check")
        coordinator.terminate()
        assert coordinator.wait(20) == 0
    assert "resuming" in coordinator.log()


@pytest.mark.full
def test_ray_accepts_the_cluster_file():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = yaml.safe_load((DEPLOY / "ray-cluster.yaml").read_text())
    validate_config(prepare_config(config))
    assert config["docker"]["image"].startswith("rayproject/ray")  # our set-up does not install it
    for command in config["head_start_ray_commands"] + config["worker_start_ray_commands"]:
        subprocess.run(["bash", "-n", "-c", command], check=True)


@pytest.mark.full
def test_kubernetes_accepts_the_manifests_and_the_programs_their_flags(lab, isolated):
    definition = CACHE / "kubernetes/rayclusters.yaml"
    need(definition.exists(), "KubeRay's definitions, which tests/run.sh --full fetches")
    ask = Cluster(lab.start, lab.folder).ask
    ask("create", "--filename", definition)
    wait_for(lambda: ask("get", "rayclusters", check=False) is not None, "KubeRay's kind")
    files = [f"--filename={DEPLOY / name}.yaml" for name in ["kubernetes", "kuberay"]]
    ask("apply", "--validate=strict", "--warnings-as-errors", *files)
    stored = re.findall(r'"command": (\[[^]]*\])', ask("get", "--output=json", *files))
    assert len(stored) == 4
    assert ask("get", "daemonset/profagent", "-o=jsonpath={..hostNetwork}") == "true"
    for program, *flags in map(json.loads, stored):
        assert lab.start(BIN / program, *flags, "--version").wait() == 0
