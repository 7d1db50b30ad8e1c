"""Stands in for AWS Batch's API. It runs each job's own command, with only the job's variables."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWERS = {
    "describejobqueues": {
        "jobQueues": [{"computeEnvironmentOrder": [{"computeEnvironment": "a"}]}]
    },
    "describecomputeenvironments": {"computeEnvironments": [{"computeResources": {"type": "EC2"}}]},
    "describejobdefinitions": {"jobDefinitions": [{"jobDefinitionArn": "arn"}]},
    "terminatejob": {},
}


class Batch(ThreadingHTTPServer):
    def __init__(self, lab, image):
        """`image` has the variables that the container starts with."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.lab, self.image, self.jobs = lab, image, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def submitjob(self, request):
        container, number = request["containerOverrides"], len(self.jobs)
        variables = {
            **dict.fromkeys(self.lab.environment),
            **{each["name"]: each["value"] for each in container["environment"]},
            **{"AWS_BATCH_JOB_ID": number, "AWS_BATCH_JOB_ATTEMPT": 1},
            **dict.fromkeys(["AWS_BATCH_CE_NAME", "AWS_BATCH_JQ_NAME", "AWS_EXECUTION_ENV"], "a"),
            **self.image,
        }
        folder = self.lab.folder / f"container{number}"
        folder.mkdir()
        self.jobs.append(self.lab.start(*container["command"], env=variables, cwd=folder))
        return {"jobId": str(number)}

    def describejobs(self, request):
        code = self.jobs[int(request["jobs"][0])].poll()
        job = {"jobId": request["jobs"][0], "status": "RUNNING", "container": {}}
        if code is not None:
            job.update(status="FAILED" if code else "SUCCEEDED", container={"exitCode": code})
            job.update(stoppedAt=1)
        return {"jobs": [job]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.rsplit("/", 1)[-1]
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = ANSWERS[name] if name in ANSWERS else getattr(self.server, name)(request)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
