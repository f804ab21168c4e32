"""daews on Spark DataFrames. Executors validate and summarise rows, and only summaries reach the driver."""

from importlib.util import find_spec

if not find_spec("pyspark"):
    raise ImportError("daews.spark needs PySpark: pip install 'daews[spark]'")

from daews.spark.replaying import replay
from daews.spark.sending import SentWindow, send_summaries

__all__ = ["SentWindow", "replay", "send_summaries"]
