"""Gives every expected failure its status code, and the same JSON shape."""

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from daews.checkpoint.errors import DamagedError
from daews.errors import InputError
from daews.ingest.formats.dispatch import UnsupportedFormatError
from daews.ingest.limits import TooLargeError
from daews.review.errors import ConflictError, GatesError
from daews.runtime.writing.errors import KeyReusedError, OverloadedError
from daews.store.database import StoreError

EXPECTED = (HTTPException, RequestValidationError, InputError, OverloadedError, StoreError)
_INPUT_CODES: dict[type, int] = {
    TooLargeError: 413,
    UnsupportedFormatError: 415,
    KeyReusedError: 422,
    DamagedError: 500,
}


def answer_to(error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        case RequestValidationError():
            causes = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
            return JSONResponse({"detail": "; ".join(causes)}, 422)
        case GatesError():
            failed = [check.model_dump() for check in error.failed]
            return JSONResponse({"detail": str(error), "failed": failed}, error.status)
        case ConflictError():
            return JSONResponse({"detail": str(error)}, error.status)
        case OverloadedError():
            return JSONResponse({"detail": str(error)}, 429, {"Retry-After": str(error.retry_after)})
        case StoreError():
            detail = "the store is unavailable; the sidecar's log has the cause"
            return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})
    return JSONResponse({"detail": str(error)}, _INPUT_CODES.get(type(error), 400))
