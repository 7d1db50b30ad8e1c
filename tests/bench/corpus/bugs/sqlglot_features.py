# /// script
# requires-python = "==3.11.*"
# dependencies = ["sqlglot==21.0.2"]
# [tool.scoreboard]
# answer = ['get_source_columns']
# fixed = ["sqlglot==21.1.0"]
# ///
"""Qualifying the columns of a query on a wide table is quadratic.

Report: https://github.com/tobymao/sqlglot/pull/2955
Cause: For each column in the query, the list of all the table's columns is rebuilt to apply
aliases, even where there are none. The fix skips that.
"""

import sqlglot
from sqlglot.optimizer.qualify import qualify


def main():
    names = [f"feature_{n}" for n in range(30_000)]
    schema = {"store": dict.fromkeys(names, "double")}
    wanted = ", ".join(f"store.{name}" for name in names[:2500])
    query = qualify(sqlglot.parse_one(f"SELECT {wanted} FROM store"), schema=schema)
    print(len(query.sql()))


main()
