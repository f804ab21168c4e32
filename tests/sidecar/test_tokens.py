"""Tokens and roles. `--require-token` gives, on loopback, what binding wider does."""

import re

import pytest

from daews.errors import InputError
from daews.runtime.token_cache import parse_tokens
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually

MODEL = {"name": "m", "features": {"x": "numeric"}}
LISTED, FILED, ROTATED = (f"{word}-0123456789abcdefghij" for word in ("listed", "filed", "rotated"))
ROWS = "/api/v1/models/m/rows"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("tokens"), MODEL)


@pytest.fixture(scope="module")
def sidecar(config):
    config.with_name("tokens").write_text(f"# for the dashboard\ngrafana:viewer:{FILED}\n")
    env = {"DAEWS_TOKENS": f"gateway:ingest:{LISTED}", "DAEWS_TOKENS_FILE": str(config.with_name("tokens"))}
    with run_sidecar(config, "--require-token", env=env) as running:
        yield running


def call(sidecar, token: str, path: str = "/api/v1/warnings") -> int:
    method, rows = ("POST", [{"x": 1}]) if path == ROWS else ("GET", None)
    return sidecar.http.request(
        method, path, json=rows, headers={"Authorization": f"Bearer {token}"}
    ).status_code


def test_only_metrics_and_the_probes_are_open(sidecar):
    paths = sidecar.http.get("/openapi.json", headers={"Authorization": f"Bearer {FILED}"}).json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    codes = {
        path: sidecar.http.request(method, re.sub(r"\{\w+\}", "m", path)).status_code
        for method, path in [*routes, ("get", "/"), ("get", "/openapi.json")]
    }
    assert {path: code for path, code in codes.items() if code != 401} == dict.fromkeys(
        ("/metrics", "/healthz", "/readyz"), 200
    )
    assert sidecar.http.post("/api/v1/models/unknown/rows").status_code == 401


def test_a_token_does_only_what_its_role_allows(sidecar):
    assert (call(sidecar, LISTED, ROWS), call(sidecar, LISTED)) == (200, 403)
    assert call(sidecar, LISTED[:-1], ROWS) == 401


def test_a_created_token_works_at_once_is_stored_hashed_and_can_be_revoked(sidecar, config):
    printed = run_daews("token", "create", "on-call", "--role", "reviewer", "--config", config).stdout
    (token,) = printed.split()
    assert (call(sidecar, token), call(sidecar, token, ROWS)) == (200, 403)
    assert not any(token.encode() in path.read_bytes() for path in config.parent.iterdir())
    assert run_daews("token", "list", "--config", config).stdout.startswith("on-call\treviewer\t")
    again = run_daews("token", "create", "on-call", "--role", "reviewer", "--config", config)
    assert (again.returncode, again.stdout, "exists" in again.stderr) == (1, "", True)
    second = run_daews("token", "create", "on-call", "--role", "approver", "--config", config).stdout.strip()
    assert run_daews("token", "revoke", "on-call", "--role", "reviewer", "--config", config).returncode == 0
    eventually(lambda: call(sidecar, token) == 401, "the token to be refused")
    assert call(sidecar, second) == 200


def test_the_tokens_file_is_read_again_when_it_changes(sidecar, config):
    file = config.with_name("tokens")
    before = file.read_text()
    file.write_text(f"grafana:viewer:{ROTATED}")
    eventually(lambda: (call(sidecar, FILED), call(sidecar, ROTATED)) == (401, 200), "the rotation")
    file.write_text(before)
    eventually(lambda: call(sidecar, FILED) == 200, "the rotation back")


@pytest.mark.parametrize("text", [LISTED, f"a:admin:{LISTED}", "a:ingest:listed", f"a:viewer:{LISTED}," * 2])
def test_a_bad_entry_is_explained_without_repeating_it(text):
    with pytest.raises(InputError, match=r"DAEWS_TOKENS: entry \d") as caught:
        parse_tokens(text, "DAEWS_TOKENS")
    assert "listed" not in str(caught.value)
