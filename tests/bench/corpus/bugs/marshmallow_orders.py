# /// script
# requires-python = "==3.11.*"
# dependencies = ["marshmallow==3.26.1", "packaging==26.4"]
# [tool.scoreboard]
# answer = ['merge_errors|store_error']
# fixed = ["marshmallow==3.26.2", "packaging==26.4"]
# ///
"""Loading a batch in which many records are invalid is quadratic.

Report: https://github.com/fecgov/openFEC/issues/6447
Fix: https://github.com/marshmallow-code/marshmallow/blob/3.26.2/CHANGELOG.rst
Cause: Each new error is merged into a fresh copy of the dict of all earlier errors
(CVE-2025-68480). The fix merges in place.
"""

from marshmallow import Schema, ValidationError, fields


class Order(Schema):
    number = fields.Integer(required=True)
    customer = fields.String(required=True)
    quantity = fields.Integer(required=True)


def main():
    rows = [{"number": n, "customer": f"c{n % 300}", "quantity": "n/a"} for n in range(40_000)]
    try:
        Order().load(rows, many=True)
    except ValidationError as error:
        print(len(error.messages), "rejected")


main()
