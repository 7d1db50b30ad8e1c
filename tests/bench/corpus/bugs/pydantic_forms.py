# /// script
# requires-python = "==3.10.*"
# dependencies = ["pydantic==1.9.0", "typing-extensions==4.16.0"]
# [tool.scoreboard]
# answer = ['grows|leak', '_generic_types_cache|_assigned_parameters']
# fixed = ["pydantic==1.9.1", "typing-extensions==4.16.0"]
# ///
"""Models that are made at run time and put into a generic model are never freed.

Report: https://github.com/pydantic/pydantic/issues/3829
Fix: https://github.com/pydantic/pydantic/pull/4083
Cause: Each specialised generic model stays, with its parameters, in the module's dicts
_generic_types_cache and _assigned_parameters. The fix limits both to 1,000 entries.
"""

from typing import Generic, TypeVar

from pydantic import Field, create_model
from pydantic.generics import GenericModel

T = TypeVar("T")


class Envelope(GenericModel, Generic[T]):
    sender: str
    body: T


def handle(message):
    columns = {name: (int, Field(description=text)) for name, text in message["help"].items()}
    form = create_model("Form", **columns)
    return Envelope[form].parse_obj(message).dict()


def main():
    total = 0
    for n in range(4000):
        body = {f"q{n % 9 + k}": k for k in range(5)}
        texts = {name: f"How to answer {name} on form {n}. " * 250 for name in body}
        message = {"sender": f"site{n % 50}", "body": body, "help": texts}
        total += sum(handle(message)["body"].values())
    print(total)


main()
