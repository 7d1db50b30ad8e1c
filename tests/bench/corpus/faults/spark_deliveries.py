# /// script
# [tool.scoreboard]
# environment = "services"
# answer = ['trip_length', '\brow|per.element|vectori[sz]|python udf']
# ///
"""A Spark query sends every row through a Python function.

Cause: trip_length is a row-at-a-time UDF for a formula that Spark's own column functions have.
"""

import math
import os
import sys

from pyspark.sql import SparkSession, functions

TRIPS = 2_800_000


def trip_length(lat, lon):
    lat, lon, depot = math.radians(lat), math.radians(lon), math.radians(48.1)
    across = math.cos(lat) * math.cos(depot) * math.sin(lon / 2) ** 2
    return 12742 * math.asin(math.sqrt(math.sin((lat - depot) / 2) ** 2 + across))


def main():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.memory", "512m")
        .getOrCreate()
    )
    trips = spark.range(TRIPS, numPartitions=4).select(
        (functions.rand(1) + 48).alias("lat"), functions.rand(2).alias("lon")
    )
    length = functions.udf(trip_length, "double", useArrow=False)
    print(trips.agg(functions.avg(length("lat", "lon"))).first())
    spark.stop()


if __name__ == "__main__":
    main()
