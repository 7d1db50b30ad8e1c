"""Nothing in an agent grows or runs out as jobs come and go."""

import os

import pytest

from support.processes import memory_mib
from support.tools import IS_SANITIZED, SYSTEM_PYTHON, wait_for

# For each line that it reads, forks so many jobs, each with a file of its own of so many names.
FORKER = """import os, sys, time
print(flush=True)
number = 0
for line in sys.stdin:
    jobs, names = map(int, line.split())
    for _ in range(jobs):
        number += 1
        if not os.fork():
            path = os.path.abspath(f"job{number}.py")
            with open(path, "w") as file:
                file.write("time.sleep(0.5)\\n")
                file.writelines(f"n{os.urandom(20).hex()}\\n" for _ in range(names))
            exec(compile("time.sleep(0.5)", path, "exec"))
            os.unlink(path)
            os._exit(0)
    for _ in range(jobs):
        os.wait()
    print(number, flush=True)"""


class Churn:
    def __init__(self, lab):
        self.forker = lab.start(SYSTEM_PYTHON, "-Sc", FORKER)
        assert self.forker.stdout.readline()
        self.coordinator = lab.coordinator("--rate", 20, "--keep", "16s")  # for short segments
        self.agent = self.coordinator.agent("node", self.forker.pid)
        self.coordinator.wait_for_ticks("node", 1)

    def until_captured(self, files, jobs, names):
        query = "SELECT count(*) FROM sources WHERE path LIKE '%/job%'"
        while self.coordinator.run.query(query)[0][0] < files:
            assert "source" not in self.agent.log()
            print(jobs, names, file=self.forker.stdin, flush=True)
            assert self.forker.stdout.readline()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.agent.pid}/fd"))


@pytest.mark.full
def test_source_is_still_captured_after_far_more_than_fits_at_once(lab):
    churn = Churn(lab)
    churn.until_captured(60, jobs=3, names=40_000)  # each 0.8 MiB, compressed
    assert IS_SANITIZED or memory_mib(churn.agent.pid, "RssAnon") < 24


@pytest.mark.full
def test_memory_and_descriptors_are_flat_over_thousands_of_jobs(lab):
    churn = Churn(lab)
    descriptors = churn.descriptors()
    churn.until_captured(1000, jobs=50, names=100)
    before = memory_mib(churn.agent.pid, "RssAnon")
    churn.until_captured(3000, jobs=50, names=100)
    after = memory_mib(churn.agent.pid, "RssAnon")
    print(f"{before:.2f} MiB after 1,000 jobs, and {after:.2f} MiB after 3,000")
    assert IS_SANITIZED or after - before < 1
    wait_for(lambda: churn.descriptors() <= descriptors, "the jobs' descriptors to be closed")
