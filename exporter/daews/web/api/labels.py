"""The route that takes labels."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.input_table import InputTable
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.parsing import inbox_model, label_columns, usable_labels
from daews.layers.outcome.layer import OutcomeLayer
from daews.review import permissions
from daews.runtime.writing.errors import OverloadedError
from daews.web.api.rows import ROWS_BODY
from daews.web.services import Services


class LabelReceipt(BaseModel):
    accepted: int
    rejected: int
    reasons: dict[str, int]
    examples: list[str]


def router(services: Services) -> APIRouter:
    routes = APIRouter()
    known: dict[str, tuple[Model, BinaryLabels]] = {}  # A reference is read once for each loaded config.

    def read_labels(body: bytes, content_type: str, parent: Model) -> InputTable:
        model, binary = known.get(parent.name, (None, BinaryLabels()))
        if model is not parent:
            try:
                binary = OutcomeLayer.of(parent).read_binary_labels()
            except InputError as error:  # The labels are not at fault, so their sender must try again.
                raise OverloadedError(
                    "the model's reference, which names the classes, cannot be read"
                ) from error
            known[parent.name] = parent, binary
        return usable_labels(parse_body(body, content_type, label_columns(parent)), parent, binary)

    @routes.post("/api/v1/models/{model}/labels", openapi_extra={"requestBody": ROWS_BODY})
    async def post_labels(model: str, request: Request) -> LabelReceipt:
        """Takes rows of id and label, and answers 200 once they are on disk. An id's first label stands."""
        await services.authorizer.check(request, *permissions.SEND_DATA)
        parent = services.model(model)
        content_type = request.headers.get("content-type", "")
        labels_model = inbox_model(parent)
        async with services.body_reader.read(request) as body:
            labels = await services.journal_writer.parse(
                body,
                content_type,
                lambda: read_labels(body, content_type, parent),
                model=parent.name,
            )
            receipt = await services.journal_writer.write(labels_model, labels)
        return LabelReceipt.model_validate(receipt, from_attributes=True)

    return routes
