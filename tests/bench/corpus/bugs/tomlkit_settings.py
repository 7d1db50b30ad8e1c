# /// script
# requires-python = "==3.11.*"
# dependencies = ["tomlkit==0.15.0"]
# [tool.scoreboard]
# answer = ['_validate_out_of_order_table|\bvalidate\b']
# fixed = ["tomlkit==0.15.1"]
# ///
"""Parsing many dotted keys with the same prefix takes far more than linear time.

Report: https://github.com/python-poetry/tomlkit/issues/479
Cause: After each key, the table's fragments are all merged again to check them
(OutOfOrderTableProxy.validate). The fix resumes where the last check stopped.
"""

import tomlkit


def settings_text(features):
    return "".join(f"model.weights.feature_{n} = {n / 8}\n" for n in range(features))


def main():
    settings = tomlkit.parse(settings_text(172))
    print(len(settings["model"]["weights"]))


main()
