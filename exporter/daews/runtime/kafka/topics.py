"""The topics that a config names, and the settings with which a client reaches them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from daews.config.durations import SECOND
from daews.config.kafka import Kafka
from daews.config.schema import Model
from daews.errors import InputError
from daews.layers.outcome.labels.parsing import inbox_model
from daews.store.journal.kafka_offsets import TopicKey

LONGEST_CHECK_INTERVAL = 5 * SECOND
_CHECKS_PER_WINDOW = 60

ClientSettings = dict[str, str | int | bool]


@dataclass(frozen=True)
class Topic:
    """A topic of a model's rows, or of its labels."""

    name: str
    model: Model
    kafka: Kafka
    has_labels: bool
    journal: str  # The model or layer whose journal takes the messages.

    def __str__(self) -> str:
        return f"{self.model.name}: topic {self.name}"

    def key(self, topic_id: str) -> TopicKey:
        return TopicKey(self.journal, self.name, topic_id)

    @property
    def check_interval(self) -> int:
        """How often the end offsets are asked for. An idle partition delays a window by about as much."""
        return min(max(self.model.window.micros // _CHECKS_PER_WINDOW, SECOND), LONGEST_CHECK_INTERVAL)

    def client_settings(self) -> ClientSettings:
        """Reads the secrets as they are now, into librdkafka's properties. Raises InputError."""
        kafka, sasl = self.kafka, self.kafka.sasl
        transport = "ssl" if kafka.uses_tls else "plaintext"
        settings: ClientSettings = {
            "bootstrap.servers": ",".join(kafka.brokers),
            "client.id": "daews",
            "security.protocol": f"sasl_{transport}" if sasl else transport,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.keepalive.enable": True,
            "log_level": 0,  # It would log each attempt to connect. Errors come through a callback.
        }
        files = {"ca": kafka.ca_file, "certificate": kafka.certificate_file, "key": kafka.key_file}
        for name, path in files.items():
            if path:
                settings[f"ssl.{name}.pem"] = self._secret(name, None, path)
        if sasl:
            settings["sasl.mechanism"] = sasl.mechanism
            settings["sasl.username"] = sasl.username or self._secret(
                "sasl.username", sasl.username_env, sasl.username_file
            )
            settings["sasl.password"] = self._secret("sasl.password", sasl.password_env, sasl.password_file)
        return settings

    def _secret(self, key: str, variable: str | None, path: str | None) -> str:
        where = f"model {self.model.name}: source.kafka.{key}_{'file' if path else 'env'}"
        try:
            text = Path(path).read_text("utf-8") if path else os.environ.get(variable or "", "")
        except OSError as error:
            raise InputError(f"{where}: {path} cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise InputError(f"{where}: {path} is not text; a certificate or key must be PEM") from None
        if not text.strip():
            raise InputError(f"{where}: " + (f"{path} is empty" if path else "that variable is not set"))
        return text.rstrip("\r\n")


def topics_of(models: Iterable[Model]) -> list[Topic]:
    topics = []
    for model in models:
        if kafka := model.source and model.source.kafka:
            if kafka.topic:
                topics.append(Topic(kafka.topic, model, kafka, False, model.name))
            if kafka.labels_topic:
                topics.append(Topic(kafka.labels_topic, model, kafka, True, inbox_model(model).name))
    return topics
