"""Rows that are sent again after their window has closed."""

import polars as pl

from daews.store import checkpoints
from daews.store.journal import scored_ids
from daews.store.journal.scored_ids import ScoredIds
from daews.store.status import read_statuses


def close(store, end: int, rows: list[tuple[str | None, int]], oldest: int = 0) -> list[bool]:
    """A window of length 10, by a new process each time."""
    scored, step = ScoredIds(store, "m"), checkpoints.Commit()
    repeated = scored.repeats(pl.DataFrame(rows, {"id": pl.String, "time": pl.Int64}, orient="row"), end - 10)
    scored.save(end, oldest, step)
    checkpoints.commit(store, "m", read_statuses(store, ["m"])["m"].version, step, 0)
    return repeated.tolist()


def test_only_the_same_id_at_the_same_time_is_a_repeat_even_of_a_late_row(store):
    assert not any(close(store, 10, [("a", 1), (None, 2)]))
    assert close(store, 20, [("a", 1), ("a", 2), ("b", 1), (None, 2), ("a", 11)]) == [True] + [False] * 4
    assert close(store, 30, [("b", 1), ("a", 11), ("c", 1)]) == [True, True, False]


def test_the_memory_is_bounded_by_rows_and_by_lateness(store, monkeypatch):
    monkeypatch.setattr(scored_ids, "MAX_REMEMBERED", 4)
    for end in (10, 20, 30):
        close(store, end, [("a", end - 1), ("b", end - 1)])
    assert sum(map(len, checkpoints.read_parts(store, "m", "ids/").values())) == 4 * 8
    assert close(store, 40, [("a", 19), ("a", 29)], oldest=30) == [True, True]
    assert not checkpoints.read_parts(store, "m", "ids/")
