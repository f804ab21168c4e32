"""The OTLP example runs whether the API calls its module `logs` or, as version 1.40 does, `_logs`."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor


@pytest.mark.parametrize("module", ["logs", "_logs"])
def test_the_example_emits_a_row(module, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/how-to/send-rows.md").read_text()
    provider, kept = LoggerProvider(shutdown_on_exit=False), InMemoryLogRecordExporter()
    provider.add_log_record_processor(SimpleLogRecordProcessor(kept))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "opentelemetry", SimpleNamespace(**{module: provider}))
        exec(re.search(r"## OTLP.*?```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert [each.log_record.attributes["daews.model"] for each in kept.get_finished_logs()] == ["flights"]
