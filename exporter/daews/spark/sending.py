"""`daews.spark.send_summaries`."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote

import httpx
from pyspark.sql import DataFrame

from daews.client.endpoint import TRANSIENT_STATUSES, cause_in
from daews.config.durations import SECOND
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.ingest.input_table import RejectionReason
from daews.ingest.limits import MAX_BODY_BYTES
from daews.ingest.traffic_file import Traffic
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.monitor.summary_format import MEDIA_TYPE, FetchedSpec, decode_spec, encode_summary
from daews.spark.source import SparkSource
from daews.spark.windows import SparkWindows
from daews.windows.grid import Windows

_VERDICT_SECONDS = 60


@dataclass(frozen=True)
class SentWindow:
    """What became of one window's summary."""

    first: datetime  # the time of its first row
    last: datetime
    accepted: int
    duplicates: int  # all its rows, if the sidecar had the window already
    rejected: int  # Rows without a usable time have no window, so the frame's all count in the first.
    verdict: BatchVerdict | None  # with `window: batch`, unless it takes the sidecar over a minute


def send_summaries(
    frame: DataFrame,
    url: str,
    model: str,
    *,
    token: str | None = None,
    key: str | None = None,
    retry_seconds: float = 120,
) -> list[SentWindow]:
    """Posts to a sidecar the summary of each window of the frame, in place of its rows.

    The frame must hold whole windows, since each summary closes its window. With `window: batch`, the frame
    is one batch. Calling this again with the same rows counts none of them twice.

    Args:
        frame: The rows. It is read several times, so it must not change.
        url: The sidecar's address.
        model: The model's name in the sidecar's config.
        token: A sender's token. By default, it is DAEWS_TOKEN.
        key: It names a batch, so that a second run of the job is known. A model without `timestamp` needs it.
        retry_seconds: How long each request is repeated while the sidecar is away or busy.

    Raises:
        InputError: The frame is unusable, or the sidecar refused a summary. The message says what to do.
        ConnectionError: The sidecar stayed away or busy.
    """
    source = SparkSource(frame, "frame", "the frame")
    token = (os.environ.get("DAEWS_TOKEN", "") if token is None else token).strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("token: it holds a character that no token has")
    with httpx.Client(
        base_url=f"{url.rstrip('/')}/api/v1/models/{quote(model, safe='')}",
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=2 * _VERDICT_SECONDS,
        trust_env=False,
    ) as http:
        fetched = decode_spec(
            _answer(http, http.build_request("GET", "/summaries/spec"), retry_seconds).content
        )
        config = fetched.spec.model
        if not (config.timestamp or (config.window.batch and key)):
            raise InputError(
                f"model {model} has no `timestamp`, so it needs `window: batch`, and a `key` for each run"
            )
        headers = {"Content-Type": MEDIA_TYPE} | ({"Idempotency-Key": quote(key)} if key else {})
        sent = []
        for first, last, body in _summaries(source, fetched):
            request = http.build_request("POST", "/summaries", content=body, headers=headers)
            receipt, verdict = _answer(http, request, retry_seconds).json(), None
            if receipt["batch"]:
                request = http.build_request("GET", f"/batches/{receipt['batch']}?wait={_VERDICT_SECONDS}")
                if found := _answer(http, request, retry_seconds).json()["verdict"]:
                    verdict = BatchVerdict.model_validate(found)
            counts = receipt["accepted"], receipt["duplicates"], receipt["rejected"]
            sent.append(SentWindow(instant(first), instant(last), *counts, verdict))
        return sent


def _summaries(source: SparkSource, fetched: FetchedSpec) -> Iterator[tuple[int, int, bytes]]:
    """Yields the first and the last time of each window's rows, and its summary."""
    spec = fetched.spec
    counts = Traffic(source.first_rows, spec.model)
    recorded = SparkWindows.of(source, spec.model, counts, undated=round(time.time() * SECOND))
    strays, recorded = recorded.strays, recorded.occupied()
    if spec.model.window.batch:  # Pauses between its rows do not make several runs of the job.
        whole = Windows.between(recorded.windows.starts[:1], recorded.windows.ends[-1:])
        recorded = replace(recorded, windows=whole, group_windows=0 * recorded.group_windows)
    for position, _, parts in recorded.reduce(lambda _, count, rows: spec.summarise(count, [rows]), 1):
        groups = recorded.groups.filter(recorded.group_windows == position)
        first, last = groups["first"][0], groups["last"][-1]
        rejected = (
            {} if position else counts.rejected + Counter({RejectionReason.BAD_TIMESTAMP.value: strays})
        )
        body = encode_summary(fetched, spec.summarise(1, parts), first, last, rejected)
        if len(body) > MAX_BODY_BYTES:
            raise InputError(
                f"the summary from {instant(first)} has {len(body) >> 20} MiB, and the limit is "
                f"{MAX_BODY_BYTES >> 20} MiB; watch fewer devices, cohorts or features in one model"
            )
        yield first, last, body


def _answer(http: httpx.Client, request: httpx.Request, retry_seconds: float) -> httpx.Response:
    deadline, pause = time.monotonic() + retry_seconds, 0.5
    while True:
        try:
            response = http.send(request)
        except httpx.UnsupportedProtocol:
            raise InputError("url must be the sidecar's address, such as http://127.0.0.1:9790") from None
        except httpx.TransportError as error:
            cause = f"the sidecar does not answer: {error!r}"
        else:
            if response.is_success:
                return response
            cause = f"the sidecar answered {response.status_code}: {cause_in(response.text)[:400]}"
            if response.status_code not in TRANSIENT_STATUSES:
                raise InputError(cause)
        if time.monotonic() + pause > deadline:
            raise ConnectionError(cause)
        time.sleep(pause)
        pause = min(2 * pause, 10)
