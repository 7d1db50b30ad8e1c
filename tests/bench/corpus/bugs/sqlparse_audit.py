# /// script
# requires-python = "==3.11.*"
# dependencies = ["sqlparse==0.5.5"]
# [tool.scoreboard]
# answer = ['group_tokens']
# fixed = ["sqlparse==0.6.0"]
# ///
"""Parsing a statement with a long list of columns is quadratic.

Report: https://github.com/andialbrecht/sqlparse/issues/621
Fix: https://github.com/andialbrecht/sqlparse/pull/848
Cause: Each time a group of tokens is extended, its text is rebuilt by flattening the whole group.
The fix appends the text of the new tokens.
"""

import sqlparse


def logged_queries(count):
    for n in range(count):
        columns = ", ".join(f"feature_{k}" for k in range(n, n + 2500))
        yield f"SELECT {columns} FROM training_set WHERE fold = {n}"


def main():
    for query in logged_queries(5):
        (statement,) = sqlparse.parse(query)
        print(statement.get_type(), len(statement.tokens))


main()
