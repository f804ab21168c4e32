"""What is public of a snapshot, a span and a log line."""

import logging
import sys

import numpy as np
import polars as pl
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from daews.config.schema import Model
from daews.episodes.wording import NO_PUBLIC_SUMMARY
from daews.metrics import catalog
from daews.metrics.public import public_samples
from daews.metrics.samples import Sample
from daews.runtime.log_format import LogFormatter
from daews.telemetry.sdk import _WithoutErrorText
from support.watched import Watched

PAY = Model(name="m", cohorts=("site",), features={"pay": "numeric"}, window="100 rows")


def public(watched: Watched, metric) -> dict:
    samples = public_samples(watched.model, watched.samples)
    return {each.labels[1]: each.value for each in samples if each.metric == metric}


def test_a_cohort_is_named_once_it_has_had_enough_rows_and_stays_named():
    watched, names = Watched(PAY, None), []
    for rows in (4, 5, 1, 0):
        watched.feed({"site": ["big"] * 50 + ["small"] * rows, "pay": [1.0] * (50 + rows)})
        names += public(watched, catalog.WINDOW_ROWS).keys() - {"all", "site=big"}
    assert names == ["site=(withheld 2)"] * 2 + ["site=small"] * 2


def test_a_cohort_that_is_a_person_is_never_named():
    watched = Watched(PAY, None)
    watched.feed({"site": ["ann@example.org", "10.0.0.1"] * 50, "pay": [1.0] * 100})
    assert public(watched, catalog.WINDOW_ROWS).keys() == {"all", "site=10.0.0.1", "site=(withheld 1)"}


def test_one_value_is_not_the_difference_of_two_published_means():
    watched, others = Watched(PAY, None), np.random.default_rng(0).normal(50_000, 5000, 100)
    watched.feed({"site": ["big"] * 100, "pay": others})
    assert public(watched, catalog.FEATURE_MEAN)["all"] == pytest.approx(others.mean())
    watched.feed({"site": ["big"] * 100 + ["small"], "pay": [*others, 71_234]})
    means = public(watched, catalog.FEATURE_MEAN)
    assert means.keys() == {"all", "site=big"}
    assert abs(101 * means["all"] - 100 * means["site=big"] - 71_234) > 5000


@pytest.mark.parametrize(
    ("column", "value", "in_reference", "said"),
    [
        ("job", "cook", 2000, "cook"),
        ("job", "cook", 5, "one value"),
        ("job", "ann@example.org", 2000, "one value"),
        ("last_name", "Cook", 2000, "one value"),
    ],
)
def test_a_category_is_named_only_if_it_is_common_and_not_personal(column, value, in_reference, said):
    rng = np.random.default_rng(0)

    def rows(count: int, of_value: int) -> pl.DataFrame:
        others = rng.choice(["a", "b", "c"], count - of_value)
        return pl.DataFrame({column: rng.permutation([*others, *[value] * of_value])})

    model = Model(name="m", features={column: "categorical"}, window="100 rows")
    watched = Watched(model, rows(10_000, in_reference))
    for _ in range(8):
        watched.feed(rows(100, 60))
    (warning,) = watched.warnings
    assert f"{column}: {value} rose to" in warning.summary
    assert warning.public_summary == warning.summary.replace(f"{value} rose", f"{said} rose")


def test_an_older_releases_snapshot_shows_only_what_it_proves_to_be_safe():
    def info(cohort: str, summary: str) -> Sample:
        return Sample(catalog.EPISODE_INFO, ("m", "e1", "quality", cohort, "schema", summary, "Check."), 1)

    stored = [
        info("site=ann", "In site=ann, email: 50% unseen, such as ann@example.org."),
        Sample(catalog.WINDOW_ROWS, ("m", "site=big"), 50),
        Sample(catalog.FEATURE_MAX, ("m", "site=big", "pay"), 71_234),
        Sample(catalog.DISAGREEMENT, ("m", "site=big"), 71_234),
    ]
    assert public_samples(PAY, stored) == [info("site=(withheld 0)", NO_PUBLIC_SUMMARY), stored[1]]


def fail_on(value: str) -> None:
    try:
        float(value)
    except ValueError as error:
        raise RuntimeError(value) from error


def test_a_logged_exception_keeps_its_frames_and_types_but_not_its_text():
    value = "canary"
    try:
        fail_on(value)
    except RuntimeError:
        line = LogFormatter().format(logging.makeLogRecord({"msg": "failed", "exc_info": sys.exc_info()}))
    assert all(part in line for part in ("fail_on", "ValueError", "RuntimeError"))
    assert value not in line


def test_a_failed_span_keeps_the_exceptions_type_but_not_its_text():
    provider, exported, value = TracerProvider(), InMemorySpanExporter(), "canary"
    provider.add_span_processor(_WithoutErrorText(exported))
    with pytest.raises(RuntimeError), provider.get_tracer("daews").start_as_current_span("daews.close"):
        fail_on(value)
    provider.shutdown()
    (span,) = exported.get_finished_spans()
    assert (span.status.is_ok, span.attributes["error.type"]) == (False, "RuntimeError")
    assert value not in span.to_json()
