"""Prints the licences of the conda packages that some libraries come from.

usage: licences.py PREFIX LIBRARY...
"""

import json
import sys
from pathlib import Path

prefix = Path(sys.argv[1])
wanted = {Path(library).resolve() for library in sys.argv[2:]}
for record in sorted(prefix.glob("conda-meta/*.json")):
    package = json.loads(record.read_text())
    if wanted & {(prefix / file).resolve() for file in package["files"]}:
        print(f"==== {package['name']} {package['version']}: {package['license']}\n")
        for text in sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*")):
            if text.is_file():
                print(text.read_text(errors="replace"))
