"""Against SeaweedFS. What it lacks of AWS, such as a container's credentials, is a local mock."""

import collections
import http.client
import http.server
import json
import os
import re
import sys

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support import network
from support.needs import need_isolation
from support.processes import Lab
from support.runs import Run, generate_service, profctl, record
from support.s3 import KEY, S3, SECRET
from support.servers import certify, serving
from support.tools import FIXTURES, TARGETS, wait_for

FIXTURE = FIXTURES / "format-1"
JOB = ["--", sys.executable, TARGETS / "mix.py", 1, "parse=.2"]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    need_isolation()
    with Lab(tmp_path_factory.mktemp("s3")) as lab:
        yield S3(lab)


@pytest.fixture
def run(tmp_path):
    profctl("merge", FIXTURE, "--out", tmp_path / "my rün+1")
    return Run(tmp_path / "my rün+1")


@pytest.fixture
def clean(tmp_path, isolated):
    """An environment with no credentials, and no service to ask for any."""
    return {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}


def pass_on(s3, request):
    connection = http.client.HTTPConnection(s3.address)
    connection.request(request.method, request.path, request.body, dict(request.headers))
    reply = connection.getresponse()
    return reply.status, {"ETag": reply.getheader("ETag", "")}, reply.read()


def files_of(run):
    found = (path for path in run.folder.rglob("*") if path.is_file())
    return {str(path.relative_to(run.folder)): path.read_bytes() for path in found}


def counts_of(run, *selectors):
    return {tuple(frames): count for frames, count in run.stacks(*selectors)}


def test_a_stop_uploads_the_run_and_nothing_else_in_its_folder(s3, clean, tmp_path):
    folder = tmp_path / "run"
    job = ["--", "sh", "-c", 'echo mine >"$0/secrets.txt"; exec "$@"', folder, *JOB[1:]]
    options = ["--upload", " S3://bucket/a b/ü&=/ ", "--export", "raw", "--split", "process"]
    said = profctl(
        "record", "--out", folder, *options, *job, env={**clean, **s3.environment}
    ).stderr
    url = f"s3://bucket/a b/ü&=/run-{Run(folder).summary['run'][:8]}/"
    expected = files_of(Run(folder))
    assert expected.pop("secrets.txt") and any(name.startswith("processes/") for name in expected)
    assert f"uploaded to {url}" in said and s3.files(url) == expected
    stored = s3.client.head_object(Bucket="bucket", Key=url[12:] + "report.html")
    assert stored["ContentType"].startswith("text/html")


@pytest.mark.full
def test_a_service_uploads_each_sample_once_across_an_outage_and_a_crash(s3, clean, lab):
    store, _ = generate_service(lab.folder / "run", 1, 1, 10, 24, 180, 1000)
    expected = counts_of(store, "--from", "0")
    keys = []

    def answer(request):
        keys.append(request.path)
        # The second part is stored, but the service does not learn of it.
        return pass_on(s3, request) if len(keys) < 2 else (403, {}, pass_on(s3, request)[2])

    flags = ["--continuous", "--upload", "s3://bucket/service"]
    with serving(answer) as url:
        first = lab.coordinator(*flags, env={**clean, **s3.environment, "AWS_ENDPOINT_URL": url})
        wait_for(lambda: "samples wait" in first.process.log(), "the outage")
        first.process.kill()
    second = lab.coordinator(*flags, env={**clean, **s3.environment})
    parts = s3.files(json.loads(second.stop("--json").stdout)["uploaded"])
    assert len(parts) == 8 and not (store.folder / "upload.part").exists()
    found = collections.Counter()
    for name, data in parts.items():
        assert re.fullmatch(r"\d{4}-\d\d-\d\d/\d{6}-\d+/recording.sqlite", name)
        (lab.folder / name).parent.mkdir(parents=True)
        (lab.folder / name).write_bytes(data)
        found.update(counts_of(Run((lab.folder / name).parent)))
    assert found == expected
    profctl("merge", *(lab.folder / name for name in parts), "--out", lab.folder / "whole")
    assert counts_of(Run(lab.folder / "whole")) == expected


def test_a_large_file_goes_in_parts_and_each_failure_is_tried_again(s3, clean, run):
    (run.folder / "timeline.pftrace").write_bytes(os.urandom(35 << 20))
    requests, slow_down = [], b"<Error><Code>SlowDown</Code></Error>"

    def answer(request):
        requests.append(request.path)
        if requests.count(request.path) > 1:
            return pass_on(s3, request)
        if "partNumber=2" in request.path:
            return None
        return (200 if "?uploadId" in request.path else 503), {}, slow_down

    with serving(answer) as endpoint:
        environment = {**clean, **s3.environment, "AWS_ENDPOINT_URL_S3": endpoint + "/"}
        result = profctl("upload", run.folder, "s3://bucket", env=environment)
    assert s3.files(result.stdout.strip()) == files_of(run) and " MiB" in result.stderr
    assert len({path for path in requests if "partNumber" in path}) == 3


def test_parts_are_not_left_behind(s3, clean, run):
    (run.folder / "timeline.pftrace").write_bytes(bytes(17 << 20))

    def answer(request):
        return (403, {}, b"") if "partNumber=2" in request.path else pass_on(s3, request)

    with serving(answer) as endpoint:
        environment = {**clean, **s3.environment, "AWS_ENDPOINT_URL": endpoint}
        said = profctl("upload", run.folder, "s3://bucket/x", env=environment, status=1).stderr
    assert "timeline.pftrace: the server answers 403" in said
    assert not s3.client.list_multipart_uploads(Bucket="bucket").get("Uploads")
    assert not any(name.endswith("summary.json") for name in s3.files("s3://bucket/x/"))


def test_a_failed_upload_keeps_the_run_and_says_how_to_retry(s3, lab, act, clean):
    wrong = {**clean, **s3.environment, "AWS_SECRET_ACCESS_KEY": "not-the-secret"}
    coordinator = lab.coordinator("--upload", "s3://bucket/again", env=wrong)
    coordinator.agent("node", act("idle").pid)
    coordinator.wait_for_ticks("node", 1)
    said = coordinator.stop(status=3).stderr
    assert "SignatureDoesNotMatch" in said and "not-the-secret" not in said
    assert f"'profctl upload {coordinator.run.folder} URL'" in said
    again = profctl("upload", coordinator.run.folder, "s3://bucket/again", env=s3.environment)
    assert s3.files(again.stdout.strip()) == files_of(coordinator.run)


def test_missing_credentials_are_named_at_the_start_and_never_fail_the_job(clean, tmp_path):
    said = profctl("record", "--out", tmp_path / "r", "--upload", "s3://b", *JOB, env=clean).stderr
    assert said.startswith("profctl: the upload will fail as things are: there are no AWS cred")
    assert Run(tmp_path / "r").summary["samples"]


def is_signed(request, token, region):
    """By botocore's account."""
    names = request.headers["Authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    headers = {name: request.headers[name] for name in names}
    twin = AWSRequest(request.method, f"http://{headers['host']}{request.path}", headers)
    twin.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(KEY, SECRET), "s3", region)
    signature = signer.signature(signer.string_to_sign(twin, signer.canonical_request(twin)), twin)
    return headers.get("x-amz-security-token") == token and (
        request.headers["Authorization"].endswith(signature)
    )


@pytest.mark.parametrize("source", ["variables", "file", "batch", "pod", "instance"])
def test_session_credentials_come_from_where_aws_keeps_them(clean, run, tmp_path, source):
    stored = []

    def answer(request):
        keys = json.dumps({"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": "t/+="}).encode()
        if request.path == "/latest/api/token":
            return 200, {}, b"ticket"
        if request.path.startswith("/latest/"):
            assert request.headers["X-aws-ec2-metadata-token"] == "ticket"
            return 200, {}, keys if request.path.endswith("/role") else b"role\n"
        if request.path == "/v2/credentials/id":
            assert request.headers["Authorization"] == ("pod's" if source == "pod" else None)
            return 200, {}, keys
        if not is_signed(request, "t/+=", "eu-west-3"):
            return 400, {"X-Amz-Bucket-Region": "eu-west-3"}, b""
        stored.append(request.path)
        return 200, {}, b""

    (tmp_path / "token").write_text("pod's\r\n")
    (tmp_path / "keys").write_text(
        f"\ufeff[default]\r\naws_access_key_id=no\r\n\r\n[ work ]\r\n"
        f" AWS_ACCESS_KEY_ID = {KEY} \r\n"
        f"aws_secret_access_key={SECRET}\raws_session_token = t/+=\r\n"
    )
    # The test's own network namespace lends the mock the address that a container has it at.
    network.ip("address", "replace", "169.254.170.2/32", "dev", "lo")
    with serving(answer, "169.254.170.2", 80) as mock:
        variables = {
            "variables": {
                "AWS_ACCESS_KEY_ID": f"{KEY}\r",
                "AWS_SECRET_ACCESS_KEY": f" {SECRET}",
                "AWS_SESSION_TOKEN": "t/+=",
            },
            "file": {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "keys", "AWS_PROFILE": "work"},
            "batch": {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/id"},
            "pod": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{mock}/v2/credentials/id",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token",
            },
            "instance": {
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": mock,
                "AWS_EC2_METADATA_DISABLED": "",
            },
        }[source]
        profctl(
            "upload", run.folder, "s3://b", env={**clean, "AWS_ENDPOINT_URL": mock, **variables}
        )
    assert len(stored) == 4 and stored[-1].endswith("/summary.json")


def test_https_checks_the_certificate_and_shows_no_secret_of_the_url(clean, run, tmp_path):
    context = certify(tmp_path)
    requests = []
    with serving(lambda r: requests.append(r) or (201, {}, b""), context=context) as server:
        url = server.replace("//", "//me:hidden@") + "/runs/?sig=hidden"
        refused = profctl("upload", run.folder, url, env=clean, status=1)
        assert "certificate" in refused.stderr and not requests
        trusting = {**clean, "CURL_CA_BUNDLE": tmp_path / "a.pem", "PROFCOORD_UPLOAD_TOKEN": "t"}
        sent = profctl("upload", run.folder, url, env=trusting)
    assert sent.stdout.startswith(f"{server}/runs/my rün+1-")
    assert "hidden" not in refused.stderr + sent.stderr + sent.stdout
    assert {r.path.rsplit("/")[-1][:-11]: r.body for r in requests} == files_of(run)
    assert all(r.path.startswith("/runs/my%20r%C3%BCn%2B1-") for r in requests)
    assert {r.headers["Authorization"] for r in requests} == {"Bearer t"}


@pytest.mark.parametrize("url", ["ftp://a/b", "s3://", "s3://a b/c", "s3://b/../c", "https://"])
def test_a_wrong_url_is_refused_before_anything_is_recorded(clean, tmp_path, url):
    assert not record(tmp_path / "r", "--upload", url, *JOB, env=clean, status=2).folder.exists()


def test_a_live_run_is_not_uploaded(lab, clean):
    folder = lab.coordinator().run.folder
    assert "unfinished" in profctl("upload", folder, "s3://b", env=clean, status=1).stderr
