"""A Ray or Dask cluster that runs jobs by name. It prints a line once it is up. Given a job's name,
it prepares that and prints its workers' pids; given another line, it runs it and prints a third.

usage: clinic.py ray | dask
"""

import asyncio
import contextlib
import json
import os
import sys
import time

import ailments


class Ray:
    def __init__(self):
        import ray

        self.ray = ray
        ray.init(
            address="local",
            num_cpus=2,
            object_store_memory=300 << 20,
            include_dashboard=False,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
        )
        self.functions = {}

    def submit(self, function, *arguments, **options):
        if function not in self.functions:
            self.functions[function] = self.ray.remote(max_retries=0)(function)
        return self.functions[function].options(**options).remote(*arguments)

    def gather(self, futures):
        return self.ray.get(list(futures))

    def actor(self, kind=ailments.Service, *arguments, **options):
        actor = self.ray.remote(kind).options(num_cpus=0, **options).remote(*arguments)
        self.ray.get(actor.__ray_ready__.remote())
        return actor


class Dask:
    def __init__(self, workers=2, threads=1):
        import distributed

        self.client = distributed.Client(
            n_workers=workers, threads_per_worker=threads, dashboard_address=None, memory_limit=0
        )
        self.gather = lambda futures: self.client.gather(list(futures))

    def submit(self, function, *arguments):
        return self.client.submit(function, *arguments, pure=False)


def each(cluster, function, count, *arguments, **options):
    return cluster.gather(cluster.submit(function, *arguments, **options) for _ in range(count))


def report_pid():
    ailments.ordinary(0.1)
    return os.getpid()


# Each job is a generator, which yields once it is prepared.


def batch(function, count, *arguments, **options):
    def job(cluster):
        yield
        each(cluster, function, count, *arguments, **options)

    return job


def one_lingers(work):
    def job(cluster):
        yield
        lingerings = [(work, 1.6) if n == 7 else None for n in range(12)]
        cluster.gather(cluster.submit(ailments.ordinary, 0.16, how) for how in lingerings)

    return job


def distant_worker(cluster):
    pids = cluster.client.run(os.getpid)
    far = max(pids, key=pids.get)
    cluster.client.run(ailments.slow_down, 0.2, workers=[far])
    yield
    each(cluster, ailments.fetch, 36, 0.08)
    cluster.client.run(ailments.slow_down, 0)


class Barrier:
    def __init__(self, parties):
        self.parties, self.steps = parties, {}

    async def meet(self, step):
        arrivals, event = self.steps.setdefault(step, ([], asyncio.Event()))
        arrivals.append(step)
        if len(arrivals) == self.parties:
            event.set()
        await event.wait()


def in_step(extras):
    def job(cluster):
        import ray

        barrier, ranks = cluster.actor(Barrier, len(extras)), [cluster.actor() for _ in extras]
        yield
        cluster.gather(
            rank.call.remote("train", 22, extra, lambda step: ray.get(barrier.meet.remote(step)))
            for rank, extra in zip(ranks, extras)
        )

    return job


def threaded_actor(work):
    def job(cluster):
        actor = cluster.actor(max_concurrency=3)
        yield
        cluster.gather(actor.call.remote(work, 0.3) for _ in range(18))

    return job


def threaded_worker(cluster):
    threaded = Dask(workers=1, threads=4)
    each(threaded, report_pid, 4)
    yield
    each(threaded, ailments.score, 24, 0.3)
    threaded.client.close()


def one_is_large(function):
    def job(cluster):
        yield
        cluster.gather(cluster.submit(function, 400 if n == 2 else 8) for n in range(6))

    return job


def hoarding_actor(cluster):
    actor = cluster.actor()
    yield
    for _ in ailments.during(5.5):
        cluster.gather([actor.call.remote("remember", 40)])


def hoarding_workers(cluster):
    yield
    for _ in ailments.during(5.5):
        each(cluster, ailments.remember, 4, 0)


def fatal(function):
    def job(cluster):
        yield
        future = cluster.submit(function)
        if isinstance(cluster, Dask):
            time.sleep(0.8)
            future.cancel()
        with contextlib.suppress(Exception, asyncio.CancelledError):
            cluster.gather([future])
        time.sleep(0.3)

    return job


def records_as_argument(cluster):
    records = ailments.make_records(100_000)
    yield
    for _ in ailments.during(2.5):
        each(cluster, ailments.count_records, 1, records)  # at records_as_argument


def records_as_result(cluster):
    yield
    for _ in ailments.during(3):
        each(cluster, ailments.make_records, 1, 100_000)


def serial_start(cluster):
    yield
    ailments.parse(2)
    each(cluster, ailments.ordinary, 8, 0.2)


def serial_steps(cluster):
    yield
    for _ in range(8):
        each(cluster, ailments.ordinary, 2, 0.04)
        ailments.order(0.3)


def crumbs(cluster):
    yield
    for _ in ailments.during(2.5):
        cluster.gather(cluster.client.map(abs, range(1000), pure=False))


def on_gpu(percent, work):
    def job(cluster):
        each(cluster, ailments.use_gpu, 1, percent, None, 0)
        yield
        each(cluster, ailments.use_gpu, 1, percent, work, 2.5)

    return job


def uneven(cluster):
    yield
    cluster.gather(cluster.submit(ailments.ordinary, 0.1 + n * 7 % 10 / 30) for n in range(24))


def at_rest(cluster):
    yield
    time.sleep(2)


def crowded(cluster):
    each(cluster, ailments.ordinary, 6, 1, num_cpus=0.3)
    yield
    each(cluster, ailments.parse, 12, 0.8, num_cpus=0.3)


JOBS = {
    "python loop": batch(ailments.ordinary, 8, 0.1, ("score", 0.3)),
    "more python loops": batch(ailments.ordinary, 14, 0.1, ("score", 0.3)),
    "numpy call": batch(ailments.ordinary, 8, 0.1, ("order", 0.3)),
    "slow server": batch(ailments.ordinary, 8, 0.1, ("download", 0.3)),
    "large input": one_lingers("parse"),
    "stalled read": one_lingers("download"),
    "distant worker": distant_worker,
    "slow rank": in_step([0, 0.08, 0]),
    "threaded actor": threaded_actor("parse"),
    "threaded worker": threaded_worker,
    "pool in a task": batch(ailments.fan_out, 1, "score", 4, 1.5),
    "large array": one_is_large(ailments.stack_images),
    "many objects": one_is_large(ailments.list_rows),
    "hoarding actor": hoarding_actor,
    "hoarding workers": hoarding_workers,
    "killed": fatal(ailments.vanish),
    "crashed": fatal(ailments.crash),
    "records as argument": records_as_argument,
    "records as result": records_as_result,
    "own pickling": batch(ailments.snapshot, 2, 1.2),
    "serial start": serial_start,
    "serial steps": serial_steps,
    "crumbs": crumbs,
    "decoding": on_gpu(10, "parse"),
    "streaming": on_gpu(20, "download"),
    "crowded": crowded,
    "native threads": batch(ailments.fan_out, 2, "digest", 4, 1.5),
    "even": batch(ailments.ordinary, 20, 0.25),
    "uneven": uneven,
    "equal ranks": in_step([0.03, 0.03, 0.03]),
    "threads that wait": threaded_actor("download"),
    "busy gpu": on_gpu(95, "parse"),
    "at rest": at_rest,
    "a moment": batch(ailments.fan_out, 1, "score", 3, 0.25),
}


def main():
    cluster = Ray() if sys.argv[1] == "ray" else Dask()
    answers, sys.stdout = sys.stdout, sys.stderr  # Ray reports a worker's death there
    print("up", file=answers, flush=True)
    for name in sys.stdin:
        each(cluster, ailments.forget, 4)
        pids = sorted(set(each(cluster, report_pid, 4)))
        job = JOBS[name.strip()](cluster)
        next(job)
        print(json.dumps(pids), file=answers, flush=True)
        sys.stdin.readline()
        next(job, None)
        print("done", file=answers, flush=True)


if __name__ == "__main__":
    main()
