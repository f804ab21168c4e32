"""Real Spark on this machine's loopback."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from daews.stack.bundle import ROOT


def find_java() -> str | None:
    return shutil.which("java") or shutil.which("java", path=ROOT / ".tools/bin")


@contextmanager
def spark_session(master: str, folder: Path, settings: Mapping[str, str] | None = None) -> Iterator:
    from pyspark.sql import SparkSession

    before = os.environ.copy()
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    os.environ["JAVA_HOME"] = str(Path(find_java()).resolve().parents[1])
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": str(folder / "blocks"),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.executorEnv.POLARS_MAX_THREADS": "1",
    }
    try:
        session = SparkSession.builder.master(master).config(map=options | dict(settings or {})).getOrCreate()
    finally:
        os.environ.clear()
        os.environ |= before
    try:
        yield session
    finally:
        session.stop()
