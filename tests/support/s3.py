"""SeaweedFS on loopback, as an S3 server that checks signatures."""

import contextlib
import json

import boto3
import botocore.config
import botocore.exceptions

from support.needs import need
from support.network import free_address
from support.tools import CACHE, wait_for

KEY, SECRET = "a-key-for-the-tests", "a/secret+for=the:tests"
# The program may itself be under /tmp.
WITH_OWN_TMP = 'exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 "$@"'


class S3:
    def __init__(self, lab):
        weed = CACHE / "s3/bin/weed"
        need(weed.exists(), "SeaweedFS, which tests/run.sh installs with micromamba")
        identity = {"credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (lab.folder / "s3.json").write_text(json.dumps({"identities": [{"name": "a", **identity}]}))
        self.address = free_address()
        lab.start(
            # It has sockets at fixed paths in /tmp, which two servers would share.
            *["unshare", "--mount", "sh", "-c", WITH_OWN_TMP],
            *[weed, "server", "-dir", "/tmp", "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1"],
            *["-master.telemetry=false", "-master.raftHashicorp", "-master.volumeSizeLimitMB", 128],
            # On the default port, its parts reconnect at the start, which can leave it spinning.
            *["-master.port.grpc", free_address().split(":")[1]],
            *["-s3", "-s3.config", "s3.json", "-s3.port", self.address.split(":")[1]],
            *["-s3.port.grpc", free_address().split(":")[1], "-s3.port.iceberg", 0],
        )
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{self.address}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )
        wait_for(self._is_ready, "SeaweedFS", 90)

    def _is_ready(self):
        failures = botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError
        with contextlib.suppress(*failures):
            self.client.create_bucket(Bucket="bucket")
        with contextlib.suppress(*failures):
            return self.client.put_object(Bucket="bucket", Key="ready", Body=b"!")

    def files(self, url):
        """The contents of what is under it, by name."""
        prefix = url[len("s3://bucket/") :]
        listed = self.client.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", [])
        return {
            each["Key"][len(prefix) :]: self.client.get_object(Bucket="bucket", Key=each["Key"])[
                "Body"
            ].read()
            for each in listed
        }
