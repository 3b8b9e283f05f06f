"""Spark MLlib's logistic regression on this machine's two cores, from Parquet files."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

from logitd.arrays import Array

_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "6g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}


@contextmanager
def session() -> Iterator[Any]:
    """Start Spark, which needs Java."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with SparkSession.builder.config(map=_SETTINGS).getOrCreate() as spark:
        yield spark


def fit(spark: Any, path: Path, tolerance: float) -> Array:
    """Return the intercept and the slopes. MLlib standardises the rows once, and keeps them in blocks."""
    table = spark.read.parquet(str(path))
    rows = VectorAssembler(inputCols=table.columns[:-1], outputCol="features").transform(table)
    estimator = LogisticRegression(labelCol="y", tol=tolerance, maxIter=1000)
    # The alarm that ends a slow fit must not interrupt a call to Java, which would leave the connection unusable.
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(estimator.fit, rows.select("features", "y"))
        try:
            model = fitting.result()
        finally:
            while not fitting.done():
                spark.sparkContext.cancelAllJobs()
                wait([fitting], 0.2)
    return np.append(model.intercept, model.coefficients.toArray())
