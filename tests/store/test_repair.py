"""`daews repair` removes what does not fit its schema, and nothing that a later version wrote."""

import gzip
import json
import zlib
from contextlib import closing

import pytest

from daews.checkpoint import migrations
from daews.checkpoint.errors import NewerStateError
from daews.store.access.roles import SYSTEM
from daews.store.database import Store, replace_rows
from daews.store.maintenance.repair import Damage, find_damage, repair
from daews.store.schema.tables import parts
from support.formats import FORMATS


@pytest.fixture
def store(tmp_path):
    (tmp_path / "daews.db").write_bytes(gzip.decompress((FORMATS / "0005/backup.gz").read_bytes()))
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as opened:
        yield opened


def contents(store):
    with store.reading() as connection:
        return {(row.model, row.name): row.content for row in connection.execute(parts.select())}


def put(store, model, name, content):
    """The part gets a checksum that fits."""
    with store.writing() as connection:
        replace_rows(connection, parts, [{"model": model, "name": name, "content": content}])


def edit_header(store, model, name, change):
    line, _, arrays = contents(store)[model, name][:-4].partition(b"\n")
    header = json.loads(line)
    change(header)
    content = json.dumps(header).encode() + b"\n" + arrays
    put(store, model, name, content + zlib.crc32(content).to_bytes(4))


def test_parts_that_pass_their_checksum_but_do_not_fit_are_found_and_removed(store):
    assert find_damage(store) == []
    edit_header(store, "shop", "monitor/state", lambda header: header["tree"].pop("settings"))
    edit_header(store, "shop/outcome", "monitor/state", lambda header: header["tree"].update(extra=1))
    put(store, "nightly", "schedule", b'{"admitted":3}')
    put(store, "", "lineup", b"[]")
    found = find_damage(store)
    assert found == [
        Damage("", ["lineup"]),
        Damage("nightly", ["schedule"]),
        Damage("shop", ["monitor/state"]),
        Damage("shop/outcome", ["monitor/state"]),
    ]
    ended = [episode for damage in found for episode in repair(store, damage, SYSTEM, 0)]
    assert {(episode.model, episode.resolution) for episode in ended} == {("shop", "reset")}
    assert find_damage(store) == []
    assert ("shop", "monitor/baseline") not in contents(store)
    assert ("nightly", "monitor/baseline") in contents(store)


def test_state_of_a_later_version_is_no_damage_and_is_not_removed_with_a_damaged_part(store):
    edit_header(store, "shop", "monitor/state", lambda header: header.update(version=migrations.VERSION + 1))
    put(store, "nightly", "schedule", b'{"schema_version":99,"other":1}')
    assert find_damage(store) == []

    put(store, "shop", "monitor/baseline", b"damaged")
    before, (damage,) = contents(store), find_damage(store)
    with pytest.raises(NewerStateError, match="upgrade daews"):
        repair(store, damage, SYSTEM, 0)
    assert contents(store) == before
