"""Who acts, and what a token may do."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    INGEST = "ingest"
    KSERVE = "kserve"  # KServe's logger: it posts the events of one model, and does nothing else
    PROPOSER = "proposer"  # a CI job: it proposes a reference from a file, and decides nothing
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    APPROVER = "approver"


READERS = (Role.VIEWER, Role.REVIEWER, Role.APPROVER)


@dataclass(frozen=True)
class Actor:
    """Whom the audit log names. The role is a `Role`, or `system` or `operator`, which no token can have."""

    name: str
    role: str


SYSTEM = Actor("daews", "system")
