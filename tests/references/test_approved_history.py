"""A proposal from live traffic gains the earlier approved rows that give it a yearly cycle."""

from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from daews.monitor.monitor import Monitor
from daews.references import storage
from daews.references.approved_history import with_approved_history
from daews.references.proposals import Candidate
from daews.references.versions import ReferenceVersion
from daews.store.database import Store
from support.calendars import DAY, model, seasons, traffic
from support.streams import as_reference


@pytest.fixture
def store(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path / 'daews.db'}")) as opened:
        yield opened


def propose_after_three_quarters(store, means, last_source="live"):
    """Returns the proposal of the fourth quarter alone, and what the approved history makes of it."""
    rows = traffic(means, rows=12)
    *approved, live = (as_reference(model(), rows.filter(quarter == DAY // 92)) for quarter in range(4))
    sources, states = ("config", "live", last_source), ("retired", "retired", "active")
    with store.writing() as connection:
        for reference, source, state in zip(approved, sources, states, strict=True):
            version = ReferenceVersion(
                model="m",
                version=0,
                source=source,
                state=state,
                reason="a new season",
                proposed_by="a-reviewer",
                proposed_at=datetime(2024, 1, 1, tzinfo=UTC),
                timed=True,
            )
            active = storage.add_version(connection, version, storage.packed(reference.batch))
    alone = Candidate(live, [])
    return alone, with_approved_history(store, Monitor.start(model(), approved[-1]), active, alone)


def test_four_approved_quarters_give_the_yearly_cycle(store):
    _, extended = propose_after_three_quarters(store, seasons(368))
    assert Monitor.start(model(), extended.reference).baseline.calendar.yearly
    assert "approved versions 1, 2, 3" in extended.reference.notes[-1]


def test_a_trend_is_not_made_part_of_the_reference(store):
    alone, proposed = propose_after_three_quarters(store, np.linspace(0, 4, 368))
    assert proposed is alone


def test_rows_from_before_an_accepted_regime_stay_out(store):
    alone, proposed = propose_after_three_quarters(store, seasons(368), last_source="accept")
    assert proposed is alone
