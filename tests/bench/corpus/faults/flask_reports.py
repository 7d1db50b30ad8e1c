# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['audit_trail|remember_response', 'grows|growing|leak']
# ///
"""A Flask server keeps the body of every response.

Cause: remember_response appends to audit_trail, which nothing trims. render_report is a decoy: it
is hot and allocates the most, but keeps nothing.
"""

import logging
import multiprocessing
import threading
import urllib.request

import numpy as np
from flask import Flask, request
from werkzeug.serving import make_server

REQUESTS = 1_000
app = Flask(__name__)
audit_trail = []


@app.get("/reports/<int:account>")
def render_report(account):
    balances = np.random.default_rng(account).normal(size=(50_000, 4)).cumsum(axis=0)
    return balances.mean(axis=1).tobytes()


@app.after_request
def remember_response(response):
    audit_trail.append({"path": request.path, "body": response.get_data()})
    return response


def send_traffic(port):
    for account in range(REQUESTS):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/reports/{account}") as reply:
            reply.read()


def main():
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server("127.0.0.1", 0, app)
    visitor = multiprocessing.Process(target=send_traffic, args=(server.server_port,))
    visitor.start()
    threading.Thread(target=server.serve_forever).start()
    visitor.join()
    server.shutdown()
    print(len(audit_trail))
    raise SystemExit(visitor.exitcode)


if __name__ == "__main__":
    main()
