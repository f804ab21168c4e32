"""The small JSON bodies of people's decisions."""

from typing import TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from daews.review.forms import Form

_MAX_FORM_BYTES = 64 << 10
F = TypeVar("F", bound=Form)


async def read_form(request: Request, form: type[F]) -> F:
    # A page of another site cannot send this type unasked, even with the cookie of a sign-on proxy.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send `Content-Type: application/json`")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise HTTPException(413, f"the body is larger than {_MAX_FORM_BYTES >> 10} KiB")
    try:
        return form.model_validate_json(body)
    except ValidationError as error:
        causes = [each | {"loc": ("body", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(causes) from None
