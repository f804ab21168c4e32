"""For `helm test`: check.py HOST:PORT TOKENS_FILE. Sends no rows, so it leaves no trace in any window."""

import re
import sys
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families


def get(address: str, path: str, token: str = "") -> tuple[int, str]:
    connection = HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    except OSError as error:
        sys.exit(f"FAILED: no ready pod answers at {address}: {error}")


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def main(address: str, tokens_file: str) -> None:
    expect(get(address, "/readyz")[0] == 200, "the store can take rows")
    health = {
        sample.labels["model"]: sample.value
        for family in text_string_to_metric_families(get(address, "/metrics")[1])
        for sample in family.samples
        if sample.name == "daews_model_healthy"
    }
    expect(health, "/metrics has the models")
    for model, healthy in health.items():
        expect(healthy, f"the model {model} is healthy")
    expect(get(address, "/api/v1/models")[0] == 401, "the API refuses a caller without a token")
    listed = re.findall(
        r"^\s*([^#\s:,]+):\w+:([^\s,]+)", Path(tokens_file).read_text("utf-8-sig"), re.MULTILINE
    )
    for name, token in listed:  # 403 is a known token with another role
        expect(get(address, "/api/v1/models", token)[0] in (200, 403), f"the API knows the token of {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
