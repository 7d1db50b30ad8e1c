"""A double of NVML, for the processes that a lab starts from now on."""

import importlib.metadata
import sys

from support.tools import compile_c


def nvml_headers():
    files = importlib.metadata.files("nvidia-nvml-dev")
    return next(file for file in files if file.name == "nvml.h").locate().parent


class Driver:
    def __init__(self, lab, *flags):
        library = lab.folder / "libnvidia-ml.so.1"
        flags = ["-shared", "-fPIC", "-isystem", nvml_headers(), *flags]
        compile_c(sys.executable, "nvml_double.c", library, *flags)
        self.script = lab.folder / "script"
        lab.environment.update(LD_LIBRARY_PATH=str(lab.folder), NVML_SCRIPT=str(self.script))

    def act(self, *lines):
        draft = self.script.with_suffix(".new")
        draft.write_text("\n".join(lines) + "\n")
        draft.rename(self.script)
