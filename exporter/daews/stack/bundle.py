"""Finds the rules, routes, dashboards and runbook that daews ships for the Prometheus stack."""

import json
from pathlib import Path

_HERE = Path(__file__).resolve().parent

# A wheel carries a copy. An editable install has none, and reads the checkout.
ROOT = _HERE / "bundled" if (_HERE / "bundled").is_dir() else _HERE.parents[2]

RULE_FILES = tuple(sorted(ROOT.glob("rules/*.rules.yaml")))
ROUTES = ROOT / "alertmanager/alertmanager.yml"
RUNBOOK = "docs/runbook.md"  # as the alerts name it
DAEWS_URL = "http://127.0.0.1:9790"  # where the links of alerts and dashboards lead, unless told otherwise


def bundled_files() -> dict[Path, bytes]:
    """Returns the content of each shipped file, by its path from the root."""
    found = [
        path for folder in ("rules", "alertmanager", "dashboards") for path in (ROOT / folder).rglob("*")
    ]
    return {
        path.relative_to(ROOT): path.read_bytes()
        for path in sorted([*found, ROOT / RUNBOOK, ROOT / "docs/alerting.md"])
        if path.is_file() and "__pycache__" not in path.parts
    }


def linked_to_daews(url: str, content: bytes) -> bytes:
    """Returns a rule file or a dashboard, with its links to daews' pages pointing at `url`."""
    base = url.rstrip("/")
    content = content.replace(f"warning_url: {DAEWS_URL}".encode(), f"warning_url: {base}".encode())
    return content.replace(f'"url": "{DAEWS_URL}'.encode(), f'"url": {json.dumps(base)[:-1]}'.encode())
