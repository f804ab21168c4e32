"""What a token may do."""

from enum import StrEnum


class Role(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    APPROVER = "approver"
