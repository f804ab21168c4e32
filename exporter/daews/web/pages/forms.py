"""Parses a submitted form, and turns a refusal into something that the form's page can show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import Response
from pydantic import BaseModel, ValidationError

from daews.errors import InputError
from daews.review.documents import GateResult
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.web.pages.page_request import PageRequest
from daews.web.pages.rendering import sentence, words

F = TypeVar("F", bound=BaseModel)


@dataclass(frozen=True)
class Refusal:
    """Why a form was not accepted."""

    form: str  # which of the page's forms gets back what was typed
    status: int
    text: str
    failed: list[GateResult] = field(default_factory=list)


def parse_form(form_type: type[F], request: PageRequest) -> F:
    """An empty field counts as left out."""
    fields = {name: request.form[name] for name in form_type.model_fields if name in request.form}
    return form_type.model_validate(fields)


def submit(
    form: str, attempt: Callable[[], Response], show_refusal: Callable[[Refusal], Response]
) -> Response:
    """Returns the response of `attempt`. If that is refused, it shows the page again with the cause."""
    try:
        return attempt()
    except ValidationError as error:
        refusal = Refusal(form, 422, _describe_invalid(error))
    except NotFoundError:
        raise  # there is no form to show again
    except GatesError as error:
        refusal = Refusal(form, error.status, "These gates did not pass:", error.failed)
    except InputError as error:
        status = error.status if isinstance(error, ConflictError) else 400
        refusal = Refusal(form, status, sentence(str(error)))
    return show_refusal(refusal)


def _describe_invalid(error: ValidationError) -> str:
    causes = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ").lower()
        location = problem["loc"]
        causes.append(f"{words(str(location[0]))}: {message}" if location else message)
    return sentence("; ".join(causes))
