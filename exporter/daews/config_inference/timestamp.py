"""Chooses the timestamp among the columns that hold times."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from daews.arrays import Ints
from daews.config.nearest import listing
from daews.config_inference import column_names
from daews.config_inference.overrides import Overrides, flag_column
from daews.config_inference.time_candidates import (
    TimeCandidate,
    joined_parts,
    named_candidate,
    read_candidate,
    with_time_of_day,
)
from daews.config_inference.time_zone import guess_zone
from daews.errors import InputError
from daews.ingest.columns import JOINER, with_parts
from daews.ingest.input_table import InputTable
from daews.ingest.values.categories import as_text
from daews.ingest.values.timestamps import UNREAD, read_times


@dataclass(frozen=True)
class TimestampColumn:
    column: str
    pattern: str | None
    zone: str
    micros: Ints  # The time of each row of the table, or UNREAD if it has none.
    notes: list[str]  # What was assumed, and which flag changes it.


def find_timestamp(
    parsed: InputTable, time_columns: list[TimeCandidate], overrides: Overrides
) -> TimestampColumn | None:
    notes: list[str] = []
    if overrides.timestamp:
        name = flag_column("--timestamp", overrides.timestamp, parsed)
        if name is None:
            return None
        chosen = named_candidate(parsed, name, overrides.timestamp_format)
    else:
        ranked = sorted(_candidates(parsed, time_columns, overrides), key=_rank, reverse=True)
        if not ranked:
            return None
        chosen = with_time_of_day(ranked[0], parsed)
        notes += _notes_on_choice(chosen, ranked[1:])
        if overrides.timestamp_format:
            chosen = read_candidate(chosen.name, chosen.values, overrides.timestamp_format, parsed)
    _refuse_unreadable(chosen)
    if chosen.assumption:
        notes.append(f"{chosen.name!r} {chosen.assumption}. --timestamp-format changes that.")
    zone, zone_note = (overrides.timezone, None) if overrides.timezone else guess_zone(chosen, parsed)
    if zone_note:
        notes.append(f"{zone_note} --timezone changes that.")
    micros = chosen.micros
    if zone != "UTC":
        micros = read_times(chosen.values, zone, chosen.pattern, parsed.is_csv).micros
    return TimestampColumn(chosen.name, chosen.pattern, zone, micros, notes)


def _candidates(
    parsed: InputTable, time_columns: list[TimeCandidate], overrides: Overrides
) -> Iterator[TimeCandidate]:
    has_prediction = overrides.prediction or any(
        column_names.mentions(name, column_names.PREDICTION) for name in parsed.table.columns
    )
    by_name = {each.name: each for each in (*time_columns, *joined_parts(parsed))}
    for candidate in by_name.values():
        is_excluded = not with_parts([candidate.name]).isdisjoint(overrides.exclude)
        is_constant = candidate.times.min() == candidate.times.max()
        if is_excluded or (is_constant and with_time_of_day(candidate, parsed) is candidate):
            continue
        # The times of a model's input, such as a car's year or a birthday, come in no order.
        is_input = _describes_something(candidate) or (candidate.pattern == "%Y" and has_prediction)
        if candidate.is_ordered or not is_input:
            yield candidate


def _describes_something(candidate: TimeCandidate) -> bool:
    return column_names.mentions(candidate.name, column_names.OTHER_DATE)


def _rank(candidate: TimeCandidate) -> tuple[int, ...]:
    """Rows are dated by a time that they all have, that rises with them, and that spans the least."""
    name, times = candidate.name, candidate.times
    return (
        2 * len(times) > len(candidate.micros),
        not _describes_something(candidate),
        not column_names.mentions(name, column_names.BOOKKEEPING),
        candidate.pattern != "%Y",
        candidate.is_ordered,
        column_names.mentions(name, column_names.EVENT_TIME),
        candidate.pattern is None or (JOINER not in name and candidate.assumption is None),
        candidate.assumption is None,
        -round(log(np.ptp(times) + 1, 10)),
        column_names.mentions(name, column_names.TIME),
        len(np.unique(times)),
    )


def _notes_on_choice(chosen: TimeCandidate, others: list[TimeCandidate]) -> Iterator[str]:
    rivals = [
        other.name
        for other in others
        if JOINER not in other.name and other.pattern != "%Y" and (other.micros != chosen.micros).any()
    ]
    if rivals:
        yield f"The timestamp is {chosen.name!r}, rather than {listing(rivals, 3)}. --timestamp changes that."
    elif not chosen.is_ordered:
        yield (
            f"The rows are not in the order of {chosen.name!r}, which was taken for their time all the same. "
            "`--timestamp none` changes that."
        )


def _refuse_unreadable(chosen: TimeCandidate) -> None:
    text = as_text(chosen.values).str.strip_chars().fill_null("")
    unread = text.filter((text != "").to_numpy() & (chosen.micros == UNREAD))
    if len(unread) > len(chosen.times) or not len(chosen.times):
        raise InputError(
            f"{next(iter(unread), '')[:40]!r} in {chosen.name!r} is not a time; "
            "name another column with --timestamp, or set --timestamp-format"
        )
