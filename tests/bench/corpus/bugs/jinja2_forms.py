# /// script
# requires-python = "==3.9.*"
# dependencies = ["jinja2==2.10.3", "markupsafe==2.0.1"]
# [tool.scoreboard]
# answer = ['tokeniter']
# fixed = ["jinja2==2.11.0", "markupsafe==2.0.1"]
# ///
"""Compiling a template is quadratic in the length of each run of white space.

Report: https://github.com/pallets/jinja/issues/857
Fix: https://github.com/pallets/jinja/pull/858
Cause: The regular expression that Lexer.tokeniter matches tries, from every white space character,
to reach a tag that strips white space. The fix strips it in tokeniter instead.
"""

from jinja2 import Environment


def layout(number):
    """A fixed-width form for a line printer: a heading, a blank body and a footer."""
    lines = [f"FORM {number} {{{{ customer }}}}", *[""] * 58, "TOTAL {{ total }}"]
    return "\n".join(line.ljust(80) for line in lines)


def main():
    environment = Environment()
    size = 0
    for number in range(54):
        template = environment.from_string(layout(number))
        size += len(template.render(customer="Acme", total=number * 3))
    print(size)


main()
