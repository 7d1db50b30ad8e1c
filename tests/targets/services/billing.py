"""Celery's tasks. As a script, it sends them and prints their ids."""

import os
import time

from celery import Celery

app = Celery("billing", broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@app.task(name="billing.render")
def render(card):
    time.sleep(0.08)


@app.task(name="billing.send")
def send():
    time.sleep(0.08)


if __name__ == "__main__":
    results = [render.delay("planted") for _ in range(12)] + [send.delay() for _ in range(5)]
    for result in results:
        result.get(timeout=120)
        print(result.id)
