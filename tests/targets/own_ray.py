"""A Ray driver that profiles its cluster into run/.

usage: own_ray.py {whole | killed | stranger | sharing} ADDRESS | local [SECONDS] | as_under_yama
"""

import json
import os
import signal
import sys
import time

import ray
from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR as HOOK

import planted
import profcoord._ptrace_permission


@ray.remote(num_cpus=0)
class Model:
    def predict(self, seconds):
        planted.hot_in_actor(seconds)

    def anew(self, seconds):
        assert os.environ["OWN"] and os.environ["HOOKED"]
        planted.hot_on_worker(float(seconds))


def in_driver():
    planted.hot_on_head(0.3)


def in_pipeline(batch):
    planted.hot_on_head(0.4)
    return batch


def connect(address):
    ray.init(address=address, _node_ip_address="127.0.0.1", log_to_driver=False)


def whole(address):
    connect(address)
    model = Model.remote()
    ray.get(model.predict.remote(0))
    began = time.monotonic()
    with profcoord.ray.profile("run", rate=100, ray_dashboard="none") as result:
        delay = time.monotonic() - began
        in_driver()
        ray.get([ray.remote(planted.hot_on_head).remote(1.5), model.predict.remote(1.5)])
        ray.data.range(2, override_num_blocks=2).map_batches(in_pipeline).materialize()
        print("waiting for a GPU", flush=True)
        ray.get(ray.remote(num_gpus=1)(planted.hot_on_worker).remote(4))
        while ray.available_resources().get("CPU") != 4:
            time.sleep(0.1)
    print(json.dumps({"delay": delay, "path": str(result.path)}))


def killed(address):
    profcoord.ray.profile("run", nodes=0, ray_dashboard="none")
    in_driver()
    connect(address)
    print("connected", flush=True)
    input()
    os.kill(os.getpid(), signal.SIGKILL)


def of_a_stranger():
    planted.hot_on_worker(3600)


def stranger(address):
    connect(address)
    ray.get(ray.remote(in_nested).remote(0))
    work = ray.remote(of_a_stranger).remote()
    print(flush=True)
    ray.get(work)


def sharing(address):
    connect(address)
    for name in "own", "all":
        with profcoord.ray.profile(name, all_jobs=name == "all"):
            ray.get(ray.remote(planted.hot_on_head).remote(2))


def in_nested(seconds):
    planted.hot_on_worker(seconds)


def local(seconds=1):
    """With a hook of its own, and with workers and an actor that are older than the profile."""
    ray.init(
        address="local",
        num_cpus=1,
        object_store_memory=80 << 20,
        include_dashboard=False,
        log_to_driver=False,
        runtime_env={"worker_process_setup_hook": lambda: os.environ.update(HOOKED="yes")},
        _node_ip_address="127.0.0.1",
    )

    own_hook = ray.get_runtime_context().runtime_env["env_vars"][HOOK]

    @ray.remote
    def outer(seconds):
        planted.hot_on_head(seconds)
        ray.get(ray.remote(in_nested).remote(seconds))
        return os.environ["HOOKED"], os.environ[HOOK] != own_hook

    model = Model.remote()
    ray.get([model.predict.remote(0), outer.remote(0)])
    with profcoord.ray.profile("run", rate=50):
        print("hooked:", *ray.get(outer.remote(float(seconds))))
        ray.get(model.predict.remote(float(seconds)))
        ray.get(Model.options(runtime_env={"env_vars": {"OWN": "1"}}).remote().anew.remote(seconds))
        ray.shutdown()


def as_under_yama():
    profcoord._ptrace_permission.is_needed = lambda: True
    local()


globals()[sys.argv[1]](*sys.argv[2:])
