"""Proposals and approvals of fine-tuned encoders. A model uses the shipped ones until others are approved.

The audit log is the only record of proposals and approvals. The store also keeps the weights.
"""

import logging
from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa
from pydantic import BaseModel

from daews.encoders.onnx_loading import digest_of
from daews.encoders.weights import Weights, shipped
from daews.errors import InputError
from daews.review.errors import NotFoundError
from daews.review.permissions import APPROVE_ENCODERS, require
from daews.store import audit, encoder_weights
from daews.store.access.roles import Actor
from daews.store.database import Store

SHIPPED = "shipped"
_SUBJECT = "encoders"
_PROPOSED = "encoders.proposed"
_APPROVED = "encoders.approved"

log = logging.getLogger(__name__)


class EncoderProposal(BaseModel):
    digest: str
    origin: str
    measured: dict[str, float]
    proposed_by: str
    proposed_at: datetime
    in_force: bool


def propose(store: Store, actor: Actor, model: str, proposed: Weights) -> None:
    """Stores weights for an approver to look at. Proposing the same file again changes nothing."""
    detail = proposed.card.model_dump(include={"origin", "measured"}) | {"digest": proposed.digest}
    with store.writing() as connection:
        audit.lock(connection)
        if encoder_weights.read(connection, model, proposed.digest) is None:
            encoder_weights.add(connection, model, proposed.digest, proposed.content)
            audit.append(connection, actor, _PROPOSED, model=model, subject=_SUBJECT, detail=detail)


def proposals(store: Store, model: str) -> list[EncoderProposal]:
    """Returns the model's proposals, newest first."""
    with store.reading() as connection:
        entries = _entries(connection, model, _PROPOSED)
        approved = _approved_digest(connection, model)
    return [
        EncoderProposal(
            **entry.detail,
            proposed_by=entry.actor,
            proposed_at=entry.at,
            in_force=entry.detail["digest"] == approved,
        )
        for entry in entries
    ]


def approve(store: Store, actor: Actor, model: str, digest: str, reason: str) -> None:
    """Puts the encoders in force from the next window on. `shipped` or an earlier digest rolls back."""
    require(actor, *APPROVE_ENCODERS)
    if digest != SHIPPED:
        if digest not in [proposal.digest for proposal in proposals(store, model)]:
            raise NotFoundError(f"no encoders with the digest {digest[:80]!r} were proposed for {model}")
        _load(store, model, digest)
    with store.writing() as connection:
        audit.lock(connection)
        detail = {"digest": digest, "previous": _approved_digest(connection, model), "reason": reason}
        audit.append(connection, actor, _APPROVED, model=model, subject=_SUBJECT, detail=detail)


def in_force(store: Store, model: str) -> Weights:
    with store.reading() as connection:
        digest = _approved_digest(connection, model)
    return shipped() if digest == SHIPPED else _load_or_shipped(store, model, digest)


@lru_cache(maxsize=64)
def _load_or_shipped(store: Store, model: str, digest: str) -> Weights:
    """An upgrade that outdates a file must not stop the scoring."""
    try:
        return _load(store, model, digest)
    except InputError as error:
        log.warning("%s: the shipped encoders stand in for %s: %s", model, digest, error)
        return shipped()


def _load(store: Store, model: str, digest: str) -> Weights:
    with store.reading() as connection:
        content = encoder_weights.read(connection, model, digest)
    if content is None or digest_of(content) != digest:
        raise InputError("the stored file is not the one that was proposed")
    return Weights(content)


def _entries(connection: sa.Connection, model: str, event: str) -> list[audit.AuditEntry]:
    return [
        entry
        for entry in audit.read_entries(connection, model=model, subject=_SUBJECT)
        if entry.event == event
    ]


def _approved_digest(connection: sa.Connection, model: str) -> str:
    return next((entry.detail["digest"] for entry in _entries(connection, model, _APPROVED)), SHIPPED)
