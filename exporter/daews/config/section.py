"""The base class of every section of daews.yaml, and the types of value that sections share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from daews.config.durations import format_duration, parse_duration

Duration = Annotated[int, PlainValidator(parse_duration), PlainSerializer(format_duration)]
Share = Annotated[float, Field(ge=0, le=1)]
Column = Annotated[str, Field(min_length=1, max_length=200)]


class Section(BaseModel):
    # The string under each key describes it in the JSON Schema and in docs/reference/config.md.
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
