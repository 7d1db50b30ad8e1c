"""usage: ray_libraries.py tune|train|serve RUN"""

import sys
import tempfile
import time
import urllib.request

import ray

import profcoord


def work(config=None):
    for _ in range(20):  # so that it is read again once its worker is known as an actor
        time.sleep(0.1)


def tune():
    from ray import tune

    settings = tune.RunConfig(storage_path=tempfile.mkdtemp(), verbose=0)
    space = {"width": tune.grid_search([1, 2, 3])}
    results = tune.Tuner(work, param_space=space, run_config=settings).fit()
    print("ANSWER", *(result.path.split("work_")[-1][:11] for result in results))


def train():
    from ray.train import RunConfig, ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    DataParallelTrainer(
        work,
        train_loop_config={},
        scaling_config=ScalingConfig(num_workers=2),
        run_config=RunConfig(storage_path=tempfile.mkdtemp()),
    ).fit()


def serve():
    from ray import serve

    @serve.deployment
    class Ranker:
        async def __call__(self, request):
            time.sleep(0.2)

    serve.run(Ranker.bind(), route_prefix="/rank")
    for number in range(8):
        urllib.request.urlopen(f"http://127.0.0.1:8000/rank/planted{number}").read()


ray.init(num_cpus=4, include_dashboard=False, object_store_memory=100 << 20)
with profcoord.ray.profile(sys.argv[2], cpu_budget=0):
    globals()[sys.argv[1]]()
