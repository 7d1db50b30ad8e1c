"""Ray tasks of every kind. Prints a line once the cluster is up, waits for one, runs the tasks, and
prints what it knows of them.

usage: ray_tasks.py kinds | data | many | alone | sudden
"""

import asyncio
import contextlib
import json
import multiprocessing
import os
import signal
import sys
import time

import ray

import hungry


def in_child():
    hungry.spin(0.5)


@ray.remote
def repeated():
    hungry.spin(0.2)


@ray.remote
def renamed():
    hungry.spin(0.3)


@ray.remote
def greedy():
    return len(hungry.take_bytes(100) * (time.sleep(0.3) or 0))


@ray.remote
def parent():
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    return ray.get(renamed.options(name="nested").remote())


@ray.remote(max_retries=0)
def doomed(is_killed):
    hungry.spin(0.3)
    if is_killed:
        os.kill(os.getpid(), signal.SIGKILL)
    raise ValueError("planted")


@ray.remote
def empty():
    pass


@ray.remote(num_cpus=0)
class Plain:
    def step(self):
        hungry.spin(0.3)
        context = ray.get_runtime_context()
        ids = {"job": context.get_job_id(), "worker": context.get_worker_id()}
        return os.getpid(), {**ids, "node": context.get_node_id(), "actor": "Plain"}

    def stream(self):
        for _ in range(3):
            yield hungry.spin(0.1)


@ray.remote(num_cpus=0, max_concurrency=2)
class Threaded:
    def left(self):
        time.sleep(0.5)

    def right(self):
        hungry.spin(0.5)


@ray.remote(num_cpus=0)
class Waiting:
    async def early(self):
        for _ in range(10):
            await asyncio.sleep(hungry.spin(0.03) or 0)

    async def late(self):
        for _ in range(10):
            await asyncio.sleep(hungry.spin(0.03) or 0)


def kinds():
    ray.get([repeated.options(num_cpus=2).remote() for _ in range(4)])
    ray.get([renamed.options(name="my name").remote()])
    ray.wait([greedy.remote()])
    ray.get(parent.remote())
    plain, threaded, waiting = (
        Plain.options(name="named").remote(),
        Threaded.remote(),
        Waiting.remote(),
    )
    identity = ray.get(plain.step.remote())
    ray.get(list(plain.stream.remote()))
    ray.get([threaded.left.remote(), threaded.right.remote()])
    ray.get([waiting.early.remote(), waiting.late.remote()])
    for _ in range(10):
        ray.put(list(range(500_000)))
    for is_killed in [True, False]:  # a worker that is killed loses its last events
        with contextlib.suppress(ray.exceptions.RayError):
            ray.get(doomed.remote(is_killed))
    return identity


def data():
    class Model:
        def __call__(self, batch):
            return predict(batch)

    def predict(batch):
        hungry.spin(0.2)
        return batch

    def clean(batch):
        hungry.spin(0.2)
        return batch

    rows = ray.data.range(4, override_num_blocks=4).materialize().map_batches(clean).materialize()
    rows.map_batches(Model, compute=ray.data.ActorPoolStrategy(size=1)).materialize()


def many():
    ray.get([empty.options(name="first").remote() for _ in range(8000)])
    ray.get([empty.remote() for _ in range(12_000)])


def alone():
    ray.get([renamed.remote(), renamed.remote()])


def sudden():
    """Workers that exist become actors, and are asleep in a method within a tick or two."""
    ray.get([renamed.remote(), renamed.remote()])
    actors = [Threaded.remote(), Threaded.remote()]
    ray.get([actor.left.remote() for actor in actors])


if __name__ == "__main__":
    ray.init(
        address="local",
        num_cpus=2,
        object_store_memory=200 << 20,
        include_dashboard=sys.argv[1] in ("kinds", "many"),
        dashboard_port=0,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
    )
    print(ray._private.worker.global_worker.node.webui_url, flush=True)
    sys.stdin.readline()
    sys.stdout = sys.stderr  # Ray reports a worker's death there
    print(json.dumps(globals()[sys.argv[1]]()), file=sys.__stdout__, flush=True)
    time.sleep(3600)
