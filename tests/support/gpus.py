"""A double of NVML, for the processes that a lab starts from now on."""

import importlib.metadata
import sys

from support.tools import compile_c


class Driver:
    def __init__(self, lab, *flags):
        header = next(f for f in importlib.metadata.files("nvidia-nvml-dev") if f.name == "nvml.h")
        library = lab.folder / "libnvidia-ml.so.1"
        flags = ["-shared", "-fPIC", "-isystem", header.locate().parent, *flags]
        compile_c(sys.executable, "nvml_double.c", library, *flags)
        self.script = lab.folder / "script"
        lab.environment.update(LD_LIBRARY_PATH=str(lab.folder), NVML_SCRIPT=str(self.script))
        self.options = {"env": lab.environment}

    def act(self, *lines):
        draft = self.script.with_suffix(".new")
        draft.write_text("\n".join(lines) + "\n")
        draft.rename(self.script)
