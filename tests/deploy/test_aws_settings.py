"""An upload goes where botocore's would, and is signed as that would be. AWS is a local mock."""

import json
import re
import subprocess
import sys
from urllib.parse import parse_qsl

import pytest

from support.runs import profctl
from support.servers import serving
from support.tools import FIXTURES

PUT = "import boto3; boto3.client('s3').put_object(Bucket='b', Key='k', Body=b'')"
STS_REPLY = """<{0}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><{0}Result>
<Credentials><AccessKeyId>{1}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>of-{1}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>
</{0}Result></{0}Response>"""
ROLE = "arn:aws:iam::123456789012:role/"


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = s\n"


def role(name, *lines):
    return "\n".join([f"role_arn = {ROLE}{name}", *lines, ""])


WEB = {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": f"{ROLE}pod"}
# The config file, the credentials file, variables, and how the request for S3 starts.
SETUPS = {
    "default profile": (
        "",
        f"[default]\n{keys('no')}[a]\n{keys('a')}[b]\n{keys('b')}",
        {"AWS_DEFAULT_PROFILE": "a", "AWS_PROFILE": "b"},
        "/all a us-east-1",
    ),
    "web identity": ("", f"[default]\n{keys('no')}", WEB, "/all pod.by.a+b= us-east-1"),
    "web identity of a profile": (
        f"[default]\nregion=eu-west-3\n{role('web', 'web_identity_token_file = token')}",
        "",
        {},
        "/all web.by.a+b= eu-west-3",
    ),
    "chain of roles": (
        f"[default]\n{role('last', 'source_profile = my first', 'external_id = x+y')}"
        f"[profile 'my first']\n{role('first', 'source_profile=user')}",
        f"[user]\n{keys('user')}",
        WEB,
        "/all last.by.first.by.user.x+y us-east-1",
    ),
    "its own source": (
        f"[profile a]\n{role('own', 'source_profile = a')}{keys('a')}",
        "",
        {"AWS_PROFILE": "a"},
        "/all own.by.a us-east-1",
    ),
    "role of a container": (
        f"[default]\n{role('job', 'credential_source = EcsContainer')}",
        "",
        {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "MOCK/container"},
        "/all job.by.container us-east-1",
    ),
    "endpoint": (
        f"# mine\r\n[default]\r\n\r\nEndpoint_URL : MOCK/private/ \r\n{keys('config')}",
        "",
        {"AWS_ENDPOINT_URL": ""},
        "/private config us-east-1",
    ),
    "endpoint of a service": (
        "[default]\nendpoint_url = MOCK/no\nservices = own\n"
        "[services own]\nsts =\n  endpoint_url = MOCK/no\ns3 =\n  endpoint_url = MOCK/private\n",
        f"[default]\n{keys('file')}",
        {"AWS_ENDPOINT_URL": ""},
        "/private file us-east-1",
    ),
}


@pytest.fixture
def aws(tmp_path, isolated):
    """Runs with a set-up. A role's key tells the story of who assumed it."""
    stored = []

    def answer(request):
        signer = re.search(r"Credential=(.*?)/\d+/(.*?)/", request.headers["Authorization"] or "")
        session = request.headers["X-Amz-Security-Token"]
        assert not signer or session == (f"of-{signer[1]}" if ".by." in signer[1] else None)
        if request.method == "GET":
            found = {"AccessKeyId": "container", "SecretAccessKey": "s", "Token": ""}
            return 200, {}, json.dumps({**found, "Expiration": "2099-01-01T00:00:00Z"}).encode()
        if request.method == "PUT":
            stored.append(f"{request.path.split('/b/')[0]} {signer[1]} {signer[2]}")
            return 200, {}, b""
        form = dict(parse_qsl(request.body.decode()))
        by = [signer[1] if signer else form["WebIdentityToken"], form.get("ExternalId")]
        key = form["RoleArn"][len(ROLE) :] + ".by." + ".".join(filter(None, by))
        return 200, {}, STS_REPLY.format(form["Action"], key).encode()

    def prepare(config, credentials, variables):
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws/config").write_text(config.replace("MOCK", mock))
        (tmp_path / ".aws/credentials").write_text(credentials)
        (tmp_path / "token").write_text("a+b=")
        usual = {"AWS_ENDPOINT_URL": "MOCK/all", "AWS_EC2_METADATA_DISABLED": "true"}
        usual["AWS_DEFAULT_REGION"] = "" if "region" in config else "us-east-1"
        variables = {**usual, "HOME": str(tmp_path), **variables}
        env = {name: value.replace("MOCK", mock) for name, value in variables.items() if value}
        return stored, {"env": env, "cwd": tmp_path}

    with serving(answer) as mock:
        yield prepare


@pytest.mark.parametrize("name", SETUPS)
def test_the_identity_and_the_server_are_botocores(aws, name, pytestconfig):
    *setup, expected = SETUPS[name]
    stored, options = aws(*setup)
    profctl("upload", FIXTURES / "format-1", "s3://b", **options)
    if pytestconfig.option.full:
        subprocess.run([sys.executable, "-c", PUT], check=True, **options)
    assert set(stored) == {expected}


@pytest.mark.parametrize(
    ("config", "variables", "words"),
    [
        ("sso_session = a\nsso_role_name = b", {}, "cannot follow the sso_role_name"),
        ("credential_process = true", {}, "cannot follow the credential_process"),
        (role("a", "source_profile = b", "mfa_serial = 1"), {}, "cannot follow the mfa_serial"),
        (role("a", "source_profile = default"), {}, "form a loop"),
        (role("a", "source_profile = absent"), {}, "has no credentials"),
        (role("a"), {}, "needs either a source_profile"),
        ("region", {}, "line 2 of"),
        (keys("a"), {"AWS_PROFILE": "absent"}, "no profile 'absent'"),
        ("", {**WEB, "AWS_WEB_IDENTITY_TOKEN_FILE": "absent"}, "cannot read absent"),
    ],
)
def test_what_cannot_be_followed_is_refused_and_not_passed_over(aws, config, variables, words):
    container = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "MOCK/container"}
    stored, options = aws(f"[default]\n{config}\n", "", {**container, **variables})
    assert words in profctl("upload", FIXTURES / "format-1", "s3://b", status=1, **options).stderr
    assert not stored
