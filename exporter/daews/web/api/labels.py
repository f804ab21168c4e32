"""The route that takes labels."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from daews.ingest.formats.dispatch import parse_body
from daews.layers.outcome.labels.parsing import inbox_model, label_columns, usable_labels
from daews.review import permissions
from daews.web.api.rows import ROWS_BODY
from daews.web.services import Services


class LabelReceipt(BaseModel):
    accepted: int
    rejected: int
    reasons: dict[str, int]
    examples: list[str]


def router(services: Services) -> APIRouter:
    routes = APIRouter()

    @routes.post("/api/v1/models/{model}/labels", openapi_extra={"requestBody": ROWS_BODY})
    async def post_labels(model: str, request: Request) -> LabelReceipt:
        """Takes rows of id and label, and answers 200 once they are on disk. An id's first label stands."""
        await services.authorizer.check(request, *permissions.SEND_DATA)
        parent = services.model(model)
        content_type = request.headers.get("content-type", "")
        labels_model = inbox_model(parent)
        columns = label_columns(parent)
        async with services.body_reader.read(request) as body:
            labels = await services.journal_writer.parse(
                body,
                content_type,
                lambda: usable_labels(parse_body(body, content_type, columns), parent),
                model=parent.name,
            )
            receipt = await services.journal_writer.write(labels_model, labels)
        return LabelReceipt.model_validate(receipt, from_attributes=True)

    return routes
