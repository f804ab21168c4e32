"""Each key of a model declares what a change to it resets."""

from daews.config.digest import settings_digest
from daews.config.key_effects import KEY_EFFECTS
from daews.config.schema import Derived, Model


def digest(reference="abc", **keys):
    return settings_digest(
        Model(**{"name": "m", "features": {"x": "numeric", "y": "numeric"}} | keys), reference
    )


def test_every_key_declares_what_it_resets():
    assert set(KEY_EFFECTS) == set(Derived.model_fields)


def test_the_digest_follows_what_a_window_processor_reads():
    scored = {"prediction": {"column": "p", "task": "binary"}, "label": "truth"}
    different = [
        digest(),
        digest(reference="def"),
        digest(window="2h"),
        digest(features={"y": "numeric", "x": "numeric"}),
        digest(**scored),
        digest(**scored, boundaries=[{"quantity": "accuracy", "below": 0.9}]),
    ]
    assert len(set(different)) == len(different)
    assert digest(labels={"team": "a"}, mode="shadow") == digest()


def test_the_digest_of_a_config_with_every_section_is_the_one_that_released_stores_hold():
    first_default = "cross-encoder/nli-deberta-v3-xsmall"
    keys = {
        "encoders": "inform",  # the first default too
        "prediction": {"column": "p", "task": "binary"},
        "label": "truth",
        "boundaries": [{"quantity": "accuracy", "below": 0.9}, {"quantity": "feature_mean", "above": 1}],
        "pauses": [{"from": "2027-12-24", "until": "2027-12-26T06:00+01:00", "reason": "it's closed"}],
        "detectors": {"ks": {"weight": 2}},
        "grounding": {"text": {"entailment_model": first_default}, "scores": {"latency": "ms"}},
        "review": {"webhooks": {"ci": {"url": "https://ci.example", "secret_env": "S"}}},
    }
    assert digest(**keys) == "66f897fba44ff873"
