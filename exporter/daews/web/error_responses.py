"""Gives every expected error its HTTP status and its message, for all protocols and for the pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from daews.checkpoint.errors import UnreadableStateError
from daews.errors import InputError
from daews.ingest.formats.dispatch import UnsupportedFormatError
from daews.ingest.limits import TooLargeError
from daews.review.errors import ConflictError, GatesError
from daews.runtime.writing.errors import KeyReusedError, OverloadedError
from daews.store.database import StoreError
from daews.web.invalid_input import describe_invalid

EXPECTED_ERRORS = (HTTPException, RequestValidationError, InputError, OverloadedError, StoreError)


@dataclass(frozen=True)
class ErrorDescription:
    """What the caller is told about an error. Each protocol renders it in its own format."""

    status: int
    detail: str
    headers: Mapping[str, str] = field(default_factory=dict)
    failed_gates: Sequence[Mapping[str, object]] | None = None


def describe_error(error: Exception) -> ErrorDescription:
    """Describes an error of one of the expected types."""
    match error:
        case HTTPException():
            return ErrorDescription(error.status_code, error.detail, error.headers or {})
        case RequestValidationError():
            return ErrorDescription(422, describe_invalid(error.errors()))
        case GatesError():
            failed_gates = [gate.model_dump() for gate in error.failed]
            return ErrorDescription(error.status, str(error), failed_gates=failed_gates)
        case ConflictError():
            return ErrorDescription(error.status, str(error))
        case OverloadedError():
            return ErrorDescription(429, str(error), {"Retry-After": str(error.retry_after)})
        case StoreError():
            detail = "the store is unavailable; the sidecar's log has the cause"
            return ErrorDescription(503, detail, {"Retry-After": "2"})
        case UnreadableStateError():
            status = 500
        case TooLargeError():
            status = 413
        case UnsupportedFormatError():
            status = 415
        case KeyReusedError():
            status = 422
        case _:
            status = 400
    return ErrorDescription(status, str(error))


def error_response(error: Exception) -> JSONResponse:
    """Renders an expected error as the API's JSON response."""
    description = describe_error(error)
    content: dict[str, object] = {"detail": description.detail}
    if description.failed_gates is not None:
        content["failed"] = description.failed_gates
    return JSONResponse(content, description.status, description.headers)
