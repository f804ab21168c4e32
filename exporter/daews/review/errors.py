"""Why the desk said no. Each message is fit to show, and `status` is its HTTP code."""

from collections.abc import Sequence

from daews.errors import InputError
from daews.review.records import Check


class RefusedError(InputError):
    """The warning or action is in no state for this."""

    status = 409


class InvalidError(RefusedError):
    status = 422


class ForbiddenError(RefusedError):
    status = 403


class NotFoundError(RefusedError):
    status = 404


class GatesError(RefusedError):
    def __init__(self, action: str, failed: Sequence[Check]) -> None:
        super().__init__(f"{action} is refused. {in_words(failed)}")
        self.failed = list(failed)


def in_words(checks: Sequence[Check]) -> str:
    return " ".join(f"{check.name}: {check.text}." for check in checks)
