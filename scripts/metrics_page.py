"""Rewrites the table in docs/metrics.md from the catalog. With --check, only says whether it is current."""

import sys
from pathlib import Path

from daews.metrics.catalog import METRICS, Metric

PAGE = Path(__file__).resolve().parents[1] / "docs/metrics.md"
HEADER = "| metric | type | labels | meaning |\n|---|---|---|---|\n"


def row(metric: Metric) -> str:
    labels = ", ".join(f"`{label}`" for label in metric.labels)
    meaning = metric.help.replace("|", r"\|")
    return f"| `{metric.name}` | {metric.kind} | {labels} | {meaning} |\n"


def main() -> None:
    text = PAGE.read_text(encoding="utf-8")
    wanted = text.partition(HEADER)[0] + HEADER + "".join(row(METRICS[name]) for name in sorted(METRICS))
    if "--check" not in sys.argv:
        PAGE.write_text(wanted, encoding="utf-8")
    elif text != wanted:
        sys.exit("docs/metrics.md differs from the catalog; run `.venv/bin/python scripts/metrics_page.py`")


if __name__ == "__main__":
    main()
