"""Parses a submitted form, and turns a refusal into something that the form's page can show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import Response
from pydantic import BaseModel, ValidationError

from daews.errors import InputError
from daews.review.documents import GateResult
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.web.invalid_input import describe_invalid
from daews.web.pages.page_request import PageRequest

F = TypeVar("F", bound=BaseModel)


@dataclass(frozen=True)
class Refusal:
    """Why a form was not accepted."""

    form: str  # the id of the form on the page, which gets back what was typed
    status: int
    text: str
    failed: list[GateResult] = field(default_factory=list)


def parse_form(form_type: type[F], request: PageRequest, **overrides: object) -> F:
    """An empty field counts as left out. `overrides` replace the fields that are not one text each."""
    names = [spec.alias or name for name, spec in form_type.model_fields.items()]
    typed = {name: request.form[name] for name in names if name in request.form}
    return form_type.model_validate(typed | overrides)


def submit(
    form: str, attempt: Callable[[], Response], show_refusal: Callable[[Refusal], Response]
) -> Response:
    """Returns the response of `attempt`. If that is refused, it shows the page again with the cause."""
    try:
        return attempt()
    except ValidationError as error:
        refusal = Refusal(form, 422, describe_invalid(error.errors()))
    except NotFoundError:
        raise  # there is no form to show again
    except GatesError as error:
        refusal = Refusal(form, error.status, "These gates did not pass", error.failed)
    except InputError as error:
        status = error.status if isinstance(error, ConflictError) else 400
        refusal = Refusal(form, status, str(error))
    return show_refusal(refusal)
