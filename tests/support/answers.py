"""Answers for the tests of grounding: a long source, and the spans that applications send."""

import json
from itertools import product

import pytest

needs_models = pytest.mark.usefixtures("text_models")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}

FACT = "The harbour bridge was closed in 1987 after a storm damaged its northern pier."
QUESTION = "Why was the harbour bridge closed?"
TRUE = "A storm damaged the bridge's northern pier, so it was closed in 1987."
INVENTED = "The mayor sold the crossing to a railway company for two million dollars."
_PLACES = ("library", "market hall", "ferry terminal", "old mill", "hospital", "railway bridge", "school")
_EVENTS = ("was repainted", "got a new roof", "was inspected", "hosted a fair", "was closed for a week")


def town_history(years: int = 12) -> list[str]:
    """35 sentences a year, many of which look like FACT."""
    return [
        f"In {year} the {place} {event}."
        for year, place, event in product(range(1950, 1950 + years), _PLACES, _EVENTS)
    ]


def retriever(*documents: str) -> dict:
    contents = {f"retrieval.documents.{at}.document.content": text for at, text in enumerate(documents)}
    return {"openinference.span.kind": "RETRIEVER", "input.value": "harbour bridge closure", **contents}


def llm(answer: str) -> dict:
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "small",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": QUESTION,
        "llm.output_messages.0.message.contents.0.message_content.text": answer,
    }


def chat(answer: str, tool_result: str | None = None, response: str = "r1") -> dict:
    messages = [{"role": "user", "parts": [{"type": "text", "content": QUESTION}]}]
    if tool_result:
        messages.append({"role": "tool", "parts": [{"type": "tool_call_response", "response": tool_result}]})
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.response.id": response,
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps(
            [{"role": "assistant", "parts": [{"type": "text", "content": answer}]}]
        ),
    }


def evaluation(name: str, value: float, response: str) -> dict:
    return {
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.value": value,
        "gen_ai.response.id": response,
    }
