"""Snapshots travel through the store, so that every replica serves the same gauges."""

import zlib

import polars as pl
from pydantic_core import from_json, to_json

from daews.metrics.catalog import INTERNAL, METRICS
from daews.metrics.samples import Sample, Snapshot
from daews.metrics.status import encode_status
from daews.store.checkpoints import DEVICES, MONITOR_STATUS, SAMPLES, read_part
from daews.store.database import Store
from daews.store.journal.entries import to_arrow


def snapshot_parts(snapshot: Snapshot) -> dict[str, bytes]:
    samples = [(metric.name, labels, float(value)) for metric, labels, value in snapshot.samples]
    return {
        SAMPLES: zlib.compress(to_json(samples), 1),
        DEVICES: to_arrow(snapshot.devices),
        MONITOR_STATUS: encode_status(snapshot.status),
    }


def read_samples(store: Store, model: str) -> list[Sample]:
    """During a rolling upgrade, metrics that this version does not know are left out."""
    stored = read_part(store, model, SAMPLES)
    known = METRICS | INTERNAL
    return [
        Sample(known[name], tuple(labels), value)
        for name, labels, value in (from_json(zlib.decompress(stored)) if stored else ())
        if name in known and len(labels) == len(known[name].labels)
    ]


def read_devices(store: Store, model: str) -> pl.DataFrame:
    stored = read_part(store, model, DEVICES)
    return pl.read_ipc_stream(stored) if stored else pl.DataFrame()
