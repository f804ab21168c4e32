"""Labels in."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from daews.ingest.formats.dispatch import parse_body
from daews.layers.outcome.labels.parsing import inbox_model, label_columns, usable_labels
from daews.store.access.roles import Role
from daews.web.api.rows import BODY
from daews.web.services import Services


class LabelReceipt(BaseModel):
    accepted: int
    rejected: int
    reasons: dict[str, int]
    examples: list[str]


def router(sidecar: Services) -> APIRouter:
    routes = APIRouter()

    @routes.post("/api/v1/models/{model}/labels", openapi_extra={"requestBody": BODY})
    async def post_labels(model: str, request: Request) -> LabelReceipt:
        """Rows of id and label. Answers 200 once they are on disk. An id's first label stands."""
        await sidecar.gate.check(request, Role.INGEST)
        parent, content_type = sidecar.model(model), request.headers.get("content-type", "")
        inbox, wanted = inbox_model(parent), label_columns(parent)
        async with sidecar.bodies.read(request) as body:
            labels = await sidecar.journal_writer.parse(
                body,
                content_type,
                lambda: usable_labels(parse_body(body, content_type, wanted), parent),
                model=parent.name,
            )
            receipt = await sidecar.journal_writer.take(inbox, labels)
        return LabelReceipt.model_validate(receipt, from_attributes=True)

    return routes
