"""The keys under a model's `source`, which name the Kafka topics that the sidecar reads."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from daews.config.durations import MINUTE, SECOND
from daews.config.section import Duration, Section


def _matching(pattern: str, fix: str) -> AfterValidator:
    """Unlike pydantic's own check, it never repeats the value, which may be a misplaced secret."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(fix)
        return text

    return AfterValidator(check)


_Broker = Annotated[str, _matching(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):\d{1,5}", "write a broker as host:port")]
_Topic = Annotated[
    str, _matching(r"[A-Za-z0-9._-]{1,249}", "a topic's name has up to 249 letters, digits, `.`, `_` and `-`")
]
_Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "must be the name of an environment variable")]


def _as_list(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Sasl(Section):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    """`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."""
    username: str | None = None
    """The user's name."""
    username_env: _Variable | None = None
    """The variable that holds the user's name."""
    username_file: str | None = None
    """The file that holds the user's name."""
    password_env: _Variable | None = None
    """The variable that holds the password."""
    password_file: str | None = None
    """The file that holds the password."""

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        if sum(map(bool, (self.username, self.username_env, self.username_file))) != 1:
            raise ValueError("give one of `username`, `username_env` and `username_file`")
        if bool(self.password_env) == bool(self.password_file):
            raise ValueError("give either `password_env` or `password_file`")
        return self


class Kafka(Section):
    brokers: Annotated[tuple[_Broker, ...], BeforeValidator(_as_list)] = Field(min_length=1)
    """The bootstrap servers, each as `host:port`."""
    topic: _Topic | None = None
    """The topic whose messages are the model's rows, in JSON."""
    labels_topic: _Topic | None = None
    """The topic whose messages each hold a row's id and its label, in JSON."""
    group: str | None = Field(None, min_length=1, max_length=249)
    """The consumer group. By default it is `daews.MODEL.STORE`, with the store's random id."""
    start: Literal["latest", "earliest"] = "latest"
    """With `earliest`, a topic for which the store has no offsets yet is read from its beginning."""
    session_timeout: Duration = 45 * SECOND
    """How long the partitions of a crashed replica wait for another replica."""
    tls: bool | None = None
    """Whether to use TLS. By default it is on if `sasl` or a certificate is given."""
    ca_file: str | None = None
    """The PEM file of the authorities to trust, in place of the system's."""
    certificate_file: str | None = None
    """The PEM file of the client's certificate."""
    key_file: str | None = None
    """The PEM file of that certificate's unencrypted key."""
    sasl: Sasl | None = None
    """The user and the password with which to sign in."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.topic == self.labels_topic:
            raise ValueError("name a `topic`, a `labels_topic`, or two different ones")
        if bool(self.certificate_file) != bool(self.key_file):
            raise ValueError("`certificate_file` and `key_file` need each other; give both")
        if self.tls is False and (self.ca_file or self.certificate_file):
            raise ValueError("certificates need TLS; remove `tls: false`")
        if not SECOND <= self.session_timeout <= 5 * MINUTE:
            raise ValueError("session_timeout must be from 1s to 5m")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.sasl or self.ca_file or self.certificate_file) if self.tls is None else self.tls


class LiveSource(Section):
    kafka: Kafka
    """The Kafka cluster and its topics. It needs the extra `kafka`."""

    def located(self, folder: Path) -> Self:
        """Makes the paths of secrets absolute."""
        sasl = self.kafka.sasl
        update = {"sasl": sasl and sasl.model_copy(update=_absolute_files(sasl, folder))}
        kafka = self.kafka.model_copy(update=update | _absolute_files(self.kafka, folder))
        return self.model_copy(update={"kafka": kafka})


def _absolute_files(section: Section, folder: Path) -> dict[str, str]:
    files = {key: path for key, path in section if key.endswith("_file") and path}
    return {key: str(folder / Path(path).expanduser()) for key, path in files.items()}
