"""The ways in which a request is refused. Each message is fit to show, and `status` is its HTTP code."""

from collections.abc import Sequence

from daews.errors import InputError
from daews.review.documents import GateResult


class ConflictError(InputError):
    """The warning or action is not in a state that allows the request."""

    status = 409


class InvalidError(ConflictError):
    status = 422


class ForbiddenError(ConflictError):
    status = 403


class NotFoundError(ConflictError):
    status = 404


class GatesError(ConflictError):
    """An action or a deployment did not pass its gates."""

    def __init__(self, action: str, failed: Sequence[GateResult]) -> None:
        super().__init__(f"{action} is refused. {describe_gates(failed)}")
        self.failed = list(failed)


def describe_gates(gates: Sequence[GateResult]) -> str:
    return " ".join(f"{gate.name}: {gate.text}." for gate in gates)
