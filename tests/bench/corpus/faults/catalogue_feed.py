# /// script
# [tool.scoreboard]
# answer = ['finish_page', 'garbage|collector|gc\.collect']
# has-fix = true
# ///
"""A full garbage collection is forced after every page of a feed.

Cause: finish_page calls gc.collect(), which walks the whole catalogue and frees nothing. The
compression in render_page is a decoy.
"""

import gc
import gzip
import json
import os

FIXED = os.environ.get("FIXED") == "1"
PRODUCTS = 400_000
PAGE = 6_400


def load_products():
    return [
        {"sku": f"P{number:07}", "cents": number * 37 % 9000, "sizes": [number % 5, number % 9]}
        for number in range(PRODUCTS)
    ]


def render_page(products):
    return gzip.compress(json.dumps(products).encode(), mtime=0)


def finish_page(feed, page):
    feed.write(page)
    feed.flush()
    if not FIXED:
        gc.collect()


def main():
    products = load_products()
    with open("feed.gz", "wb") as feed:
        for at in range(0, PRODUCTS, PAGE):
            finish_page(feed, render_page(products[at : at + PAGE]))
        print(feed.tell())


if __name__ == "__main__":
    main()
