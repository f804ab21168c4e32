"""A model's `grounding` section."""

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
ENTAILMENT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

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
    """The column with the source, which is one text or a list of documents. It may be `null`."""
    question: Column | None = "question"
    """The column with the question. It may be `null`."""
    output: Column = "output"
    """The column with the answer."""
    interpretation: Column | None = None
    """The column with the question as the system restated it, such as a rewritten query."""
    constraints: Column | None = None
    """The column with statements that the answer must keep, such as "Refunds take 14 days"."""
    embedding_model: str = Field(EMBEDDING_MODEL, min_length=1)
    """A name on the Hugging Face Hub, or a folder, with safetensors weights."""
    entailment_model: str = Field(ENTAILMENT_MODEL, min_length=1)
    """The same for a model with the classes entailment and contradiction."""
    file_rows: int = Field(4000, ge=100)
    """The most answers that are scored of a reference or a replayed file."""
    # Keys with `exclude` can change without a new baseline.
    cpu: float = Field(0.5, gt=0, le=1, exclude=True)
    """The share of one core for scoring live text. Beyond it, answers are sampled at random."""
    prompt_is_source: bool = Field(False, exclude=True)
    """Whether a trace's system and user messages count as its source."""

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
    """The column, or the name of the evaluation, that holds the score."""
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    """Its lowest and highest value. The default for a term is 0 to 1."""
    higher_is: Literal["worse", "better"] | None = None
    """Whether a higher score is `better` or `worse`."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must be [lowest, highest]; say the direction with `higher_is`")
        return self


def _bare_name(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class Grounding(Section):
    text: Text | None = None
    """Has daews score the text itself. This is on unless `scores` is given, and `text: {}` does both."""
    scores: dict[Literal["grounding_drift", Term, Signal], Annotated[Score, BeforeValidator(_bare_name)]] = {}
    """Scores that you already have, under the name of a term, a signal or `grounding_drift`."""
    weights: dict[Term, Annotated[FiniteFloat, Field(ge=0)]] = {}
    """Each term's weight in `grounding_drift`."""
    conversation: Column | None = None
    """The column that names a conversation, of which only the first 3 answers then count."""
    critical_above: Share | None = Field(None, exclude=True)
    """A cohort's mean `grounding_drift` above this raises a critical alert."""
    service: str | None = Field(None, exclude=True)
    """The `service.name` of the model's spans. The default is the model's name."""
    join_within: Duration = Field(MINUTE, exclude=True)
    """How long a trace must be quiet before it becomes a row, from `1s` to `10m`."""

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
