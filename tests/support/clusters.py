"""What keeps Ray and Dask to themselves."""

import os

from support.tools import BIN, ROOT, TARGETS

# Variables for a process that has the package and the programs, and for one that has neither.
EQUIPPED = {"PYTHONPATH": f"{TARGETS}:{ROOT / 'python'}", "PATH": f"{BIN}:{os.environ['PATH']}"}
BARE = {"PYTHONPATH": TARGETS}


def prepare(lab, ray_folder):
    """Ray would otherwise look for a cloud, and for a route to the internet.

    `ray_folder` must have a short path, since sockets go there.
    """
    (lab.folder / "ray_bootstrap_config.yaml").write_text("{}")
    lab.environment.update(
        PYTHONPATH=EQUIPPED["PYTHONPATH"],
        DASK_TEMPORARY_DIRECTORY=str(lab.folder),
        RAY_TMPDIR=str(ray_folder),
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN="a-token-for-this-cluster",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:1",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
