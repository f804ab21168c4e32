"""The keys under `source`, and the secrets that they name."""

import sys

import pytest

from daews.config.digest import config_hash, settings_digest
from daews.config.load import load_config, model_from
from daews.errors import InputError
from daews.runtime.kafka.readers import KafkaReaders
from daews.runtime.kafka.topics import topics_of
from support.sidecar import write_config

PLAIN = {"name": "m", "features": {"x": "numeric"}}
SASL = {"mechanism": "SCRAM-SHA-512", "username": "daews", "password_file": "password"}


def keys(**kafka):
    return PLAIN | {"source": {"kafka": {"brokers": "a:9092, [::1]:9092", "topic": "rows"} | kafka}}


def settings(folder, **kafka):
    (topic,) = topics_of(load_config(write_config(folder, keys(**kafka))).models)
    return topic.client_settings()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (keys(brokers=["sasl://daews:hunter2@a:9092"]), "write a broker as host:port"),
        (keys(topic="^rows.*"), "a topic's name"),
        (keys(topic=None), "name a `topic`"),
        (keys(labels_topic="labels"), "needs both `label` and `id`"),
        (keys(key_file="k"), "give both"),
        (keys(tls=False, ca_file="c"), "certificates need TLS"),
        (keys(sasl=SASL | {"password": "hunter2"}), "unknown key"),
        (keys(sasl=SASL | {"password_env": "hunter2!"}), "the name of an environment variable"),
        (keys(sasl=SASL | {"password_env": "PASSWORD"}), "either `password_env` or `password_file`"),
        (keys() | {"window": "batch"}, "no batches to flush"),
    ],
)
def test_a_source_that_could_not_work_is_refused(model, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        model_from(model)
    assert "hunter2" not in str(refusal.value)


def test_a_password_goes_over_tls_unless_that_is_turned_off(tmp_path):
    (tmp_path / "password").write_text(" hunter2\n")
    signed_in = settings(tmp_path, sasl=SASL)
    assert (signed_in["security.protocol"], signed_in["sasl.password"]) == ("sasl_ssl", " hunter2")
    assert settings(tmp_path, sasl=SASL, tls=False)["security.protocol"] == "sasl_plaintext"
    assert settings(tmp_path, tls=True)["security.protocol"] == "ssl"
    assert settings(tmp_path)["security.protocol"] == "plaintext"


def test_a_missing_secret_is_named_by_its_key(tmp_path):
    with pytest.raises(InputError, match=r"source.kafka.sasl.password_file: .*/password cannot be read"):
        settings(tmp_path, sasl=SASL)
    with pytest.raises(InputError, match=r"sasl.password_env: that variable is not set"):
        settings(tmp_path, sasl=SASL | {"password_file": None, "password_env": "NO_SUCH_VARIABLE"})


def test_without_the_extra_only_a_model_with_a_source_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    readers = KafkaReaders(None, None, None)
    assert readers.prepare([model_from(PLAIN)]) == {}
    with pytest.raises(InputError, match="install daews with the extra `kafka`"):
        readers.prepare([model_from(keys())])


def test_a_source_is_no_part_of_a_monitors_settings():
    plain, reading = model_from(PLAIN), model_from(keys())
    assert config_hash(plain) == config_hash(reading)
    assert settings_digest(plain, "") == settings_digest(reading, "")
