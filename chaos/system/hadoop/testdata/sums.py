"""What Sums.java does, with the same folder."""
import os
import sys
import time

from pyspark import SparkContext

folder = sys.argv[1]


def wait_for(gate):
    while not os.path.exists(os.path.join(folder, gate)):
        time.sleep(0.05)


def held(numbers):
    open(os.path.join(folder, os.environ["CONTAINER_ID"]), "w").close()
    wait_for("work")
    return ((n % 3, n) for n in numbers)


with SparkContext() as spark:
    sums = spark.parallelize(range(1000), 2).mapPartitions(held).reduceByKey(lambda a, b: a + b).collect()
    print("sums", [total for _, total in sorted(sums)], flush=True)
    wait_for("end")
