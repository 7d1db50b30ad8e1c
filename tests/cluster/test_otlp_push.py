"""`profcoord --otlp`, against a collector that misbehaves and against OpenTelemetry's own."""

import contextlib
import gzip
import json
import re
import socket
import sys
import threading
import time
import urllib.request

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceResponse as Response,
)

from support.needs import need_program
from support.network import free_address
from support.otlp import read_samples, seconds_by
from support.runs import generate, generate_service, profctl
from support.servers import certify, serving
from support.tools import BIN, wait_for

ACCEPTED = 200, {}, b""
WINDOWS = 3
SECRET = "hunter2-of-the-collector"
approx = pytest.approx


class Collector:
    """Gives its replies in turn, and then accepts. Each is as `serving` wants it, or a function."""

    def __init__(self, *replies, max_bytes=None):
        self.replies, self.max_bytes = list(replies), max_bytes
        self.requests, self.times, self.accepted = [], [], []

    def __call__(self, request):
        body = gzip.decompress(request.body)
        self.times.append(time.monotonic())
        self.requests.append(request)
        if self.max_bytes and len(body) > self.max_bytes:
            return 413, {}, b""
        reply = self.replies.pop(0) if self.replies else ACCEPTED
        reply = reply() if callable(reply) else reply
        if reply == ACCEPTED:
            self.accepted.append(body)
        return reply

    def samples(self):
        return [sample for body in self.accepted for sample in read_samples(body)]


@pytest.fixture
def run(lab):
    """An unfinished run, whose windows all wait to be pushed."""
    run = generate(lab.folder / "run", 1, 60 * WINDOWS, 2)
    run.query("UPDATE run SET finished = 0")
    run.query("UPDATE nodes SET flushed = 1")
    return run


def start(lab, url, *flags, **options):
    return lab.coordinator("--otlp", url, *flags, **options)


def wait_until_pushed(run):
    ((last,),) = run.query("SELECT max(id) FROM windows WHERE level = 0")
    cursor = run.folder / "otlp.cursor"
    wait_for(
        lambda: cursor.exists() and f"window {last + 1} " in cursor.read_text(), "the push", 180
    )


def assert_each_sample_came_once(run, collector):
    found = seconds_by(lambda sample: sample.frames, collector.samples())
    ((period_ns,),) = run.query("SELECT nominal_period_ns FROM run")
    assert found == approx({tuple(f): count * period_ns / 1e9 for f, count in run.stacks()})


def test_windows_wait_out_an_outage_and_come_once_each(lab, run):
    collector = Collector(ACCEPTED, (503, {"Retry-After": "2"}, b""))
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{SECRET}, x-team = a=b,"}
    with serving(collector) as url:
        coordinator = start(lab, f"{url}/base/", env=headers)
        wait_until_pushed(run)
        coordinator.process.kill()
    assert_each_sample_came_once(run, collector)
    _, refused, again, _ = collector.requests
    assert again.body == refused.body and collector.times[2] - collector.times[1] >= 2
    assert again.path == "/base/v1development/profiles"
    assert again.headers["Content-Type"] == "application/x-protobuf"
    assert (again.headers["Authorization"], again.headers["X-Team"]) == (f"Bearer {SECRET}", "a=b")
    ((start_ns,),) = run.query("SELECT started_real_ns FROM run")
    times = {
        (s.profile.time_unix_nano - start_ns, s.profile.duration_nano) for s in collector.samples()
    }
    assert times == set(
        run.query("SELECT start_ns, end_ns - start_ns FROM windows WHERE level = 0")
    )
    log = coordinator.process.log()
    assert "answers 503" in log and "takes profiles again" in log and SECRET not in log


@pytest.mark.full
def test_a_restart_goes_on_within_a_window_that_was_split(lab, run):
    collector = Collector(ACCEPTED, (429, {"Retry-After": "3600"}, b""), max_bytes=12000)
    with serving(collector) as url:
        first = start(lab, url)
        wait_for(lambda: "answers 429" in first.process.log(), "the refusal")
        first.process.kill()
        assert "stack 0" not in (run.folder / "otlp.cursor").read_text()
        second = start(lab, url)
        wait_until_pushed(run)
        second.process.kill()
    assert len(collector.accepted) > 2 * WINDOWS
    assert_each_sample_came_once(run, collector)


@pytest.mark.full
@pytest.mark.parametrize("reply", [None, *((status, {}, b"") for status in [301, 429, 502, 504])])
def test_a_passing_failure_loses_nothing(lab, run, reply):
    collector = Collector(reply)
    with serving(collector) as url:
        coordinator = start(lab, url)
        wait_until_pushed(run)
        coordinator.stop()
    assert_each_sample_came_once(run, collector)


PARTIAL = Response(partial_success={"rejected_profiles": 1, "error_message": "too old"})


@pytest.mark.full
@pytest.mark.parametrize(
    "status, message, logged",
    [
        (400, Status(message="no\nsuch type"), "answers 400: no?such type"),
        (401, Status(message=f"bad key {SECRET}"), "answers 401: check OTEL_EXPORTER_OTLP_HEADERS"),
        (500, Status(), "answers 500"),
        (200, PARTIAL, "rejects some profiles: too old"),
    ],
)
def test_what_is_refused_is_not_sent_again(lab, run, status, message, logged):
    collector = Collector((status, {}, message.SerializeToString()))
    with serving(collector) as url:
        coordinator = start(lab, url.replace("//", f"//user:{SECRET}@") + f"?key={SECRET}")
        wait_until_pushed(run)
        coordinator.stop()
    assert len({request.body for request in collector.requests}) == WINDOWS
    assert len(collector.requests) == WINDOWS
    assert collector.requests[0].path == f"/v1development/profiles?key={SECRET}"
    assert logged in coordinator.process.log() and SECRET not in coordinator.process.log()


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["--continuous"]])
def test_a_hung_collector_does_not_hold_up_sigterm(lab, run, flags):
    """The request is abandoned, and not left to time out, which the log would say."""
    released = threading.Event()
    collector = Collector(lambda: released.wait() and None)
    with serving(collector) as url, contextlib.ExitStack() as stack:
        stack.callback(released.set)
        coordinator = start(lab, url, *flags)
        wait_for(lambda: collector.requests, "a request")
        coordinator.process.terminate()
        assert coordinator.process.wait(60) == 0
    assert len(collector.requests) == 1
    log = coordinator.process.log()
    assert "does not answer" in log and not (run.folder / "otlp.cursor").exists()
    assert flags or f"{WINDOWS} windows were not sent, from 0 s on" in log


@pytest.mark.full
def test_the_stop_sends_what_is_left_though_it_was_to_wait(lab, run):
    collector = Collector((503, {"Retry-After": "3600"}, b""))
    with serving(collector, context=certify(lab.folder)) as url:
        coordinator = start(lab, url, env={"REQUESTS_CA_BUNDLE": lab.folder / "a.pem"})
        wait_for(lambda: "answers 503" in coordinator.process.log(), "the refusal")
        coordinator.stop()
    assert_each_sample_came_once(run, collector)


@pytest.mark.full
@pytest.mark.parametrize("cursor", ["nonsense", "0000000000000007 window 99 stack 0\n"])
def test_a_cursor_that_is_damaged_or_another_run_s_loses_nothing(lab, run, cursor):
    (run.folder / "otlp.cursor").write_text(cursor)
    collector = Collector()
    with serving(collector) as url:
        coordinator = start(lab, url)
        coordinator.stop()
    assert_each_sample_came_once(run, collector)
    assert ("is damaged" in coordinator.process.log()) == (cursor == "nonsense")


@pytest.mark.full
def test_samples_that_expire_in_an_outage_are_said_to_be_lost(lab, isolated):
    coordinator = start(lab, f"http://{free_address()}", "--keep", "4s")
    coordinator.agent("node", lab.target(sys.executable, "awkward.py").pid)
    wait_for(lambda: "profiles wait" in coordinator.process.log(), "the outage")
    wait_for(lambda: "expired before they could be sent" in coordinator.process.log(), "the loss")
    assert coordinator.process.log().count("profiles wait in the recording") == 1


@pytest.mark.parametrize(
    "url, headers, complaint",
    [
        ("127.0.0.1:4318", "", "starts with http://"),
        (f"http://user:{SECRET}@127.0.0.1:port", "", "malformed"),
        ("http://127.0.0.1:1", f"a=b,Bearer {SECRET}", "entry 2 of OTEL_EXPORTER_OTLP_HEADERS"),
        ("http://127.0.0.1:1", f"a={SECRET}%0D%0Ab: c", "entry 1 of OTEL_EXPORTER_OTLP_HEADERS"),
    ],
)
def test_wrong_settings_are_refused_at_the_start(lab, url, headers, complaint):
    command = [BIN / "profcoord", "--out", "run", "--listen", "127.0.0.1:0", "--otlp", url]
    process = lab.start(*command, env={"OTEL_EXPORTER_OTLP_HEADERS": headers})
    assert process.wait(60) == 2
    assert complaint in process.log() and SECRET not in process.log()


@pytest.mark.full
def test_a_service_sends_the_old_windows_of_jobs_and_nodes_that_are_gone(lab):
    """They are far outside the last hour, which is all that a reader of a store gets by default."""
    run, _ = generate_service(lab.folder / "run", 1, 8, 1, 99, 9999, 1000)
    expected = run.rows("--quick", "--from", 0, "--by", "job", "--state", "all")
    collector = Collector()
    with serving(collector) as url:
        flags = ["--continuous", "--keep-detail", "1d", "--metrics", "127.0.0.1:0"]
        coordinator = start(lab, url, *flags)
        wait_until_pushed(run)
        port = re.search(r"healthz on port (\d+)", coordinator.process.log())[1]

        def is_counted():
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                return re.search(rb"otlp_windows_total (\d+)", reply.read())[1] == b"480"

        wait_for(is_counted, "the metric")
    found = seconds_by(lambda sample: sample.attributes["job"], collector.samples())
    assert found == approx({name: row["self_seconds"] for name, row in expected.items()})
    assert len(found) > 4


@pytest.mark.full
def test_an_export_refuses_the_time_that_has_lost_its_ranks(lab):
    run, _ = generate_service(lab.folder / "run", 1, 1, 1, 99, 10, 1000)
    export = ["export", run.folder, "-o", lab.folder / "run.otlp"]
    assert "only sums are kept" in profctl(*export, status=1).stderr
    profctl(*export, "--from", "-5m")
    samples = read_samples((lab.folder / "run.otlp").read_bytes())
    assert sum(sample.seconds for sample in samples) == approx(5 * 60 * 16)


def read_pairs(attributes, texts):
    """From the collector's JSON, which has some values in the table of strings."""
    values = {texts[attribute["keyStrindex"]]: attribute["value"] for attribute in attributes}
    return {k: v.get("stringValue") or texts[v["stringValueStrindex"]] for k, v in values.items()}


@pytest.mark.full
def test_opentelemetry_s_receiver_gets_a_live_job_through_restarts_of_both(lab, isolated):
    program = need_program("otlp-receiver", "otlp-receiver")
    address, listen, output = free_address(), free_address(), lab.folder / "received.json"
    stored = {}

    def start_receiver():
        with output.open("a") as stream:
            receiver = lab.start(program, address, stdout=stream)
        wait_for(is_listening, "the receiver")
        return receiver

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0

    def start_coordinator():
        return start(lab, f"http://{address}", "--keep", "32s", listen=listen)

    def wait_for_log(text):
        wait_for(lambda: text in coordinator.process.log(), text)

    def note_stored():
        sums = "SELECT window_id, sum(wall_ns) FROM thread_sums GROUP BY window_id"
        stored.update(coordinator.run.query(sums))

    receiver, coordinator = start_receiver(), start_coordinator()
    job = lab.target(sys.executable, "awkward.py", env={"RANK": 3, "WORLD_SIZE": 4})
    coordinator.agent("node", job.pid)
    wait_for(output.read_text, "the first window")
    receiver.terminate()
    assert receiver.wait(60) == 0, receiver.log()
    wait_for_log("profiles wait in the recording")
    coordinator.process.kill()
    note_stored()
    coordinator = start_coordinator()
    wait_for_log("profiles wait in the recording")
    start_receiver()
    wait_for_log("takes profiles again")
    coordinator.wait_for_ticks("node", 100)
    note_stored()
    coordinator.stop()
    note_stored()

    requests = [json.loads(line) for line in output.read_text().split("\n") if line]
    received_ns = 0
    for request in requests:
        dictionary, (service,) = request["dictionary"], request["resourceProfiles"]
        texts = dictionary["stringTable"]
        assert read_pairs(service["resource"]["attributes"], texts)["service.name"] == "awkward.py"
        pairs = read_pairs(dictionary["attributeTable"][1:], texts)
        assert (pairs["job"], pairs["rank"]) == ("awkward.py", "3")
        assert {"plunge", "spin"} <= set(texts)
        for profile in service["scopeProfiles"][0]["profiles"]:
            values = sum(int(sample["values"][0]) for sample in profile["samples"])
            received_ns += values * int(profile.get("period", 1))
    assert len(requests) == len(stored) >= 3
    assert received_ns == approx(sum(stored.values()), abs=len(stored) * 5e6)
