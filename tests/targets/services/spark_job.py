import time

from pyspark.sql import SparkSession, functions, types


@functions.udf(types.LongType())
def slowly(number):
    time.sleep(0.05)
    return number


builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
spark = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
spark.range(0, 24, 1, 6).select(slowly("id")).collect()
spark.sparkContext.parallelize(range(8), 4).map(lambda _: time.sleep(0.05)).collect()
spark.stop()
