"""Pydantic models that are stored as JSON documents."""

from typing import TypeVar

from pydantic import BaseModel

Document = TypeVar("Document", bound=BaseModel)


def dump_document(document: BaseModel) -> str:
    return document.model_dump_json()


def load_document(kind: type[Document], text: str | bytes) -> Document:
    return kind.model_validate_json(text, extra="forbid")
