"""Times `parse_body` and `conform` on request bodies of 25 numeric and 5 categorical features."""

import statistics
import time

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.ingest.formats import parse_body
from daews.ingest.rows import conform

FEATURES = {f"f{number}": "numeric" if number < 25 else "categorical" for number in range(30)}
MODEL = Model(name="bench", timestamp="timestamp", id="id", cohorts=["site"], features=FEATURES)


def bodies(rows: int) -> dict[str, bytes]:
    rng = np.random.default_rng(0)
    moments = pl.Series(1_767_225_600_000_000 + np.arange(rows) * 100_000).cast(pl.Datetime("us", "UTC"))
    keys = {"timestamp": moments.dt.strftime("%+"), "id": [f"r{row}" for row in range(rows)], "site": "a"}
    values = {
        name: rng.normal(size=rows).round(4) if kind == "numeric" else rng.choice(["x", "y", "z"], rows)
        for name, kind in FEATURES.items()
    }
    table = pl.DataFrame(keys | values)
    return {
        "application/json": table.write_json().encode(),
        "application/x-ndjson": table.write_ndjson().encode(),
        "text/csv": table.write_csv().encode(),
        "application/vnd.apache.arrow.stream": table.write_ipc_stream(None).getvalue(),
    }


def seconds(body: bytes, content_type: str) -> float:
    start = time.perf_counter()
    conform(parse_body(body, content_type), MODEL, arrival=0)
    return time.perf_counter() - start


if __name__ == "__main__":
    for rows, runs in ((1, 501), (10_000, 15)):
        for content_type, body in bodies(rows).items():
            median = statistics.median(seconds(body, content_type) for _ in range(runs))
            print(f"{rows:>6} rows  {content_type:<36} {1000 * median:7.2f} ms")
