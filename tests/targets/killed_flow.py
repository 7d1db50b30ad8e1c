"""A Metaflow flow whose step is killed, as for want of memory, on its first attempt."""

import os
import signal

from metaflow import FlowSpec, current, retry, step

import hungry


def before_the_kill():
    hungry.spin(0.5)
    os.kill(os.getpid(), signal.SIGKILL)


class KilledFlow(FlowSpec):
    @retry(times=1)
    @step
    def start(self):
        if not current.retry_count:
            before_the_kill()
        self.next(self.end)

    @step
    def end(self):
        pass


if __name__ == "__main__":
    KilledFlow()
