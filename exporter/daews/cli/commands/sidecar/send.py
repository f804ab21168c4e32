"""`daews send` sends files as one batch, and reports the sidecar's verdict on it.

Rows go through the client's endpoint, so that the command and the client retry in the same way.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from daews.cli import api
from daews.cli.console import line, say
from daews.cli.options import LOCAL, TOKEN_HINT, Json, Url
from daews.cli.tuning import MOST_REJECTED_SHARE
from daews.client.batches import NO_BATCHES, RefusedError, Verdict, end_batch, retry_request
from daews.client.endpoint import Endpoint
from daews.config.nearest import listing
from daews.errors import InputError
from daews.ingest.formats.chunks import file_chunks
from daews.ingest.input_table import InputTable
from daews.store.journal.entries import to_arrow

_EXIT_STATUS = {"fine": 0, "drift": 3, "fault": 4, "unjudged": 5}
_STATE_NAMES = {"fine": "fine", "drift": "drift", "fault": "data fault", "unjudged": "could not be judged"}
_REQUEST_BYTES = 8 << 20
_REQUEST_ROWS = 50_000


def send(
    files: Annotated[
        list[Path], typer.Argument(help="One batch, as Parquet, CSV, JSON Lines, JSON or Arrow.")
    ],
    model: Annotated[str | None, typer.Option(help="The model, if the sidecar has several.")] = None,
    url: Url = LOCAL,
    run: Annotated[
        str | None, typer.Option(help="Names this run. Without it, the same content within a day is a retry.")
    ] = None,
    flush: Annotated[bool, typer.Option(help="End the batch and wait for its verdict.")] = True,
    timeout: Annotated[
        float, typer.Option(min=0, help="Seconds to retry a request, or wait for the verdict.")
    ] = 300,
    as_json: Json = False,
) -> None:
    """Send a batch and print its verdict.

    Exits with 0 if it is fine, 3 for drift, 4 for a data fault, 5 if it could not be judged, and 1 if it
    could not be sent. DAEWS_TOKEN holds the ingest token, if one is needed.

    Rows that a dead run left behind are first closed as a batch of their own. Large files are read in pieces,
    and each piece's dates by themselves, so a day-first file needs timestamp_format.
    """
    sender = Sender(url, model, timeout)
    verdict = sender.send(files, run, flush=flush)
    raise typer.Exit(_print_result(sender, verdict, as_json=as_json))


class Sender:
    """Sends files to one model and counts the rows.

    Each request's idempotency key follows from the files' content, so a second attempt adds only the rows
    that are missing.
    """

    def __init__(self, url: str, model: str | None, timeout: float) -> None:
        self.model, self._timeout = model or _only_model(url), timeout
        try:
            self._endpoint = Endpoint(url, self.model, "rows", os.environ.get("DAEWS_TOKEN", "").strip())
        except ValueError as error:
            raise InputError(str(error)) from None
        self.sent = self.rejected = self.unscored = 0
        self.example = ""

    def send(self, files: Sequence[Path], run: str | None, *, flush: bool) -> Verdict | None:
        key = _content_key(files, f"{flush} {run or ''}")
        try:
            if flush:  # rows that a failed run has left must not count as this one's
                end_batch(self._endpoint, f"{key}/before", self._timeout, wait=False)
            for number, parsed in enumerate(part for path in files for part in file_chunks(path)):
                self.rejected += sum(parsed.rejected.values())
                self.example = self.example or next(iter(parsed.examples), "")
                rows = _REQUEST_BYTES * parsed.table.height // (int(parsed.table.estimated_size()) + 1)
                rows = min(max(rows, 1), _REQUEST_ROWS)
                for slice_number, table in enumerate(parsed.table.iter_slices(rows)):
                    self._post(replace(parsed, table=table), f"{key}/{number}/{slice_number}")
            return self._checked_verdict(end_batch(self._endpoint, key, self._timeout)) if flush else None
        except RefusedError as error:
            hints = {NO_BATCHES: " Add --no-flush to send the rows all the same.", 401: f" {TOKEN_HINT}"}
            raise InputError(f"{error}{hints.get(error.status, '')}") from None

    def _post(self, parsed: InputTable, key: str) -> None:
        """Posts a table, and halves it if the sidecar finds it too large."""
        body, kind = _encoded(parsed)
        try:
            answer = retry_request(lambda: self._endpoint.post(body, key, kind), self._timeout)
        except RefusedError as error:
            half = parsed.table.height // 2
            if error.status != 413 or half == 0:
                raise
            self._post(replace(parsed, table=parsed.table[:half]), f"{key}a")
            self._post(replace(parsed, table=parsed.table[half:]), f"{key}b")
            return
        sent, rejected, unscored = answer.counts
        self.sent += sent
        self.rejected += rejected
        self.unscored += unscored
        self.example = self.example or answer.detail

    def _checked_verdict(self, verdict: Verdict | None) -> Verdict:
        """Overrules the sidecar's verdict if the rows that it judged are not those of the files."""
        if verdict is None:
            reason = f"the batch is stored, but had no verdict within {self._timeout:g} s; run this again"
            verdict = Verdict("unjudged", 0, self.sent, [reason])
        elif verdict.rows != self.sent:
            reason = (
                f"{self.sent:,} rows were sent, so another run came between; repeat this with a new --run"
            )
            verdict = replace(verdict, state="unjudged", reasons=[reason, *verdict.reasons])
        if self.rejected > MOST_REJECTED_SHARE * (self.sent + self.rejected):
            reason = f"{self.rejected / (self.sent + self.rejected):.0%} of the rows were rejected"
            others = verdict.reasons if self.sent else []
            verdict = replace(verdict, state="fault", reasons=[reason, *others])
        return verdict


def _print_result(sender: Sender, verdict: Verdict | None, *, as_json: bool) -> int:
    """Prints the result, and returns the exit status."""
    if as_json:
        counts = {"sent": sender.sent, "rejected": sender.rejected, "unscored": sender.unscored}
        say(json.dumps({"model": sender.model, **counts, **(asdict(verdict) if verdict else {})}))
    else:
        line(f"Sent {sender.sent:,} rows to {sender.model}.")
        if sender.rejected:
            line(f"Rejected: {sender.rejected:,}, such as {sender.example}")
        if sender.unscored:
            line(f"Too late, or dated in the future: {sender.unscored:,}")
        if verdict:
            line(f"Verdict on {verdict.rows:,} rows: {_STATE_NAMES[verdict.state]}")
            for reason in verdict.reasons:
                line(f"  {reason}")
    if verdict:
        return _EXIT_STATUS[verdict.state]
    return 0 if sender.sent else 1


def _only_model(url: str) -> str:
    try:
        names = [each["name"] for each in api.get(url, "models")]
    except InputError as error:
        raise InputError(f"without --model, the sidecar is asked for its models: {error}") from None
    if len(names) != 1:
        raise InputError(f"the sidecar has the models {listing(names, 10)}; name one with --model")
    return str(names[0])


def _content_key(files: Sequence[Path], run: str) -> str:
    digest = hashlib.sha256(run.encode(errors="replace"))
    for path in files:
        if not path.is_file():
            raise InputError(f"{path} is not a file")
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    return digest.hexdigest()


def _encoded(parsed: InputTable) -> tuple[bytes, str]:
    """Returns a request's body and media type.

    A CSV's cells stay text, because only the model's config says how to read them.
    """
    if not parsed.is_csv:
        return to_arrow(parsed.table), "application/vnd.apache.arrow.stream"
    separator = {".": ",", ",": ";"}.get(str(parsed.decimal_mark), "\t")
    return parsed.table.write_csv(separator=separator).encode(), "text/csv"
