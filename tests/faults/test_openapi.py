"""Generated requests for every operation of the schema. EXAMPLES=300 goes deeper, and SEED elsewhere."""

import os
import re
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from daews.store.schema import tables
from support.faults import daews
from support.formats import Stored
from support.people import PEOPLE
from support.postgres import run_postgres
from support.sidecar import run_sidecars

EXAMPLES, SEED = int(os.environ.get("EXAMPLES", 6)), int(os.environ.get("SEED", 0))
AWKWARD = "a\0b", str(2**31), str(2**63), str(-(2**63) - 1), "nan", "0001-01-01T00:00:00+23:00"
CLOSE = {"Connection": "close"}  # a server error ends the connection, which would fail the next request
PAGE = Path(__file__).parents[2] / "docs/reference/http.md"
schemathesis.serializer.alias("application/vnd.msgpack", "application/octet-stream")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Its warnings, actions and references give the requests something to reach."""
    return Stored(tables.REVISION, tmp_path_factory.mktemp("openapi") / "stored")


@pytest.fixture(scope="module")
def sidecar(stored):
    """On PostgreSQL, which refuses more values than SQLite does; SQLITE=1 takes that."""
    with run_postgres() as postgres:
        env = {} if os.environ.get("SQLITE") else {"DAEWS_STORE": postgres.new_database()}
        assert daews(stored.config, "restore", stored.backup, url=env.get("DAEWS_STORE")).exit_code == 0
        with run_sidecars(stored.sidecar(**PEOPLE, **env)) as (running,):
            yield running


def test_the_page_lists_the_routes_of_the_schema(sidecar):
    paths = sidecar.get("/openapi.json")["paths"]
    served = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    listed = re.findall(r"^- `([A-Z]+ /\S*)`:", PAGE.read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(served)


@pytest.fixture(scope="module")
def existing(stored):
    """Gives values for a path's parameter that name something."""
    answers = stored.notes["shown"]["answers"]
    by_folder = {
        "models": ["shop", "shop", "nightly"],
        "warnings": [stored.notes["warning"]],
        "actions": [answers["models/shop/flags"]["raised"][0]["id"]],
        "pauses": [answers["models/shop/pauses"][0]["id"]],
        "encoders": [answers["models/shop/encoders"][0]["digest"]],
    }
    return lambda path, name: by_folder.get(re.search(rf"(\w+)/\{{{name}", path)[1], [2, 1])


def allowed(send):
    """With each role in turn, until one may."""
    for role in ("approver", "reviewer", "ingest"):
        if (answer := send({"Authorization": f"Bearer {role * 4}"})).status_code != 403:
            break
    return answer


def test_no_parameter_reaches_the_store_with_a_value_that_it_cannot_hold(sidecar, existing):
    failures = []
    for path, methods in sidecar.get("/openapi.json")["paths"].items():
        usual = {name: existing(path, name)[0] for name in re.findall(r"\{(\w+)", path)}
        for method, operation in methods.items():
            forms = {"reviews": {"decision": "confirm"}, "actions": {"action": "abstain"}}
            body = {"reason": "a test"} | forms.get(path.rpartition("/")[2], {})
            body = {"validations": {"passed": True, "summary": "s"}, "deployment": {"version": "1"}}.get(
                path.rpartition("/")[2], body
            )
            for parameter, value in product(operation.get("parameters", ()), AWKWARD):
                if parameter["in"] == "header":
                    continue
                url = path.format(**usual | {parameter["name"]: quote(value)})
                query = {parameter["name"]: value} if parameter["in"] == "query" else {}
                send = partial(sidecar.http.request, method, url, params=query, json=body)
                if allowed(lambda headers, send=send: send(headers=headers | CLOSE)).status_code >= 500:
                    failures.append((method, url, query))
    assert failures == []


def test_no_generated_request_gets_a_server_error(sidecar, existing):
    statuses, failures, session = {}, {}, requests.Session()
    session.trust_env = False

    def fuzz(operation):
        @seed(SEED)
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.data())
        def run(case, data):
            for name in re.findall(r"\{(\w+)", operation.path):
                if data.draw(st.integers(0, 3)) < 3:
                    case.path_parameters[name] = data.draw(st.sampled_from(existing(operation.path, name)))
            if operation.path.endswith("pauses") and isinstance(case.body, dict) and data.draw(st.booleans()):
                case.body |= {"from": None, "until": None, "for": "1h"}  # the schema only says "a string"
            if isinstance(case.query, dict) and "wait" in case.query:
                case.query["wait"] = 0
            url = f"http://{sidecar.address}"
            answer = allowed(lambda headers: case.call(url, session, headers | CLOSE, allow_redirects=False))
            statuses.setdefault(operation.label, Counter())[answer.status_code] += 1
            if answer.status_code >= 500:
                failures[operation.label] = case.path_parameters, case.query, case.headers, case.body

        run()

    for found in schemathesis.openapi.from_dict(sidecar.get("/openapi.json")).get_all_operations():
        fuzz(found.ok())
    print(*(f"{label}: {dict(seen)}" for label, seen in statuses.items()), sep="\n")
    assert failures == {}
    assert [label for label, seen in statuses.items() if seen.keys() <= {401, 403}] == []
    assert "Traceback" not in sidecar.log
