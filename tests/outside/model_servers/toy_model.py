"""The rows, and a model that answers in several forms. It runs in the model servers' own environments."""

import base64
import json
import sys
from functools import cache

import numpy as np
import pandas as pd

from daews.client import Client

ROWS = pd.DataFrame(
    {
        "a": [0.5, -1.25, 3.0, -0.75],
        "b": [10.0, 20.5, 30.25, 40.0],
        "floor": [1, 2, 3, 1],
        "member": [True, False, False, True],
        "site": ["north", "Süd", 'the "annex"', "north"],
        "gap": [1.5, np.nan, 2.5, np.nan],
        "at": pd.date_range("2026-01-05", periods=4, freq="s", tz="UTC"),
        "vector": [[0.5, 1.0, 2.0], [-1.0, 0.25, 0.0], [2.0, 2.0, 1.0], [-0.5, 1.0, 4.0]],
    }
)
NUMBERS, MIXED = ["a", "b", "floor"], ["a", "b", "floor", "member", "site"]
OUTPUTS = ("probability", "probabilities", "boolean", "index", "name", "frame")


def is_positive(first_column) -> np.ndarray:
    values = [each.decode() if isinstance(each, bytes) else each for each in first_column]
    return np.array([each == "north" if isinstance(each, str) else np.ravel(each)[0] > 0 for each in values])


@cache
def monitor() -> Client:
    return Client("logged")


def predict(inputs, output: str):
    table = inputs.to_numpy() if isinstance(inputs, pd.DataFrame) else np.array(inputs, object)
    positive = is_positive(table.reshape(len(table), -1)[:, 0])
    p, names = np.where(positive, 0.75, 0.25), np.where(positive, "yes", "no").tolist()
    monitor().log_many(pd.DataFrame({"p": p}))
    return {
        "probability": p,
        "probabilities": np.column_stack([1 - p, p]).astype(np.float32),
        "boolean": positive,
        "index": positive.astype(np.int64),
        "name": names,
        "frame": pd.DataFrame({"label": pd.Series(names, dtype=object), "confidence": 0.75}),
    }[output]


def print_request(name: str, rows: pd.DataFrame, output: str, path: str, body, headers=None) -> None:
    """One line for the test: a request, and the rows and predictions that it stands for."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    line = {
        "name": name,
        "output": output,
        "rows": json.loads(rows.to_json(orient="records", date_format="iso")),
        "positive": is_positive(rows.iloc[:, 0]).tolist(),
        "path": path,
        "body": base64.b64encode(body).decode(),
        "headers": headers or {"Content-Type": "application/json"},
    }
    sys.stdout.write(json.dumps(line) + "\n")
