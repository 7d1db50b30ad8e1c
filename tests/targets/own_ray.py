"""A Ray driver that profiles its cluster into run/.

usage: own_ray.py whole ADDRESS | killed ADDRESS | local [SECONDS]
"""

import json
import os
import signal
import sys
import time

import ray

import planted
import profcoord


@ray.remote(num_cpus=0)
class Model:
    def predict(self, seconds):
        planted.hot_in_actor(seconds)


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


def in_nested(seconds):
    planted.hot_on_worker(seconds)


def local(seconds=2):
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

    @ray.remote
    def outer(seconds):
        planted.hot_on_head(seconds)
        ray.get(ray.remote(in_nested).remote(seconds))
        return os.environ["HOOKED"]

    model = Model.remote()
    ray.get([model.predict.remote(0), outer.remote(0)])
    with profcoord.ray.profile("run", rate=50):
        print("hooked:", ray.get(outer.remote(float(seconds))))
        ray.get(model.predict.remote(float(seconds)))
        ray.shutdown()


globals()[sys.argv[1]](*sys.argv[2:])
