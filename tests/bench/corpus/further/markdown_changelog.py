# /// script
# requires-python = "==3.11.*"
# dependencies = ["markdown-it-py==3.0.0"]
# [tool.scoreboard]
# answer = ['\breference\b']
# fixed = ["markdown-it-py==4.0.0"]
# ///
"""Rendering a document that ends with a long block of link definitions is quadratic.

Report: https://github.com/executablebooks/markdown-it-py/pull/367 (both the report and the fix)
Cause: for each definition, the block rule `reference` scans and joins all of the lines up to the
next empty one.
"""

import random
from pathlib import Path

from markdown_it import MarkdownIt

VERBS = ["Fix", "Add", "Remove", "Document", "Rename"]
PARTS = ["the importer", "`Session.close`", "**billing** export", "the *retry* policy"]


def changelog(rng, entries):
    lines = ["# Changes"]
    for number in range(entries):
        if number % 25 == 0:
            lines += ["", f"## Version 1.{number // 25}", ""]
        lines.append(f"- {rng.choice(VERBS)} {rng.choice(PARTS)} ([PR-{number}])")
    lines.append("")
    lines += [f"[PR-{n}]: https://example.org/pulls/{n}" for n in range(entries)]
    return "\n".join(lines) + "\n"


def main():
    rng = random.Random(8)
    renderer = MarkdownIt()
    for package in ["client", "server", "tools"]:
        html = renderer.render(changelog(rng, 1000))
        Path(f"{package}.html").write_text(html)
        print(package, html.count("<a href"), "links")


if __name__ == "__main__":
    main()
