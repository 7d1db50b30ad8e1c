import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import clusters, network
from support.needs import need_isolation, need_python, need_root
from support.processes import Lab
from support.tools import BIN, LAYOUT_VERSIONS, TARGETS, USUAL_VERSION, VERSIONS

pytest.register_assert_rewrite("support.replay", "support.waits", "support.zoo")
pytest_plugins = ["support.sanitizers", "support.figures", "support.scenarios", "support.browser"]

TIME_LIMIT_SECONDS = 240


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every interpreter, and the slow tests")


def pytest_configure():
    """A job would inherit what `nohup` or `&` has made the tests ignore."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
        signal.signal(number, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames:
        is_wide = metafunc.definition.get_closest_marker("every_layout")
        quick = LAYOUT_VERSIONS if is_wide else [USUAL_VERSION]
        marks = {v: [] if v in quick else [pytest.mark.full] for v in VERSIONS}
        metafunc.parametrize("version", [pytest.param(v, marks=marks[v]) for v in VERSIONS])


def pytest_collection_modifyitems(config, items):
    if not config.option.full:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(autouse=True)
def time_limit():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"no end in {TIME_LIMIT_SECONDS} s"))
    signal.alarm(TIME_LIMIT_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture
def rounds(pytestconfig):
    """Chooses between a count for the gate and one for --full."""
    return lambda few, many: many if pytestconfig.option.full else few


@pytest.fixture
def python(version):
    return need_python(version)


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def act(lab):
    """Starts an act of acts.py."""
    return lambda *words, python=sys.executable, **options: lab.target(
        python, "acts.py", *words, **options
    )


@pytest.fixture
def public(lab):
    """A folder that nobody can use, with the programs and some targets in it."""
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for name in ["acts.py", "natives.py", "stepped.py"]:
            shutil.copy(TARGETS / name, folder)
        for name in ["profagent", "profctl"]:
            shutil.copy(BIN / name, folder)
        yield Path(folder)
        lab.close()


@pytest.fixture
def isolated():
    need_isolation()


@pytest.fixture
def address(lab, isolated):
    """Where a coordinator can be reached from each network.Host."""
    network.ip("address", "add", network.HEAD, "dev", "lo")
    yield network.free_address(network.HEAD)
    try:
        lab.close()
    finally:
        network.ip("address", "delete", f"{network.HEAD}/32", "dev", "lo")
        # A host's sockets can keep its namespace, and so its cable, for minutes.
        subprocess.run(["ip", "link", "delete", "group", network.CABLES], capture_output=True)


@pytest.fixture
def cluster_lab(lab, isolated, tmp_path_factory):
    clusters.prepare(lab, tmp_path_factory.mktemp("r"))
    return lab
