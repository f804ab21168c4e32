"""A model's `grounding` section. docs/grounding.md explains each key."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from daews.config.durations import MINUTE, SECOND
from daews.config.section import Column, Duration, Section, Share

COMPOSITE = "grounding_drift"
ANSWERED = "grounding_input"  # a column that daews adds to the model's own
Term = Literal[
    "source_interpretation",
    "interpretation_output",
    "unsupported_claims",
    "lost_constraints",
    "contradiction",
    "human_correction",
]
Signal = Literal[
    "intent_divergence",
    "topic_displacement",
    "latency",
    "correction_rate",
    "uncertainty",
    "terminology_instability",
    "constraint_violations",
]
TERMS: tuple[str, ...] = get_args(Term)
SIGNALS: tuple[str, ...] = get_args(Signal)
# The default of `weights`, which is each term's share of the composite. Set by judgement.
WEIGHTS: dict[str, float] = {
    "source_interpretation": 0.1,
    "interpretation_output": 0.1,
    "unsupported_claims": 0.4,
    "lost_constraints": 0.15,
    "contradiction": 0.15,
    "human_correction": 0.1,
}
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_HIGHER_IS_ALWAYS_WORSE = {"latency", "human_correction", "correction_rate"}
# The parts of an exchange that each score needs, besides the output.
_FROM_TEXT = {
    "source_interpretation": {"source", "interpretation"},
    "interpretation_output": {"interpretation"},
    "unsupported_claims": {"source"},
    "lost_constraints": {"constraints"},
    "contradiction": {"source"},
    "intent_divergence": {"question"},
    "topic_displacement": {"source", "question"},
    "correction_rate": {"question"},
    "uncertainty": set(),
    "terminology_instability": {"source"},
    "constraint_violations": {"constraints"},
}


class Text(Section):
    """The columns that hold an exchange, and the models that read it."""

    source: Column | None = "source"
    question: Column | None = "question"
    output: Column = "output"
    interpretation: Column | None = None
    constraints: Column | None = None
    embedding_model: str = Field(EMBEDDING_MODEL, min_length=1)
    entailment_model: str = Field(ENTAILMENT_MODEL, min_length=1)
    file_rows: int = Field(4000, ge=100)
    # Keys with `exclude` can change without a new baseline.
    cpu: float = Field(0.5, gt=0, le=1, exclude=True)
    prompt_is_source: bool = Field(False, exclude=True)

    @property
    def columns(self) -> dict[str, str]:
        parts = ("source", "question", "output", "interpretation", "constraints")
        return {part: name for part in parts if (name := getattr(self, part))}

    @property
    def yields(self) -> set[str]:
        return {score for score, needs in _FROM_TEXT.items() if needs <= self.columns.keys()}


class Score(Section):
    """A score that the application already has, as a column or as the name of an evaluation."""

    name: Column
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    higher_is: Literal["worse", "better"] | None = None

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must be [lowest, highest]; say the direction with `higher_is`")
        return self


def _bare_name(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class Grounding(Section):
    text: Text | None = None
    scores: dict[Literal["grounding_drift", Term, Signal], Annotated[Score, BeforeValidator(_bare_name)]] = {}
    weights: dict[Term, Annotated[FiniteFloat, Field(ge=0)]] = {}
    conversation: Column | None = None
    critical_above: Share | None = Field(None, exclude=True)
    service: str | None = Field(None, exclude=True)
    join_within: Duration = Field(MINUTE, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _text_unless_scores(cls, given: object) -> object:
        return {"text": {}} | given if isinstance(given, dict) and not given.get("scores") else given

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.text or self.scores):
            raise ValueError("nothing to watch; add `text` or `scores`")
        for term, score in self.scores.items():
            if not score.higher_is and score.name != term and term not in _HIGHER_IS_ALWAYS_WORSE:
                raise ValueError(
                    f"say which way {score.name!r} runs: "
                    f"`{term}: {{name: {score.name}, higher_is: better}}`, or `worse`"
                )
        if self.critical_above is not None and COMPOSITE not in self.watched:
            raise ValueError("`critical_above` needs a term of the composite with a weight above 0; add one")
        if not SECOND <= self.join_within <= 10 * MINUTE:
            raise ValueError("join_within must be from 1s to 10m")
        return self

    @property
    def all_weights(self) -> dict[str, float]:
        return WEIGHTS | {str(term): weight for term, weight in self.weights.items()}

    @property
    def watched(self) -> list[str]:
        """The composite, terms and signals that this config can supply."""
        known: set[str] = {*self.scores, *(self.text.yields if self.text else ())}
        if "human_correction" in known:
            known.add("correction_rate")
        if any(self.all_weights.get(term) for term in known):
            known.add(COMPOSITE)
        return [name for name in (COMPOSITE, *TERMS, *SIGNALS) if name in known]

    @property
    def columns(self) -> list[str]:
        """The columns that a reference needs, so that its composite has the same terms as the live one."""
        text = self.text.columns if self.text else {}
        if self.text and "question" not in self.text.model_fields_set:
            del text["question"]
        return [*text.values(), *(score.name for score in self.scores.values())]

    def located(self, folder: Path) -> Self:
        """A model's name that is a folder beside the config means that folder."""
        if not self.text:
            return self
        paths = {
            key: folder / Path(getattr(self.text, key)).expanduser()
            for key in ("embedding_model", "entailment_model")
        }
        found = {key: str(path) for key, path in paths.items() if path.is_dir()}
        return self.model_copy(update={"text": self.text.model_copy(update=found)})
