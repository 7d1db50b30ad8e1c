"""podman and Docker on a Node, with the images that tests/setup/containers.sh builds."""

import json
import shutil

import zstandard

from support.needs import need
from support.tools import CACHE, wait_for

DOCKER = CACHE / "containers/docker/usr"


def image(name):
    path = CACHE / f"containers/{name}.tar"
    return need(
        path.exists() and path, f"the image {name}, which tests/run.sh --full deploy builds"
    )


def has_jobs_source(run, node):
    """Of the image `job`, in which only the job's user may read it."""
    rows = run.query(
        "SELECT data FROM sources JOIN texts ON text = texts.id JOIN nodes ON node = nodes.id"
        " WHERE path = '/app/train.py' AND name = ?",
        node,
    )
    return any(b"number * number" in zstandard.decompress(data) for (data,) in rows)


class Engine:
    def __init__(self, node, command, images):
        self.node, self.command = node, command
        for name in images:
            self("load", "--input", image(name))
            self("tag", f"localhost/{name}:test", name)

    def __call__(self, *words, **options):
        return self.node.run(*self.command, *words, **options)

    def start(self, *words):
        """Returns the container's id. It has the node's network."""
        return self("run", "--detach", "--pull=never", "--network=host", *words).strip()


def start_podman(node, *images):
    need(shutil.which("podman"), "podman, which tests/run.sh --full deploy installs")
    settings = node.lab.folder / "containers.conf"
    # Its usual limits on descriptors and processes may be more than we may give.
    settings.write_text(
        "[containers]\npids_limit = 0\ndefault_sysctls = []\n"
        'default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n'
        '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nruntime = "runc"\n'
        '[network]\nnetwork_config_dir = "/run/networks"\n'
    )
    command = ["env", f"CONTAINERS_CONF={settings}", "podman", "--storage-driver=overlay"]
    return Engine(node, command, images)


def start_docker(node, *images):
    need(DOCKER.exists(), "Docker, which tests/run.sh --full deploy unpacks")
    node.protect_kernel()
    plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
    (node.lab.folder / "containerd.toml").write_text(f"version = 2\ndisabled_plugins = {plugins}\n")
    node.start("containerd", "--config=containerd.toml")
    settings = {
        "containerd": "/run/containerd/containerd.sock",
        "deprecated-key-path": "/run/key.json",
        "bridge": "none",
        **dict.fromkeys(["iptables", "ip-forward", "userland-proxy"], False),
    }
    (node.lab.folder / "docker.json").write_text(json.dumps(settings))
    node.start(DOCKER / "sbin/dockerd", "--config-file=docker.json")
    command = [DOCKER / "bin/docker", "--host=unix:///run/docker.sock"]
    wait_for(lambda: node.run(*command, "version", check=False), "Docker")
    return Engine(node, command, images)
