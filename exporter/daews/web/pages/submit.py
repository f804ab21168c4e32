"""Hands a form to the desk, and turns a refusal into something that its page can show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import Response
from pydantic import BaseModel, ValidationError

from daews.errors import InputError
from daews.review.errors import ConflictError, GatesError, NotFoundError
from daews.review.records import GateResult
from daews.web.pages.layout import sentence, words
from daews.web.pages.page_request import PageRequest

F = TypeVar("F", bound=BaseModel)


@dataclass(frozen=True)
class Refusal:
    form: str  # which of the page's forms gets back what was typed
    status: int
    text: str
    failed: list[GateResult] = field(default_factory=list)


def filled(kind: type[F], visit: PageRequest) -> F:
    """An empty field counts as left out."""
    return kind.model_validate({name: visit.form[name] for name in kind.model_fields if name in visit.form})


def submit(form: str, attempt: Callable[[], Response], again: Callable[[Refusal], Response]) -> Response:
    try:
        return attempt()
    except ValidationError as error:
        causes = (
            ": ".join(
                [
                    *(words(str(name)) for name in each["loc"][:1]),
                    each["msg"].removeprefix("Value error, ").lower(),
                ]
            )
            for each in error.errors()
        )
        return again(Refusal(form, 422, sentence("; ".join(causes))))
    except NotFoundError:
        raise  # there is no form to show again
    except GatesError as error:
        return again(Refusal(form, error.status, "These gates did not pass:", error.failed))
    except InputError as error:
        return again(
            Refusal(form, error.status if isinstance(error, ConflictError) else 400, sentence(str(error)))
        )
