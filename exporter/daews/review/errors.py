"""Why the desk said no. Each message is fit to show, and `status` is its HTTP code."""

from collections.abc import Sequence

from daews.errors import InputError
from daews.review.records import GateResult


class ConflictError(InputError):
    """The warning or action is in no state for this."""

    status = 409


class InvalidError(ConflictError):
    status = 422


class ForbiddenError(ConflictError):
    status = 403


class NotFoundError(ConflictError):
    status = 404


class GatesError(ConflictError):
    def __init__(self, action: str, failed: Sequence[GateResult]) -> None:
        super().__init__(f"{action} is refused. {in_words(failed)}")
        self.failed = list(failed)


def in_words(checks: Sequence[GateResult]) -> str:
    return " ".join(f"{check.name}: {check.text}." for check in checks)
