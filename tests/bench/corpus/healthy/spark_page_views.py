# /// script
# [tool.scoreboard]
# environment = "services"
# ///
"""Nothing is wrong: Spark joins a broadcast table and aggregates with its own column functions."""

import os

from pyspark.sql import SparkSession, functions

VIEWS = 80_000_000


def main():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.memory", "512m")
        .config("spark.sql.shuffle.partitions", "4")
        .getOrCreate()
    )
    pages = spark.range(5000).selectExpr("id AS page", "id % 40 AS section")
    views = spark.range(VIEWS, numPartitions=8).selectExpr(
        "pmod(xxhash64(id), 5000) AS page", "-30 * ln(rand(1)) AS seconds"
    )
    sections = (
        views.join(functions.broadcast(pages), "page")
        .groupBy("section")
        .agg(functions.avg("seconds"), functions.count("*"))
    )
    print(len(sections.collect()))
    spark.stop()


if __name__ == "__main__":
    main()
