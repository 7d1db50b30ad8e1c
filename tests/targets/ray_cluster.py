"""A Ray node, or a driver that keeps two nodes busy. Prints a line once it is up.

usage: ray_cluster.py head | worker ADDRESS | driver ADDRESS
"""

import sys
import time

import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

import planted

SMALL = {
    "node_ip_address": "127.0.0.1",
    "num_cpus": 2,
    "object_store_memory": 100 << 20,
    "dashboard_agent_listen_port": 0,
}


def node(**parameters):
    started = Node(RayParams(**SMALL, **parameters), head="gcs_address" not in parameters)
    print(started.gcs_address, flush=True)
    time.sleep(3600)


@ray.remote(num_gpus=0.5)
class Model:
    def predict(self, seconds):
        planted.hot_in_actor(seconds)


@ray.remote(num_cpus=0)
class Bystander:
    def ping(self):
        pass


def driver(address):
    ray.init(address=address, _node_ip_address="127.0.0.1", log_to_driver=False)
    bystanders = [Bystander.options(resources={"first": 0.01}).remote() for _ in range(3)]
    ray.get([bystander.ping.remote() for bystander in bystanders])
    on_head = ray.remote(resources={"first": 0.5})(planted.hot_on_head)
    on_worker = ray.remote(num_gpus=0.5, max_calls=0)(planted.hot_on_worker)
    model = Model.remote()

    def work(seconds):
        ray.get([on_head.remote(seconds), on_worker.remote(seconds), model.predict.remote(seconds)])

    work(0)
    print("running", flush=True)
    while True:
        work(0.5)


if __name__ == "__main__":
    if sys.argv[1] == "head":
        node(
            num_gpus=0,
            resources={"first": 1},
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            dashboard_port=0,
        )
    elif sys.argv[1] == "worker":
        node(num_gpus=1, gcs_address=sys.argv[2])
    else:
        driver(sys.argv[2])
