"""Connects an `accept` review with the reference version that it proposes."""

import sqlalchemy as sa

from daews.episodes.episode import Episode
from daews.layers.registry import layer_of_episode
from daews.references import lifecycle, storage
from daews.references.tuning import MIN_WINDOWS_TO_ACCEPT
from daews.review.documents import Proposal, Review
from daews.review.errors import ConflictError
from daews.store.access.roles import Actor


class ReferenceAcceptance:
    def request(self, connection: sa.Connection, actor: Actor, episode: Episode, review: Review) -> None:
        """Proposes the warning's new regime, unless that is proposed already."""
        layer = layer_of_episode(episode)
        if layer and not layer.has_own_rows:
            raise ConflictError(layer.accept_refusal)
        if self.pending(connection, episode):
            return
        draft = lifecycle.draft(
            episode.model,
            "accept",
            actor,
            review.reason,
            warning=episode.id,
            layer=layer.name if layer else None,
            windows=0,
            wanted_windows=MIN_WINDOWS_TO_ACCEPT,
        )
        lifecycle.request(connection, actor, draft)

    def pending(self, connection: sa.Connection, episode: Episode) -> Proposal | None:
        for version in storage.read_versions(connection, episode.model, storage.PENDING):
            if version.warning == episode.id:
                return Proposal(version=version.version, is_ready=version.state == "proposed")
        return None
