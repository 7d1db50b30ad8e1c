# /// script
# requires-python = "==3.11.*"
# dependencies = ["ua-parser==1.0.0", "ua-parser-builtins==0.18.0.post1", "ua-parser-rs==0.1.2"]
# [tool.scoreboard]
# answer = ['__getattr__|from_matchers']
# fixed = ["ua-parser==1.0.1", "ua-parser-builtins==0.18.0.post1", "ua-parser-rs==0.1.2"]
# ///
"""The default parser of user agents is built again for every call.

Report: https://github.com/ua-parser/uap-python/issues/253
Cause: The module's __getattr__ makes the parser on first use but never stores it, so each call
builds a new one (Parser.from_matchers), and compiles all its patterns. The fix stores it.
"""

import collections

import ua_parser


def visits(count):
    for n in range(count):
        release = 100 + n % 20
        yield f"Mozilla/5.0 (X11; Linux x86_64; rv:{release}.0) Gecko/20100101 Firefox/{release}.0"


def main():
    browsers = collections.Counter()
    for agent in visits(10):
        browser = ua_parser.parse(agent).user_agent
        browsers[browser.family, browser.major] += 1
    print(browsers.most_common(3))


main()
