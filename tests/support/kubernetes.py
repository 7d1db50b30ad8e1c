"""Kubernetes of one node: its API server, controllers and kubelet, over containerd."""

import json
import shutil
import subprocess

from support.engines import image
from support.needs import need
from support.tools import CACHE, wait_for

TOOLS = CACHE / "kubernetes/bin"
ADDRESS = "10.79.0.1"  # the node's, and its DNS server's
PODS, SERVICES = "10.79.1.0/24", "10.79.2.0/24"
# A cable that leads nowhere gives the node an address, and a route to its Services.
CABLE = f"""
ip link add eth0 type veth peer other; ip address add {ADDRESS}/32 dev eth0
ip link set eth0 up; ip link set other up; ip route add {SERVICES} dev eth0
"""
CONTAINERD = """version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/job:test"
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{BinaryName = "{runtime}"}}
"""
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "10.79.0.0/16"}]},
        }
    ],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "evictionHard": {"memory.available": "1Mi"},
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "oomScoreAdj": 0,
    "volumePluginDir": "/run/volume-plugins",
}
ACCESS = {
    "current-context": "test",
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "users": [{"name": "test", "user": {"token": "secret"}}],
    "clusters": [
        {
            "name": "test",
            "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True},
        }
    ],
}
CONTROLLERS = "daemonset,deployment,endpointslice,garbagecollector,persistentvolume-binder"
CONTROLLERS += ",nodelifecycle,replicaset,root-ca-cert-publisher,serviceaccount"


class Cluster:
    def __init__(self, start, folder):
        """Only the API server, which `start` starts in a network of its own."""
        need(TOOLS.exists(), "Kubernetes, which tests/run.sh --full installs with micromamba")
        self.start, self.folder = start, folder
        (folder / "access").write_text(json.dumps(ACCESS))
        (folder / "users").write_text("secret,admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True)
        start(TOOLS / "etcd", "--unsafe-no-fsync")
        start(
            TOOLS / "kube-apiserver",
            *["--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=users"],
            *["--bind-address=127.0.0.1", f"--advertise-address={ADDRESS}"],
            *["--service-account-key-file=key", "--service-account-signing-key-file=key"],
            "--service-account-issuer=https://localhost",
            *[
                f"--service-cluster-ip-range={SERVICES}",
                "--kubelet-preferred-address-types=InternalIP",
            ],
        )
        wait_for(lambda: self.ask("get", "service/kubernetes", check=False), "its API", 90)

    def ask(self, *words, text="", check=True):
        """Returns what kubectl prints, or None if it fails unchecked."""
        process = self.start(TOOLS / "kubectl", "--kubeconfig=access", *words)
        output = process.communicate(text)[0]
        assert process.returncode == 0 or not check, f"{words}\n{output}{process.log()}"
        return output if process.returncode == 0 else None

    def get(self, *words):
        return json.loads(self.ask("get", "--output=json", *words))

    def apply(self, *objects):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.ask("apply", "--validate=strict", "--warnings-as-errors", "--filename=-", text=text)

    def add_node(self, node, runtime):
        need(shutil.which("containerd"), "containerd, which tests/run.sh --full deploy installs")
        self.node = node
        (self.folder / "cni").mkdir()
        (self.folder / "cni/pods.conflist").write_text(json.dumps(NETWORK))
        (self.folder / "kubelet.json").write_text(json.dumps(KUBELET))
        settings = self.folder / "containerd.toml"
        settings.write_text(CONTAINERD.format(folder=self.folder, runtime=runtime))
        node.protect_kernel()
        node.run("sh", "-ec", CABLE)
        node.start("containerd", "--config", settings)
        controller = ["--kubeconfig=access", "--leader-elect=false", "--secure-port=0"]
        node.start(TOOLS / "kube-controller-manager", *controller, f"--controllers={CONTROLLERS}")
        node.start(TOOLS / "kube-scheduler", *controller)
        wait_for(lambda: node.run("ctr", "version", check=False), "containerd")
        for name in ["job", "profcoord"]:
            node.run("ctr", "--namespace=k8s.io", "images", "import", image(name))
        member = ["--kubeconfig=access", "--hostname-override=node-1"]
        node.start(TOOLS / "kubelet", *member, "--config=kubelet.json", f"--node-ip={ADDRESS}")
        # With these it sets nothing of the kernel's.
        conntrack = ["max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"]
        node.start(TOOLS / "kube-proxy", *member, *[f"--conntrack-{name}=0" for name in conntrack])
        wait_for(lambda: self.ask("get", "serviceaccount/default", check=False), "the controllers")

    def serve_name(self, service):
        """In place of the cluster's DNS."""
        address = self.get("service", service)["spec"]["clusterIP"]
        self.node.start(
            *["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"],
            *["--local=/#/", f"--host-record={service}.default.svc.cluster.local,{address}"],
        )

    def wait_for_pod(self, *selector, other_than=None):
        """Until there is just one, and it is ready."""

        def find():
            found = self.get("pods", "--all-namespaces", *selector)["items"]
            states = found[0]["status"].get("containerStatuses") if len(found) == 1 else None
            is_ready = states and all(state["ready"] for state in states)
            is_new = is_ready and not (
                other_than and found[0]["metadata"]["uid"] == other_than["metadata"]["uid"]
            )
            return is_new and found[0]

        try:
            return wait_for(find, f"the pod {selector}", 120)
        except AssertionError as error:
            raise AssertionError(self.ask("get", "events", "--all-namespaces")) from error
