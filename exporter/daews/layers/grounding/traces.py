"""Joins the spans and events of a trace into one row. It reads no clock."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from daews.config.grounding import Grounding, Text
from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.ingest.protocols.genai import REDACTED, GenAiRecord

MOST_CHARACTERS = 100_000_000  # of all open traces; a piece counts as 1,000 at least
_MOST_PIECES = 500
_REMEMBERED = 100_000
_LONGEST_WAIT = 5  # times `join_within`, for a trace that never falls quiet
_LATEST = 7_000_000_000_000_000  # microseconds; the year 2191

TraceRow = dict[str, Any]


@dataclass
class _Trace:
    opened_at: int
    last_piece_at: int
    pieces: list[GenAiRecord] = field(default_factory=list)
    truncated: bool = False


class TraceJoiner:
    def __init__(self, model: Model, grounding: Grounding, most_characters: int = MOST_CHARACTERS) -> None:
        self._model, self._grounding, self._free_characters = model, grounding, most_characters
        self._open: dict[str, _Trace] = {}  # oldest first
        self._by_response: dict[str, str] = {}
        self._closed: OrderedDict[str, None] = OrderedDict()
        self._unlinked = count()
        self.counts: Counter[str] = Counter()

    @property
    def waiting_since(self) -> int | None:
        return next((trace.opened_at for trace in self._open.values()), None)

    @property
    def open_traces(self) -> int:
        return len(self._open)

    def add(self, piece: GenAiRecord, now: int) -> None:
        key = self._key(piece)
        if key in self._closed:  # alone, the rest of a trace would look like an answer without its sources
            self.counts["late"] += 1
            return
        if key not in self._open and piece.size > self._free_characters:
            self.counts["overflow"] += 1
            self._remember(key)
            return
        trace = self._open.setdefault(key, _Trace(now, now))
        if piece in trace.pieces:  # a retried export
            return
        trace.last_piece_at = now
        if piece.size > self._free_characters or len(trace.pieces) >= _MOST_PIECES:
            trace.truncated = True
            return
        trace.pieces.append(piece)
        self._free_characters -= piece.size
        if piece.response and piece.response != key:
            self._by_response[piece.response] = key
            if early := self._open.pop(piece.response, None):
                trace.pieces += early.pieces

    def close(self, now: int | None) -> list[TraceRow]:
        """The rows of the traces that have fallen quiet; of all, if `now` is None."""
        wait = self._grounding.join_within
        due = [
            key
            for key, trace in self._open.items()
            if now is None or now >= min(trace.last_piece_at + wait, trace.opened_at + _LONGEST_WAIT * wait)
        ]
        rows = []
        for key in due:
            trace = self._open.pop(key)
            self._free_characters += sum(piece.size for piece in trace.pieces)
            for name in {key, *(piece.response for piece in trace.pieces if piece.response)}:
                self._by_response.pop(name, None)
                self._remember(name)
            outcome, row = self._join(trace)
            self.counts[outcome] += 1
            if row:
                rows.append(row)
        return rows

    def _key(self, piece: GenAiRecord) -> str:
        """An evaluator may judge many responses in one trace of its own, so its response id comes first."""
        if piece.response and (not piece.trace or (piece.scores and not piece.output)):
            return self._by_response.get(piece.response, piece.response)
        return piece.trace or f"\0{next(self._unlinked)}"

    def _remember(self, key: str) -> None:
        self._closed[key] = None
        if len(self._closed) > _REMEMBERED:
            self._closed.popitem(last=False)

    def _join(self, trace: _Trace) -> tuple[str, TraceRow | None]:
        model, grounding = self._model, self._grounding
        pieces = sorted(trace.pieces, key=lambda piece: piece.end)
        wanted = {score.name for score in grounding.scores.values()}
        scores = {name: value for piece in pieces for name, value in piece.scores.items() if name in wanted}
        answers = sorted((piece for piece in pieces if piece.output), key=lambda piece: piece.is_model_call)
        truncated = trace.truncated or any(piece.truncated for piece in pieces)
        if not (answers or scores):
            return "truncated" if truncated else "no_answer", None
        last = (answers or pieces)[-1]
        row: TraceRow = dict.fromkeys(grounding.columns)
        for piece in (*pieces, last):
            row |= piece.columns
        row |= scores
        defaults: dict[str | None, object] = {
            model.timestamp: instant(last.end) if 0 < last.end < _LATEST else None,
            model.id: last.trace or last.response or None,
            grounding.conversation: next((each.conversation for each in pieces if each.conversation), None),
        }
        if latency := grounding.scores.get("latency"):
            spans = [piece for piece in pieces if piece.end > piece.start]
            defaults[latency.name] = (spans[-1].end - min(p.start for p in spans)) / 1e6 if spans else None
        row |= {name: value for name, value in defaults.items() if name and row.get(name) is None}
        if not grounding.text:
            return "joined", row
        parts = _exchange(pieces, last, grounding.text)
        outcome = "truncated" if truncated else _outcome(parts, grounding.text)
        for part, name in grounding.text.columns.items():
            row[name] = (row.get(name) or parts.get(part)) if outcome == "joined" else None
        return outcome, row


def _exchange(pieces: list[GenAiRecord], answer: GenAiRecord, text: Text) -> dict[str, str]:
    def all_of(name: str) -> list[str]:
        return [each for piece in pieces for each in getattr(piece, name)]

    sources = [*(all_of("reranked") or all_of("documents")), *all_of("tool_results")]
    if text.prompt_is_source:
        sources += answer.prompt
    query = _first(piece.query for piece in pieces)
    # A prompt often wraps the question in a template; the outermost chain has it as the user wrote it.
    asked = _first(piece.question for piece in reversed(pieces) if not piece.is_model_call)
    return {
        "source": "\n\n".join(dict.fromkeys(sources)),
        "question": asked or answer.question or query,
        "output": answer.output,
        "interpretation": query,
    }


def _first(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def _outcome(parts: dict[str, str], text: Text) -> str:
    if not parts["output"]:
        return "no_answer"
    if REDACTED in parts["output"] or REDACTED in parts["source"]:
        return "redacted"
    return "no_source" if text.source and not parts["source"] else "joined"
