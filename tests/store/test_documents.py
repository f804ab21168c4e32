"""The store's JSON documents fit explicit schemas, and those of a released store are read whole."""

import gzip
import json
from contextlib import closing
from hashlib import sha256

import numpy as np
import pytest
from pydantic import create_model

from daews.checkpoint.documents import EPISODE
from daews.checkpoint.errors import DamagedError, NewerStateError
from daews.episodes.episode import Episode, Impact
from daews.store import audit
from daews.store.database import Store
from daews.store.episodes import EpisodeQuery, find_episodes, open_episodes, write_episodes
from daews.store.pauses import StoredPause
from daews.store.schema import documents
from support.faults import execute
from support.formats import FORMATS

PARTS = "SELECT content FROM daews_parts WHERE name LIKE "
STORED = {
    EPISODE: "SELECT body FROM daews_episodes UNION SELECT body FROM daews_episode_versions",
    documents.ACTION: "SELECT body FROM daews_actions",
    documents.BATCH_VERDICT: PARTS + "'verdict/%'",
    documents.BOOKMARK: PARTS + "'schedule'",
    documents.BUDGET_PERIOD: PARTS + "'ageing'",
    documents.KSERVE_HALF: "SELECT request FROM daews_pairs WHERE request IS NOT NULL",
    documents.MODEL_REGISTRY: PARTS + "'lineup'",
    documents.PAUSE: "SELECT body FROM daews_pauses",
    documents.PERFORMANCE: "SELECT body FROM daews_performance",
    documents.REFERENCE_VERSION: "SELECT body FROM daews_references",
}


@pytest.fixture
def released(tmp_path):
    (tmp_path / "daews.db").write_bytes(gzip.decompress((FORMATS / "0005/backup.gz").read_bytes()))
    return tmp_path


def first(directory, form):
    return json.loads(execute(directory, STORED[form])[0][0])


@pytest.mark.parametrize("form", STORED, ids=lambda form: form.name)
def test_a_released_document_is_read_with_nothing_lost(released, form):
    bodies = [body for (body,) in execute(released, STORED[form])]
    assert bodies
    for body in bodies:
        expected = json.loads(body)
        if form is EPISODE:
            findings = [
                finding | {"public_text": None, "measurements": []} for finding in expected["evidence"]
            ]
            expected |= {"public_summary": None, "public_cohorts": [], "evidence": findings}
            fired = expected["level"] >= 2
            expected |= {
                "firing": [[expected["raised_at"], expected["resolved_at"]]] if fired else [],
                "fired_because": "raised" if fired else None,
                "impact": Impact().model_dump(),
                "impact_when_fired": "unknown",
                "segment": None,
            }
        if form is documents.ACTION:
            expected["unconfirmed_attempts"] = 0 if expected["state"] == "delivered" else expected["attempts"]
        if form is documents.REFERENCE_VERSION:
            expected |= {"ends": [], "keeps": []}
        assert form.parse(body) == expected


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda episode: episode.pop("resolved_at"), "missing required field `resolved_at`"),
        (lambda episode: episode.pop("public_cohorts"), "missing required field `public_cohorts`"),
        (lambda episode: episode["evidence"][0].update(size=1), "unknown field `size`"),
        (lambda episode: episode.update(level="2"), "Expected `int`"),
    ],
)
def test_a_misfit_is_an_error_even_where_the_live_class_has_a_default(released, change, named):
    fields = json.loads(EPISODE.dump(Episode(**first(released, EPISODE))))
    change(fields)
    with pytest.raises(DamagedError, match=f"{named}.*; restore a backup$"):
        EPISODE.load(Episode, json.dumps(fields, separators=(",", ":")))


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(NewerStateError, match="version 2, and this release reads up to 1"):
        documents.PAUSE.load(StoredPause, '{"schema_version":2,"id":1}')


def test_a_live_class_with_a_renamed_field_is_neither_written_nor_read(released):
    stored = first(released, documents.PAUSE)
    fields = {name: (field.annotation, field) for name, field in StoredPause.model_fields.items()}
    fields["withdrawn"] = fields.pop("cancelled")
    renamed = create_model("Renamed", **fields)
    with pytest.raises(TypeError, match=r"unknown field `withdrawn`.*add a migration"):
        documents.PAUSE.dump(renamed(**stored))
    with pytest.raises(DamagedError, match="cancelled"):
        documents.PAUSE.load(renamed, json.dumps(stored))


def test_an_upgrade_alone_logs_no_change_and_the_api_serves_what_the_log_hashed(released):
    def served_and_logged(connection, id):
        (served,) = find_episodes(store, EpisodeQuery(["shop"], id=id))
        entries = audit.read_entries(connection, subject=id)
        logged = next(entry.detail["sha256"] for entry in entries if entry.event.startswith("warning."))
        return sha256(served.encode()).hexdigest(), logged

    with closing(Store(f"sqlite:///{released}/daews.db")) as store:
        with store.writing() as connection:
            before, episodes = audit.read_head(connection), open_episodes(connection, "shop")
            write_episodes(connection, episodes, 0)
            assert audit.read_head(connection) == before
            write_episodes(connection, [episodes[0].model_copy(update={"level": 4})], 0)
            assert audit.read_head(connection).number == before.number + 1
        with store.reading() as connection:
            served, logged = served_and_logged(connection, episodes[0].id)
    assert served == logged


def test_numpy_scalars_are_written_as_plain_values(released):
    pause = StoredPause(**first(released, documents.PAUSE))
    computed = pause.model_copy(update={"id": np.int64(pause.id), "closed": np.bool(pause.closed)})
    assert documents.PAUSE.load(StoredPause, documents.PAUSE.dump(computed)) == pause
