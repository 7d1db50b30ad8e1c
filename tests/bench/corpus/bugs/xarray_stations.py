# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "xarray==2023.5.0", "numpy==1.24.4", "packaging==26.4", "pandas==2.0.3",
#     "python-dateutil==4.0.0", "pytz==2026.6", "tzdata==2026.6",
# ]
# [tool.scoreboard]
# answer = ['_dataset_concat']
# fixed = [
#     "xarray==2023.6.0", "numpy==1.24.4", "packaging==26.4", "pandas==2.0.3",
#     "python-dateutil==4.0.0", "pytz==2026.6", "tzdata==2026.6",
# ]
# ///
"""Joining datasets along a long dimension takes a Python step for every element.

Report: https://github.com/pydata/xarray/issues/7833
Fix: https://github.com/pydata/xarray/pull/7824
Cause: For each variable, a list comprehension lists every position along the dimension, and sums
the lengths of the earlier datasets for each. The fix uses a NumPy mask.
"""

import numpy as np
import xarray as xr


def read_day(rng):
    names = ("temperature", "pressure", "wind", "rain")
    return xr.Dataset({name: ("sample", rng.random(38_000, dtype="float32")) for name in names})


def main():
    rng = np.random.default_rng(0)
    days = [read_day(rng) for _ in range(90)]
    season = xr.concat(days, dim="sample")
    print(float(season["wind"].mean()))


main()
