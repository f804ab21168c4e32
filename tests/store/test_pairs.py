from daews.store.journal import kserve_pairs
from daews.store.journal.kserve_pairs import PairEvent, PairStage
from daews.store.status import read_statuses


def event(key: str, side: str, at: int = 1, cells: int = 1) -> PairEvent:
    return PairEvent(key.encode(), side, f"{key} {side}".encode(), cells, at)


def orphans(store):
    status = read_statuses(store, ["m"])["m"]
    return status.orphan_requests, status.orphan_responses


def test_an_unfinished_batch_comes_back_unchanged_and_its_orphans_count_once(store):
    events = [
        event("a", "response"),
        event("a", "request"),
        event("b", "request", 2),
        event("c", "request", 9),
    ]
    assert kserve_pairs.add(store, "m", [*events, events[0]]) == 1
    first = kserve_pairs.claim(store, "m", expired_before=5)
    assert first.halves == [(b"a request", b"a response"), (b"b request", None)]
    assert kserve_pairs.add(store, "m", [event("b", "response"), event("c", "response")]) == 1
    assert (kserve_pairs.claim(store, "m", 5), orphans(store)) == (first, (1, 0))
    kserve_pairs.finish(store, "m", first, now=10)
    second = kserve_pairs.claim(store, "m", 5)
    kserve_pairs.finish(store, "m", first, now=10)  # a replica that was slow to notice
    assert kserve_pairs.claim(store, "m", 5) == second
    assert second.halves == [(b"c request", b"c response")]
    assert kserve_pairs.claim(store, "other", 5) is None


def test_a_request_is_still_scored_after_its_response_has_expired(store):
    kserve_pairs.add(store, "m", [event("a", "response")])
    kserve_pairs.finish(store, "m", kserve_pairs.claim(store, "m", 5), now=10)
    assert kserve_pairs.add(store, "m", [event("a", "request", 11)]) == 0
    assert (kserve_pairs.oldest(store, ["m"]), orphans(store)) == ({"m": {PairStage.WAITING: 11}}, (0, 1))


def test_large_events_go_one_at_a_time_and_are_forgotten_in_the_end(store):
    events = [event(key, "request", cells=10**7) for key in "ab"]
    kserve_pairs.add(store, "m", events)
    for now, repeats in ((10, 2), (kserve_pairs.KEY_RETENTION + 10, 0)):
        batch = kserve_pairs.claim(store, "m", 5)
        kserve_pairs.finish(store, "m", batch, now)
        assert (len(batch.halves), kserve_pairs.add(store, "m", events)) == (1, repeats)
