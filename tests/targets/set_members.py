"""Keeps its running tasks in a set, as a Dask worker does, and replaces that set once."""

import time


class Task:
    def __init__(self, owner):
        self.key, self.owner = object(), owner


class Worker:
    def __init__(self):
        self.running = {Task("other")}


def run(worker, key):
    time.sleep(0.5)


worker = Worker()
old_set = worker.running
for task in map(Task, ["first", "same-set", "new-set"]):
    if task.owner == "new-set":
        worker.running = set()
    worker.running.add(task)
    run(worker, task.key)
