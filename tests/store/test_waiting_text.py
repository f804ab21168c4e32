"""Answers that a process held are counted once, and only when it is gone."""

from daews.store.journal import unscored_answers
from daews.store.status import read_statuses, register


def test_a_stop_counts_at_once_and_a_crash_when_its_notes_end(store):
    def lost():
        return read_statuses(store, ["chat"])["chat"].lost_answers

    register(store, ["chat"])
    for process, answers in (("crashes", 3), ("crashes", 7), ("stops", 50), ("lives", 100)):
        unscored_answers.record(store, process, {"chat": answers}, 10, 5)
    assert lost() == 0
    unscored_answers.count_as_lost(store, "stops", {"chat": 20})
    assert lost() == 20
    for at in (30, 40):
        unscored_answers.record(store, "lives", {"chat": 100}, at, at - 5)
        assert lost() == 27
