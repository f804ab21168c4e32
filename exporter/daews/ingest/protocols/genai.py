"""What one GenAI or OpenInference span or event says about an answer."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

EVALUATION = "gen_ai.evaluation.result"
REDACTED = "__REDACTED__"  # OpenInference's stand-in for hidden content
_ANSWERING = ("chat", "text_completion", "generate_content", "invoke_agent")
_DOCUMENT_KEYS = ("content", "text", "page_content")  # the convention names none

GenAiAttributes = Mapping[str, Any]


@dataclass
class Piece:
    """Texts that a span does not have are empty."""

    trace: str
    span: str
    start: int  # microseconds
    end: int
    columns: dict[str, Any]  # the attributes that the model names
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
        texts = (*self.prompt, *self.documents, *self.reranked, *self.tool_results)
        values = (
            *self.columns.values(),
            *self.scores,
            *self.scores.values(),
            self.response,
            self.conversation,
        )
        return sum(map(len, (*texts, self.question, self.query, self.output, *map(str, values)))) + 1000


def is_relevant(attributes: GenAiAttributes) -> bool:
    """An SDK drops the oldest attributes first, so the one that names a span's kind may be gone."""
    return any(
        key.startswith(("gen_ai.", "openinference.", "retrieval.", "reranker.", "llm.")) for key in attributes
    )


def read_piece(piece: Piece, attributes: GenAiAttributes) -> Piece:
    piece.response = _text(attributes.get("gen_ai.response.id"))
    piece.conversation = _text(attributes.get("gen_ai.conversation.id") or attributes.get("session.id"))
    if isinstance(name := attributes.get("gen_ai.evaluation.name"), str):
        piece.scores[name] = attributes.get("gen_ai.evaluation.score.value")
    _read_openinference(piece, attributes)
    try:
        _read_genai(piece, attributes)
    except ValueError:  # JSON that the SDK cut at its limit on a value's length
        piece.truncated = True
    return piece


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value).decode()


def _objects(value: object) -> list[dict[str, Any]]:
    """Structured content, which a span may carry as JSON."""
    if value == REDACTED:
        return [{"role": "assistant", "content": REDACTED, "parts": [{"type": "text", "content": REDACTED}]}]
    items = from_json(value) if isinstance(value, str) and value else value
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _parts(parts: object, kind: str = "text", key: str = "content") -> list[str]:
    return [_text(part.get(key)) for part in _objects(parts) if part.get("type") == kind]


def _read_genai(piece: Piece, attributes: GenAiAttributes) -> None:
    piece.query = piece.query or _text(attributes.get("gen_ai.retrieval.query.text"))
    for document in _objects(attributes.get("gen_ai.retrieval.documents")):
        piece.documents += [_text(document[key]) for key in _DOCUMENT_KEYS if key in document][:1]
    piece.prompt += _parts(attributes.get("gen_ai.system_instructions"))
    for message in _objects(attributes.get("gen_ai.input.messages")):
        piece.tool_results += _parts(message.get("parts"), "tool_call_response", "response")
        _hear(piece, message.get("role"), "\n".join(_parts(message.get("parts"))))
    choices = _objects(attributes.get("gen_ai.output.messages"))
    if choices and attributes.get("gen_ai.operation.name", "chat") in _ANSWERING:
        piece.output, piece.is_model_call = "\n".join(_parts(choices[0].get("parts"))), True


def _hear(piece: Piece, role: object, text: str) -> None:
    if text and role == "tool":
        piece.tool_results.append(text)
    elif text and role in ("system", "developer", "user"):
        piece.prompt.append(text)
        piece.question = text if role == "user" else piece.question


def _listed(attributes: GenAiAttributes, prefix: str) -> Iterator[dict[str, Any]]:
    """The entries of a list that was flattened into `prefix.N.key`."""
    entries: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := re.fullmatch(r"\.([0-9]{1,6})\.(.+)", key[len(prefix) :])):
            entries[int(found[1])][found[2]] = value
    return (entries[number] for number in sorted(entries))


def _content(message: GenAiAttributes) -> str:
    parts = (_text(part.get("message_content.text")) for part in _listed(message, "message.contents"))
    return _text(message.get("message.content")) or "\n".join(filter(None, parts))


def _plain(attributes: GenAiAttributes, side: str) -> str:
    is_json = attributes.get(f"{side}.mime_type") == "application/json"
    return "" if is_json else _text(attributes.get(f"{side}.value"))


def _read_openinference(piece: Piece, attributes: GenAiAttributes) -> None:
    kind = attributes.get("openinference.span.kind")
    for prefix, texts in (
        ("retrieval.documents", piece.documents),
        ("reranker.output_documents", piece.reranked),
    ):
        texts += filter(None, (_text(each.get("document.content")) for each in _listed(attributes, prefix)))
    for prefix in ("evaluations", "trace.evaluations"):
        for each in _listed(attributes, prefix):
            piece.scores[_text(each.get("evaluation.name"))] = each.get("evaluation.score")
    if kind == "RETRIEVER":
        piece.query = _plain(attributes, "input")
    elif kind == "TOOL":
        piece.tool_results += filter(None, [_text(attributes.get("output.value"))])
    elif kind in ("LLM", "CHAIN", "AGENT"):
        for message in _listed(attributes, "llm.input_messages"):
            _hear(piece, message.get("message.role"), _content(message))
        piece.question = piece.question or _plain(attributes, "input")
        answers = [_content(message) for message in _listed(attributes, "llm.output_messages")]
        piece.output = answers[0] if answers else _plain(attributes, "output")
        piece.is_model_call = kind == "LLM"
