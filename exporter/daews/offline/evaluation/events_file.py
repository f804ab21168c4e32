"""Reads a user's file of labelled events: a JSON list, or a table with one event in each row."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from daews.config.local_files import no_such_file
from daews.config.nearest import nearest, suggest
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.ingest.formats.files import read_table
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.offline.scenarios.events import ALL, Event

_LIST_FIELDS = ("cohorts", "features", "precursor_cohorts")
_TIME_FIELDS = ("precursor", "onset", "end")
_MOST_EVENTS = 10_000


def read_events(path: Path, zone: str, cohorts: Collection[str], until: int) -> list[Event]:
    """Returns the file's events in order of onset.

    Times without an offset are in `zone`, and an event without an end lasts to `until`.
    """
    records = [_event_fields(path, each) for each in _records(path)]
    if len(records) > _MOST_EVENTS:
        raise InputError(f"{path} has {len(records):,} events, and the limit is {_MOST_EVENTS:,}")
    cells = [
        (number, record, key)
        for number, record in enumerate(records, 1)
        for key in _TIME_FIELDS
        if key in record
    ]
    times = read_times(pl.Series([str(record[key]) for _, record, key in cells], dtype=pl.String), zone)
    for (number, record, key), time in zip(cells, times.micros, strict=True):
        if time == UNREAD:
            cause = times.ambiguity or "is no time; write it as 2026-03-01T14:00:00Z"
            raise InputError(f"{path}: event {number}: {key}: {str(record[key])[:40]!r} {cause}")
        record[key] = instant(time)
    events = []
    for number, record in enumerate(records, 1):
        try:
            end = max(instant(until), record.get("onset", instant(0)) + (instant(1) - instant(0)))
            event = Event(**{"end": end} | record)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
            raise InputError(f"{path}: event {number}: {cause}") from None
        for name in {*event.cohorts, *event.precursor_cohorts} - {ALL, *cohorts}:
            fix = suggest(name, [ALL, *cohorts])
            raise InputError(f"{path}: event {number}: the data has no cohort {name!r}; {fix}")
        events.append(event)
    return sorted(dict.fromkeys(events), key=lambda each: each.onset)


def _records(path: Path) -> list[dict[str, Any]]:
    if path.suffix.lower() != ".json":
        parsed = read_table(path)
        if parsed.rejected:
            raise InputError(f"{path}: {next(iter(parsed.examples), 'some rows cannot be read')}")
        return parsed.table.to_dicts()
    try:
        found = json.loads(path.read_bytes())
    except OSError:
        raise InputError(no_such_file(path)) from None
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        raise InputError(f"{path}: write a list of events, each an object with an `onset`")
    return found


def _event_fields(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """Returns the keys of a record that are fields of an event.

    Other keys, such as a ticket's number, are ignored, unless one looks like a misspelt field.
    """
    given = {key.strip().lower(): value for key, value in record.items()}
    known: dict[str, Any] = {}
    for key, value in given.items():
        if key not in Event.model_fields:
            if meant := nearest(key, Event.model_fields.keys() - given.keys(), likeness=0.8):
                raise InputError(f"{path}: events have no {key!r}; did you mean {meant!r}?")
        elif isinstance(value, str) and key in _LIST_FIELDS:
            known[key] = [each.strip() for each in value.split("|") if each.strip()]
        elif isinstance(value, str):
            known[key] = value.strip().lower() if key in ("kind", "shape") else value.strip()
        else:
            known[key] = value
    return {key: value for key, value in known.items() if value not in (None, "", [])}
