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
