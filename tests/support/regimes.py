"""A monitor with its sample of windows, so that a warning can be accepted without a store."""

import polars as pl

from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.references import proposals
from daews.review.episode_kinds import may_be_intended
from daews.windows.grid import Grid, cut, rows_of
from support.streams import as_reference, batch


class Accepting:
    def __init__(self, model, reference):
        self.model, self.reference = model, as_reference(model, reference)
        self.monitor = Monitor.open(model, {}, approved=ApprovedReference("first", lambda: self.reference))
        self.kept, self.episodes = [], {}

    def play(self, rows):
        """Gives the warnings that these windows raised."""
        rows, windows = cut(batch(self.model, rows), self.model.window, Grid.of(self.model), 500)
        known = {each.id for each in self.warnings}
        self.monitor.advance(windows, [rows_of(rows, 0, len(windows))])
        self.kept.append(self.monitor.take_sample())
        self.episodes |= {each.id: each for each in self.monitor.take_episodes()}
        return [each for each in self.warnings if each.id not in known]

    @property
    def warnings(self):
        """Those that can be accepted, and have fired."""
        fired = (each for each in self.episodes.values() if each.firing)
        return [each for each in fired if each.kind == "drift" or may_be_intended(each)]

    def candidate(self):
        newest = [each for each in self.warnings if not each.resolved_at][-1]
        return proposals.from_accepted_episode(self.monitor, newest, pl.concat(self.kept), self.reference)

    def approve(self, candidate):
        self.reference = candidate.reference
        approved = ApprovedReference(f"after {self.monitor.windows}", lambda: self.reference, candidate.moves)
        self.monitor = Monitor.open(self.model, self.monitor.save(), approved=approved)
