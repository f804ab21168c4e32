"""Reads what one span or event says about an LLM's answer, in the GenAI or OpenInference conventions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

EVALUATION = "gen_ai.evaluation.result"
REDACTED = "__REDACTED__"  # OpenInference puts this in place of hidden content.
_ANSWERING_OPERATIONS = ("chat", "text_completion", "generate_content", "invoke_agent")
_DOCUMENT_KEYS = ("content", "text", "page_content")  # The convention names no key for a document's text.
_RECORD_OVERHEAD = 1000  # An empty record takes about as much memory as this many characters.

GenAiAttributes = Mapping[str, Any]


@dataclass
class GenAiRecord:
    """The texts and scores of one span or event. A text that it does not have is empty."""

    trace: str
    span: str
    start: int  # Times are in microseconds.
    end: int
    columns: dict[str, Any]  # The attributes that the model names.
    truncated: bool = False
    response: str = ""
    conversation: str = ""
    question: str = ""
    query: str = ""
    output: str = ""
    is_model_call: bool = False
    prompt: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    reranked: list[str] = field(default_factory=list)
    tool_results: list[str] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """Estimates the record's memory, in characters."""
        texts = (*self.prompt, *self.documents, *self.reranked, *self.tool_results)
        values = (
            *self.columns.values(),
            *self.scores,
            *self.scores.values(),
            self.response,
            self.conversation,
        )
        characters = sum(map(len, (*texts, self.question, self.query, self.output, *map(str, values))))
        return characters + _RECORD_OVERHEAD


def is_relevant(attributes: GenAiAttributes) -> bool:
    """Returns whether any attribute belongs to one of the conventions.

    An SDK drops the oldest attributes first, so the one that names a span's kind may be gone.
    """
    return any(
        key.startswith(("gen_ai.", "openinference.", "retrieval.", "reranker.", "llm.")) for key in attributes
    )


def fill_record(record: GenAiRecord, attributes: GenAiAttributes) -> GenAiRecord:
    """Fills the record from the attributes, and returns it."""
    record.response = _text(attributes.get("gen_ai.response.id"))
    record.conversation = _text(attributes.get("gen_ai.conversation.id") or attributes.get("session.id"))
    if isinstance(name := attributes.get("gen_ai.evaluation.name"), str):
        record.scores[name] = attributes.get("gen_ai.evaluation.score.value")
    _read_openinference(record, attributes)
    try:
        _read_genai(record, attributes)
    except ValueError:  # The SDK cut the JSON at its limit on a value's length.
        record.truncated = True
    return record


def _text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value).decode()


def _objects(value: object) -> list[dict[str, Any]]:
    """Returns the objects of a structured attribute, which a span may carry as JSON text."""
    if value == REDACTED:
        return [{"role": "assistant", "content": REDACTED, "parts": [{"type": "text", "content": REDACTED}]}]
    items = from_json(value) if isinstance(value, str) and value else value
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _parts(parts: object, kind: str = "text", key: str = "content") -> list[str]:
    return [_text(part.get(key)) for part in _objects(parts) if part.get("type") == kind]


def _read_genai(record: GenAiRecord, attributes: GenAiAttributes) -> None:
    record.query = record.query or _text(attributes.get("gen_ai.retrieval.query.text"))
    for document in _objects(attributes.get("gen_ai.retrieval.documents")):
        record.documents += [_text(document[key]) for key in _DOCUMENT_KEYS if key in document][:1]
    record.prompt += _parts(attributes.get("gen_ai.system_instructions"))
    for message in _objects(attributes.get("gen_ai.input.messages")):
        record.tool_results += _parts(message.get("parts"), "tool_call_response", "response")
        _add_message(record, message.get("role"), "\n".join(_parts(message.get("parts"))))
    choices = _objects(attributes.get("gen_ai.output.messages"))
    if choices and attributes.get("gen_ai.operation.name", "chat") in _ANSWERING_OPERATIONS:
        record.output = "\n".join(_parts(choices[0].get("parts")))
        record.is_model_call = True


def _add_message(record: GenAiRecord, role: object, text: str) -> None:
    if text and role == "tool":
        record.tool_results.append(text)
    elif text and role in ("system", "developer", "user"):
        record.prompt.append(text)
        if role == "user":
            record.question = text


def _flattened_list(attributes: GenAiAttributes, prefix: str) -> Iterator[dict[str, Any]]:
    """Returns the entries of a list that was flattened into attributes named `prefix.N.key`."""
    entries: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := re.fullmatch(r"\.([0-9]{1,6})\.(.+)", key[len(prefix) :])):
            entries[int(found[1])][found[2]] = value
    return (entries[number] for number in sorted(entries))


def _message_text(message: GenAiAttributes) -> str:
    parts = (_text(part.get("message_content.text")) for part in _flattened_list(message, "message.contents"))
    return _text(message.get("message.content")) or "\n".join(filter(None, parts))


def _plain_value(attributes: GenAiAttributes, side: str) -> str:
    is_json = attributes.get(f"{side}.mime_type") == "application/json"
    return "" if is_json else _text(attributes.get(f"{side}.value"))


def _read_openinference(record: GenAiRecord, attributes: GenAiAttributes) -> None:
    kind = attributes.get("openinference.span.kind")
    for prefix, texts in (
        ("retrieval.documents", record.documents),
        ("reranker.output_documents", record.reranked),
    ):
        contents = (_text(entry.get("document.content")) for entry in _flattened_list(attributes, prefix))
        texts += filter(None, contents)
    for prefix in ("evaluations", "trace.evaluations"):
        for entry in _flattened_list(attributes, prefix):
            record.scores[_text(entry.get("evaluation.name"))] = entry.get("evaluation.score")
    if kind == "RETRIEVER":
        record.query = _plain_value(attributes, "input")
    elif kind == "TOOL":
        record.tool_results += filter(None, [_text(attributes.get("output.value"))])
    elif kind in ("LLM", "CHAIN", "AGENT"):
        for message in _flattened_list(attributes, "llm.input_messages"):
            _add_message(record, message.get("message.role"), _message_text(message))
        record.question = record.question or _plain_value(attributes, "input")
        answers = [_message_text(message) for message in _flattened_list(attributes, "llm.output_messages")]
        record.output = answers[0] if answers else _plain_value(attributes, "output")
        record.is_model_call = kind == "LLM"
