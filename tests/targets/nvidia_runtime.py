"""Stands in for NVIDIA's container runtime, on a node with two GPUs. Before runc creates a
container, it adds the files that the container's variables ask for.

usage: nvidia_runtime.py DRIVER_FOLDER RUNC_ARGUMENT...
"""

import json
import sys
from pathlib import Path

MINORS = {"GPU-a": [1], "GPU-b": [0], "all": [0, 1]}  # as nvml_double.c has them


def equip(spec, driver):
    def bind(source, destination):
        spec["mounts"].append({"source": source, "destination": destination, "options": ["bind"]})

    variables = dict(entry.split("=", 1) for entry in spec["process"]["env"])
    minors = MINORS.get(variables.get("NVIDIA_VISIBLE_DEVICES"))
    if not minors:
        return
    for name in [*minors, "-uvm"]:
        bind("/dev/null", f"/dev/nvidia{name}")
    if "utility" in variables.get("NVIDIA_DRIVER_CAPABILITIES", "utility"):
        bind(f"{driver}/libnvidia-ml.so.1", "/usr/lib/libnvidia-ml.so.1")
        bind(f"{driver}/script", "/dev/nvidiactl")
        spec["process"]["env"].append("NVML_SCRIPT=/dev/nvidiactl")


path = Path(sys.argv[sys.argv.index("--bundle") + 1], "config.json")
config = json.loads(path.read_text())
equip(config, sys.argv[1])
path.write_text(json.dumps(config))
