"""A Metaflow flow whose first step runs on AWS Batch, unless LOCALLY is set."""

import importlib.util
import os
import time

from metaflow import FlowSpec, batch, retry, step

where = retry if os.getenv("LOCALLY") else batch(image="python", queue="queue", iam_role="role")


def in_container():
    deadline = time.monotonic() + 0.5
    while time.monotonic() < deadline:
        pass


class RemoteFlow(FlowSpec):
    @where
    @step
    def start(self):
        in_container()
        self.origin = importlib.util.find_spec("profcoord").origin
        self.next(self.end)

    @step
    def end(self):
        print("profcoord came from", self.origin)


if __name__ == "__main__":
    RemoteFlow()
